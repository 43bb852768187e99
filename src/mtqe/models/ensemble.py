"""An ensemble: a weighted sum of its members' scores. Its folder holds their folders."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data.labels import Label
from mtqe.data.ragged import Ints
from mtqe.models import folder as folders
from mtqe.models.batches import Inputs, Layout
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.folder import DESCRIPTION_FILE, Description, ModelFolder
from mtqe.models.heads import Outputs
from mtqe.models.model import Encoded
from mtqe.models.source.model import PREDICTOR_FILE, SourceModel
from mtqe.models.source.predictor import Pairs
from mtqe.models.source.tokenizer import TOKENIZER_FILE


class Member(Settings):
    folder: str
    weight: float


class Architecture(Settings):
    members: list[Member] = Field(min_length=1)


def save_ensemble(
    folder: Path,
    weighted: Sequence[tuple[ModelFolder, float]],
    label: Label,
    provenance: Mapping[str, Any],
    others: folders.Files,
) -> None:
    """A file that several members have is stored for the first of them alone."""
    members, files, seen = [], dict(others), set()
    for number, (stored, weight) in enumerate(weighted, 1):
        members.append(Member(folder=f"members/{number}", weight=weight))
        files[f"members/{number}/{DESCRIPTION_FILE}"] = stored.folder / DESCRIPTION_FILE
        for name, checksum in stored.description.files.items():
            if checksum not in seen:
                seen.add(checksum)
                files[f"members/{number}/{name}"] = stored.file(name)
    folders.write_folder(
        folder, "ensemble", Architecture(members=members), label, files, provenance
    )


def weighted_members(ensemble: ModelFolder) -> Iterator[tuple[ModelFolder, float]]:
    paths = {checksum: ensemble.file(name) for name, checksum in ensemble.description.files.items()}
    for member in Architecture.model_validate(ensemble.description.architecture).members:
        folder = ensemble.file(f"{member.folder}/{DESCRIPTION_FILE}").parent
        description = Description.read(folder)
        files = {name: paths[sha] for name, sha in description.files.items() if sha in paths}
        yield ModelFolder(folder, description, files), member.weight


class MemberGroup(nn.Module):
    """Members that read a batch once between them: estimators on one predictor, or any one model.

    It gives their scores, [pairs, members].
    """

    def __init__(self, members: Sequence[ModelFolder]) -> None:
        super().__init__()
        first: SourceModel | EncoderModel
        self.estimators = nn.ModuleList()
        if members[0].description.kind == "predictor-estimator":
            first = SourceModel.load(members[0])
            self.shared: nn.Module = first.predictor
            for member in members:
                self.estimators.append(SourceModel.load(member, first).network.estimator)
        else:
            first = EncoderModel.load(members[0]).merged()
            self.shared = first.network
        self.encode, self.tokenizer = first.encode, first.tokenizer
        self._labels: list[Any] = [member.description.label for member in members]

    def forward(self, batch: Inputs) -> Outputs:
        outputs = [self.shared(batch)]
        if isinstance(batch, Pairs):
            outputs = [estimator(outputs[0], batch.target_layout) for estimator in self.estimators]
        scores = [
            label.to_score(output["score"].double())
            for label, output in zip(self._labels, outputs, strict=True)
        ]
        return {"score": torch.stack(scores, 1)}


def member_groups(members: Sequence[ModelFolder]) -> Iterator[tuple[list[int], MemberGroup]]:
    """Each with the places of its members. They are loaded one at a time."""
    indices: dict[object, list[int]] = defaultdict(list)
    for index, member in enumerate(members):
        files = member.description.files
        shared = files.get(PREDICTOR_FILE), files.get(TOKENIZER_FILE)
        indices[shared if all(shared) else index].append(index)
    for together in indices.values():
        yield together, MemberGroup([members[index] for index in together])


@dataclass(frozen=True)
class GroupInputs(Inputs):
    parts: tuple[Inputs, ...]

    @property
    def layouts(self) -> list[Layout]:
        return [layout for part in self.parts for layout in part.layouts]


class EncodedForGroups:
    def __init__(self, parts: Sequence[Encoded]) -> None:
        self._parts = parts
        first, second = np.max([part.lengths for part in parts], axis=0)
        self.lengths = first, second
        self.too_long: list[bool] = np.any([part.too_long for part in parts], axis=0).tolist()
        self.offsets = parts[0].offsets

    def batch(self, rows: Ints) -> GroupInputs:
        return GroupInputs(tuple(part.batch(rows) for part in self._parts))


class WeightedSum(nn.Module):
    weights: Tensor

    def __init__(self, member_groups: Sequence[MemberGroup], weights: Sequence[float]) -> None:
        super().__init__()
        self.groups: Any = nn.ModuleList(member_groups)
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float64))

    def forward(self, batch: GroupInputs) -> Outputs:
        scores = [
            group(part)["score"] for group, part in zip(self.groups, batch.parts, strict=True)
        ]
        return {"score": torch.cat(scores, 1) @ self.weights}


@dataclass(frozen=True)
class Ensemble:
    network: WeightedSum
    label: Label | None  # Its offset is the intercept.
    heads = ()

    @classmethod
    def load(cls, stored: ModelFolder) -> Self:
        members, weights = zip(*weighted_members(stored), strict=True)
        indices, loaded = zip(*member_groups(members), strict=True)
        in_order = [weights[index] for together in indices for index in together]
        return cls(WeightedSum(loaded, in_order).eval(), stored.description.label)

    @property
    def tokenizer(self) -> Self:
        return self

    def covers(self, character: str) -> bool:
        return all(group.tokenizer.covers(character) for group in self.network.groups)

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> EncodedForGroups:
        return EncodedForGroups([p.encode(sources, translations) for p in self.network.groups])

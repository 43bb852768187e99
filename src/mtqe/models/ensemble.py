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
from mtqe.models.batches import Inputs, Layout
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.folder import DESCRIPTION_FILE, Description, Files, ModelFolder, write_folder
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
    others: Files,
) -> None:
    """Write an ensemble's folder. A file that several members share is stored only once."""
    members, files, written = [], dict(others), set()
    for number, (stored, weight) in enumerate(weighted, 1):
        members.append(Member(folder=f"members/{number}", weight=weight))
        files[f"members/{number}/{DESCRIPTION_FILE}"] = stored.folder / DESCRIPTION_FILE
        for name, checksum in stored.description.files.items():
            if checksum not in written:
                written.add(checksum)
                files[f"members/{number}/{name}"] = stored.file(name)
    write_folder(folder, "ensemble", Architecture(members=members), label, files, provenance)


def weighted_members(ensemble: ModelFolder) -> Iterator[tuple[ModelFolder, float]]:
    """Yield each member's folder and weight, finding shared files by their checksums."""
    paths = {checksum: ensemble.file(name) for name, checksum in ensemble.description.files.items()}
    for member in Architecture.model_validate(ensemble.description.architecture).members:
        folder = ensemble.file(f"{member.folder}/{DESCRIPTION_FILE}").parent
        description = Description.read(folder)
        files = {name: paths[sha] for name, sha in description.files.items() if sha in paths}
        yield ModelFolder(folder, description, files), member.weight


class MemberGroup(nn.Module):
    """Members that share a forward pass: the estimators on one predictor, or one encoder model.

    Its `score` is [pairs, members], in the units of each member's label.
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
    """Load the members a group at a time, and yield each group after its members' indices."""
    indices: dict[object, list[int]] = defaultdict(list)
    for index, member in enumerate(members):
        files = member.description.files
        shared = files.get(PREDICTOR_FILE), files.get(TOKENIZER_FILE)
        indices[shared if all(shared) else index].append(index)
    for in_group in indices.values():
        yield in_group, MemberGroup([members[index] for index in in_group])


@dataclass(frozen=True)
class _GroupInputs(Inputs):
    parts: tuple[Inputs, ...]

    @property
    def layouts(self) -> list[Layout]:
        return [layout for part in self.parts for layout in part.layouts]


class _EncodedForGroups:
    def __init__(self, parts: Sequence[Encoded]) -> None:
        self._parts = parts
        first, second = np.max([part.lengths for part in parts], axis=0)
        self.lengths = first, second
        self.too_long: list[bool] = np.any([part.too_long for part in parts], axis=0).tolist()
        self.offsets = parts[0].offsets

    def batch(self, rows: Ints) -> _GroupInputs:
        return _GroupInputs(tuple(part.batch(rows) for part in self._parts))


class _WeightedSum(nn.Module):
    weights: Tensor

    def __init__(self, groups: Sequence[MemberGroup], weights: Sequence[float]) -> None:
        super().__init__()
        self.groups: Any = nn.ModuleList(groups)
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float64))

    def forward(self, batch: _GroupInputs) -> Outputs:
        scores = [
            group(part)["score"] for group, part in zip(self.groups, batch.parts, strict=True)
        ]
        return {"score": torch.cat(scores, 1) @ self.weights}


@dataclass(frozen=True)
class Ensemble:
    """A loaded ensemble. It is its own `Vocabulary`: the characters that all members cover."""

    network: _WeightedSum
    label: Label | None  # Its offset is the intercept.
    heads = ()

    @classmethod
    def load(cls, stored: ModelFolder) -> Self:
        members, weights = zip(*weighted_members(stored), strict=True)
        indices, groups = zip(*member_groups(members), strict=True)
        grouped_weights = [weights[index] for in_group in indices for index in in_group]
        return cls(_WeightedSum(groups, grouped_weights).eval(), stored.description.label)

    @property
    def tokenizer(self) -> Self:
        return self

    def covers(self, character: str) -> bool:
        return all(group.tokenizer.covers(character) for group in self.network.groups)

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> _EncodedForGroups:
        return _EncodedForGroups([p.encode(sources, translations) for p in self.network.groups])

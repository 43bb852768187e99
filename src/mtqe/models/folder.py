"""The model folder: `model.json`, safetensors and the tokenizer. It is written once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import ValidationError
from safetensors.torch import load_file, save
from torch import nn

from mtqe.config import Settings, explain
from mtqe.data.labels import Label
from mtqe.data.normalization import Normalization
from mtqe.data.tokenizer import TOKENIZER_FILE, Tokenizer
from mtqe.errors import UserError
from mtqe.files import atomically, read_versioned, sha256
from mtqe.models.estimator import Estimator, EstimatorSettings
from mtqe.models.predictor import Predictor, PredictorSettings

FORMAT = 1
DESCRIPTION_FILE = "model.json"


class Architecture(Settings):
    predictor: PredictorSettings
    estimator: EstimatorSettings | None = None


class Description(Settings):
    """The content of `model.json`."""

    format: int
    kind: Literal["predictor", "predictor-estimator"]
    architecture: Architecture
    normalization: Normalization  # For people to read: the tokenizer holds the rules themselves.
    label: Label | None
    files: dict[str, str]
    provenance: dict[str, Any]


def describe(folder: Path) -> Description:
    """Read `model.json`, and check that the files are those that it lists."""
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        if (folder / "model" / DESCRIPTION_FILE).is_file():
            raise UserError(f"{folder} is a run's folder. Its model is {folder / 'model'}.")
        reason = f"it has no {DESCRIPTION_FILE}" if folder.exists() else "it does not exist"
        raise UserError(f"{folder} is not a model folder: {reason}.")
    try:
        description = Description.model_validate(read_versioned(path, FORMAT))
    except ValidationError as error:
        raise UserError(f"{path} is damaged: {explain(error)}") from None
    for name, checksum in description.files.items():
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing.")
        if sha256(folder / name) != checksum:
            raise UserError(f"{folder / name} has been changed or cut short since it was saved.")
    return description


@dataclass(frozen=True)
class SourceModel:
    """A predictor and its tokenizer, and, once fine-tuned, an estimator and its label."""

    tokenizer: Tokenizer
    normalization: Normalization
    predictor: Predictor
    estimator: Estimator | None = None
    label: Label | None = None

    def _networks(self) -> dict[str, nn.Module]:
        # A file each, so that estimators on one frozen predictor have identical copies of it.
        networks = {
            "predictor.safetensors": self.predictor,
            "estimator.safetensors": self.estimator,
        }
        return {name: network for name, network in networks.items() if network}

    def save(self, folder: Path, provenance: Mapping[str, Any]) -> None:
        with atomically(folder) as scratch:
            scratch.mkdir()
            (scratch / TOKENIZER_FILE).write_bytes(self.tokenizer.serialized)
            for name, network in self._networks().items():
                (scratch / name).write_bytes(save(network.state_dict()))
            description = Description(
                format=FORMAT,
                kind="predictor-estimator" if self.estimator else "predictor",
                architecture=Architecture(
                    predictor=self.predictor.settings,
                    estimator=self.estimator.settings if self.estimator else None,
                ),
                normalization=self.normalization,
                label=self.label,
                files={path.name: sha256(path) for path in sorted(scratch.iterdir())},
                provenance=dict(provenance),
            )
            content = description.model_dump_json(indent=2) + "\n"
            (scratch / DESCRIPTION_FILE).write_text(content, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = describe(folder)
        architecture = description.architecture
        tokenizer = Tokenizer((folder / TOKENIZER_FILE).read_bytes())
        # Building a network draws its first weights, and the caller's random state is not ours.
        with torch.random.fork_rng(devices=[]):
            predictor = Predictor(architecture.predictor, len(tokenizer))
            settings = architecture.estimator
            estimator = Estimator(settings, predictor) if settings else None
        model = cls(tokenizer, description.normalization, predictor, estimator, description.label)
        for name, network in model._networks().items():
            try:
                network.load_state_dict(load_file(folder / name))
            except RuntimeError:
                raise UserError(f"{folder / name} does not fit {DESCRIPTION_FILE}.") from None
            network.eval()
        return model

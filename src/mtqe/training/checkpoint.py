"""Checkpoints: one safetensors file of whole tensors, whatever the engine or the number of ranks.

There is no random state or stream position in it, since both follow from the seed and the step.
"""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from mtqe.errors import UserError
from mtqe.files import atomically, check_format
from mtqe.training.task import Weights

FORMAT = 1
_PARTS = ("weights", "moments", "best")


@dataclass
class Progress:
    step: int = 0
    best_step: int | None = None
    best_figures: dict[str, float] = field(default_factory=dict)
    rounds_since_best: int = 0
    collapsed_rounds: int = 0


@dataclass
class Checkpoint:
    progress: Progress
    weights: Weights
    moments: Weights
    best: Weights


def saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"))


def save(checkpoint: Checkpoint, folder: Path) -> None:
    """The one before it is removed only when this one is whole and on the disk."""
    tensors = {
        f"{part}/{name}": tensor.contiguous()
        for part in _PARTS
        for name, tensor in getattr(checkpoint, part).items()
    }
    metadata = {"format": str(FORMAT), "progress": json.dumps(asdict(checkpoint.progress))}
    path = folder / f"step-{checkpoint.progress.step:09d}.safetensors"
    try:
        with atomically(path) as scratch:
            save_file(tensors, scratch, metadata)
            with scratch.open("rb") as file:
                os.fsync(file.fileno())
    except SafetensorError as error:
        raise UserError(f"Cannot write {path}: {error}") from None
    for old in saved(folder)[:-2]:
        old.unlink()


def load_newest(folder: Path) -> Checkpoint | None:
    if not (paths := saved(folder)):
        return None
    parts: dict[str, Weights] = {part: {} for part in _PARTS}
    try:
        with safe_open(paths[-1], "pt") as file:
            metadata = file.metadata()
            check_format(int(metadata["format"]), FORMAT, paths[-1])
            for key in file.keys():  # noqa: SIM118 (it is not a dict)
                part, name = key.split("/", 1)
                parts[part][name] = file.get_tensor(key)
    except SafetensorError:
        raise UserError(
            f"{paths[-1]} is damaged. Remove it, and the run goes on from the one before."
        ) from None
    return Checkpoint(Progress(**json.loads(metadata["progress"])), **parts)

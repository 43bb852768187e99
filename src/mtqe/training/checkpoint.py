"""Checkpoints: one safetensors file of whole tensors, whatever the engine or the number of ranks.

There is no random state or stream position in it, since both follow from the seed and the step.
"""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from mtqe.errors import UserError
from mtqe.files import atomically, check_format, remove_scratch
from mtqe.training.task import Weights

FORMAT = 1
# Each part's name in the file, and its field of `Checkpoint`.
_PARTS = {"weights": "weights", "moments": "optimizer_state", "best": "best"}


@dataclass
class TrainState:
    """The loop's counters. A round is an evaluation or, in `collapsed_rounds`, a collapse check."""

    step: int = 0
    best_step: int | None = None
    best_metrics: dict[str, float] = field(default_factory=dict)
    rounds_since_best: int = 0
    collapsed_rounds: int = 0
    skipped_steps: int = 0
    skipped_in_a_row: int = 0


@dataclass
class Checkpoint:
    progress: TrainState
    weights: Weights
    optimizer_state: Weights
    best: Weights


def list_checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"))


def step_of(path: Path) -> int:
    return int(path.stem.removeprefix("step-"))


def _checksum(tensors: Weights, progress: str) -> str:
    crc = zlib.crc32(progress.encode())
    for key, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{key} {tensor.dtype} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, crc)
    return str(crc)


def save(checkpoint: Checkpoint, folder: Path, keep: int = 2) -> None:
    """Write a checkpoint atomically, and only then delete all but the newest `keep`."""
    tensors = {
        f"{part}/{name}": tensor.contiguous()
        for part, attribute in _PARTS.items()
        for name, tensor in getattr(checkpoint, attribute).items()
    }
    fields = asdict(checkpoint.progress)
    fields["best_figures"] = fields.pop("best_metrics")  # The stored format uses this key.
    progress = json.dumps(fields)
    metadata = {"format": str(FORMAT), "progress": progress, "crc32": _checksum(tensors, progress)}
    path = folder / f"step-{checkpoint.progress.step:09d}.safetensors"
    remove_scratch(folder)
    for leftover in folder.glob(".tmp*"):  # safetensors has scratch files of its own.
        leftover.unlink()
    try:
        with atomically(path) as scratch:
            save_file(tensors, scratch, metadata)
    except (SafetensorError, OSError) as error:
        raise UserError(
            f"Cannot write {path}: {error}. Fix that, then run the same command to resume."
        ) from None
    # Any later ones are damaged, or the run would have resumed from them.
    kept = [other for other in list_checkpoints(folder) if other <= path][-keep:]
    for other in set(list_checkpoints(folder)) - set(kept):
        other.unlink()


def _load(path: Path) -> Checkpoint | None:
    """Read a checkpoint, or return None if it is damaged."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (no dict)
    except SafetensorError:
        return None
    if metadata.get("format", "").isdecimal():
        check_format(int(metadata["format"]), FORMAT, path)
    if metadata.get("crc32") != _checksum(tensors, metadata.get("progress", "")):
        return None
    parts: dict[str, Weights] = {part: {} for part in _PARTS}
    for key, tensor in tensors.items():
        part, name = key.split("/", 1)
        parts[part][name] = tensor
    for name, momentum in list(parts["moments"].items()):
        # In some format-1 runs Muon trained the word head. AdamW needs a second moment for it.
        if name.endswith(".words.weight/exp_avg"):
            parts["moments"].setdefault(f"{name}_sq", momentum.square())
    fields = json.loads(metadata["progress"])
    fields["best_metrics"] = fields.pop("best_figures")
    return Checkpoint(TrainState(**fields), *parts.values())


def load_newest(folder: Path) -> tuple[Checkpoint | None, list[Path]]:
    """Return the newest intact checkpoint, if any, and the paths of newer, damaged ones."""
    damaged: list[Path] = []
    for path in reversed(list_checkpoints(folder)):
        if checkpoint := _load(path):
            return checkpoint, damaged
        damaged.append(path)
    if damaged:
        raise UserError(
            f"Every checkpoint in {folder} is damaged. Restore one, or remove them to start again."
        )
    return None, []

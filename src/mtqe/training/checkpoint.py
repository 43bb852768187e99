"""Saving and loading training checkpoints.

Each rank writes its pieces (its slices of the flattened tensors) to its own safetensors file. A run
can resume with a different number of ranks. A checkpoint is whole if it has every rank's file.

The random state and the position in the data are not stored, since both follow from the seed and
the step. A checkpoint is deleted only once there is a whole one of the same step or a later one.
"""

import json
import re
import shutil
import zlib
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from mtqe import migration
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import atomically, check_format, remove_scratch
from mtqe.training.distributed import Ranks
from mtqe.training.pieces import Piece, Pieces, copied_to_cpu
from mtqe.training.task import Weights

FORMAT = 2
_PARTS = "weights", "moments", "best"  # Each tensor's key begins with one of these.
_NAME = re.compile(r"step-(?P<step>\d+)(?:\.\d+-of-(?P<files>\d+))?\.safetensors")
# This file exists until several ranks have saved a run's first checkpoint. It tells a first save
# that was interrupted from a checkpoint that has lost a file since.
_NOTHING_SAVED_YET = ".nothing-saved-yet"
_SET_ASIDE = "set-aside"  # The folders for the files of checkpoints that a run could not use.
_MOST_FAULTS_NAMED = 3

Stored = dict[str, list[Piece]]  # Each tensor's pieces, mapped from their files into memory.


@dataclass
class TrainState:
    """The training loop's counters, which are stored in each checkpoint."""

    step: int = 0  # The steps taken, including skipped ones.
    best_step: int | None = None  # That of the best evaluation so far.
    best_metrics: dict[str, float] = field(default_factory=dict)
    rounds_since_best: int = 0  # The evaluations since then, for early stopping.
    collapsed_rounds: int = 0  # The checks in a row at which all dev rows got nearly one score.
    skipped_steps: int = 0  # Those whose loss or gradient was not finite.
    skipped_in_a_row: int = 0


@dataclass
class Checkpoint:
    """A loaded checkpoint. `best` has the weights of the best evaluation, and may be empty."""

    progress: TrainState
    weights: Stored
    optimizer_state: Stored
    best: Stored


def restore(pieces: Pieces, stored: Stored) -> None:
    """Fill this rank's pieces from a checkpoint's, however those were divided among ranks."""
    for name, piece in pieces.items():
        piece.fill(stored[name])


def _file_name(step: int, rank: int, ranks: int) -> str:
    part = f".{rank}-of-{ranks}" if ranks > 1 else ""
    return f"step-{step:09d}{part}.safetensors"


def _by_checkpoint(folder: Path) -> dict[tuple[int, int], list[Path]]:
    """The checkpoint files in `folder`, by their step and the number of ranks that wrote them."""
    found = defaultdict(list)
    for path in sorted(folder.glob("step-*.safetensors")):
        if name := _NAME.fullmatch(path.name):
            found[int(name["step"]), int(name["files"] or 1)].append(path)
    return dict(sorted(found.items()))


def list_checkpoints(folder: Path) -> dict[int, list[Path]]:
    """The files of each step that every rank has finished writing, oldest first."""
    found = _by_checkpoint(folder).items()
    return {step: paths for (step, rank_count), paths in found if len(paths) == rank_count}


def newest_step(folder: Path) -> int:
    """Return the step of the newest checkpoint in `folder` that has all its files, or else 0."""
    return max(list_checkpoints(folder), default=0)


def reached_step(folder: Path) -> int:
    """The step of the newest checkpoint, even if it lacks files, or 0 if none was ever saved."""
    if (folder / _NOTHING_SAVED_YET).exists():
        return newest_step(folder)
    return max((step for step, _ in _by_checkpoint(folder)), default=0)


def _set_aside(folder: Path, resumed_step: int) -> None:
    """Move away the files of later steps, which must not mix with those that the run will write."""
    found = _by_checkpoint(folder).items()
    if later := [path for (step, _), paths in found if step > resumed_step for path in paths]:
        candidates = (folder / f"{_SET_ASIDE}-{number}" for number in count(1))
        aside = next(candidate for candidate in candidates if not candidate.exists())
        aside.mkdir()
        for path in later:
            path.rename(aside / path.name)
        say(f"The files that cannot be used are kept in {aside} until the run passes their step.")


def _checksum(tensors: Weights, metadata: str) -> str:
    """Return the CRC-32 of the `metadata` text and of the tensors, in decimal."""
    crc = zlib.crc32(metadata.encode())
    for key, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{key} {tensor.dtype} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, crc)
    return str(crc)


class Saver:
    """Writes this rank's part of each checkpoint in the background, and keeps the newest two."""

    def __init__(self, folder: Path, ranks: Ranks, resumed_step: int) -> None:
        """Delete scratch files, and set aside those of steps after `resumed_step`."""
        self._folder, self._ranks = folder, ranks
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        if ranks.first:
            remove_scratch(folder)
            for path in folder.glob(".tmp*"):  # safetensors has scratch files of its own.
                path.unlink()
            _set_aside(folder, resumed_step)
            if ranks.count > 1 and not resumed_step:
                folder.mkdir(parents=True, exist_ok=True)
                (folder / _NOTHING_SAVED_YET).touch()

    def _prune(self, keep: int) -> None:
        """On the first rank, delete what is older than the newest `keep` whole checkpoints."""
        if not (self._ranks.first and (kept := list(list_checkpoints(self._folder))[-keep:])):
            return
        (self._folder / _NOTHING_SAVED_YET).unlink(missing_ok=True)
        for (step, _), paths in _by_checkpoint(self._folder).items():
            if step < kept[-1] and step not in kept:
                for path in paths:
                    path.unlink()
        for aside in self._folder.glob(f"{_SET_ASIDE}-*"):
            if reached_step(aside) <= kept[-1]:
                shutil.rmtree(aside)

    def _write(self, step: int, progress: str, pieces: Pieces) -> None:
        path = self._folder / _file_name(step, self._ranks.index, self._ranks.count)
        tensors = {key: piece.values for key, piece in pieces.items() if len(piece.values)}
        starts = json.dumps({key: pieces[key].start for key in tensors})
        metadata = {"format": str(FORMAT), "progress": progress, "starts": starts}
        try:
            with atomically(path) as scratch:
                save_file(
                    tensors, scratch, metadata | {"crc32": _checksum(tensors, progress + starts)}
                )
        except (SafetensorError, OSError) as error:
            raise UserError(
                f"Cannot write {path}: {error}. Fix that, then run the same command to resume."
            ) from None
        self._prune(keep=2)

    def collect_write(self, wait: bool = False) -> None:
        """Raise the last write's error, if it has ended in one. With `wait`, wait for its end."""
        if self._writing and (wait or self._writing.done()):
            self._writing.result()
            self._prune(keep=2)  # Other ranks may have finished writing after this one.

    def save(self, progress: TrainState, weights: Pieces, moments: Pieces, best: Pieces) -> None:
        """Wait for the previous write, then start writing this rank's file in the background.

        `best` is not copied, since the loop replaces those pieces and never changes them in place.
        """
        self.collect_write(wait=True)
        parts = zip(_PARTS, (copied_to_cpu(weights), copied_to_cpu(moments), best), strict=True)
        pieces = {f"{part}/{name}": piece for part, own in parts for name, piece in own.items()}
        fields = asdict(progress)
        fields["best_figures"] = fields.pop("best_metrics")  # The stored format uses this key.
        self._writing = self._thread.submit(self._write, progress.step, json.dumps(fields), pieces)

    def finish(self, keep: int = 2) -> None:
        """Wait until every rank has written its part, and keep the newest `keep` checkpoints."""
        self.collect_write(wait=True)
        self._ranks.barrier()
        self._prune(keep)

    def close(self) -> None:
        self._thread.shutdown()


def _read(path: Path) -> tuple[str, Pieces] | None:
    """A file's progress and its pieces, or None if it is damaged."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # The file is not a dict, so it needs `keys()`.
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except SafetensorError:
        return None
    if metadata.get("format", "").isdecimal():
        check_format(int(metadata["format"]), FORMAT, path)
    progress, starts = metadata.get("progress", ""), metadata.get("starts", "")
    if metadata.get("crc32") != _checksum(tensors, progress + starts):
        return None
    # A file of format 1 has whole tensors and no start offsets, so it is converted.
    tensors, start_of = migration.checkpoint(tensors, json.loads(starts) if starts else None)
    return progress, {key: Piece(start_of[key], one.flatten()) for key, one in tensors.items()}


def _joined(files: list[tuple[str, Pieces]]) -> Checkpoint:
    """One checkpoint from the progress and the pieces in each rank's file."""
    parts: dict[str, Stored] = {part: {} for part in _PARTS}
    for _, pieces in files:
        for key, piece in pieces.items():
            part, name = key.split("/", 1)
            parts[part].setdefault(name, []).append(piece)
    fields = json.loads(files[0][0])
    fields["best_metrics"] = fields.pop("best_figures")
    return Checkpoint(TrainState(**fields), *parts.values())


def _listed(faults: list[str]) -> str:
    """Join the first few descriptions of missing or damaged files, and count the rest."""
    named, others = ", ".join(faults[:_MOST_FAULTS_NAMED]), len(faults[_MOST_FAULTS_NAMED:])
    return f"{named}, and {others} more files are missing or damaged" if others else named


def _warning(faults: list[str], consequence: str) -> str | None:
    return f"Warning: {_listed(faults)}, so the run {consequence}." if faults else None


def load_newest(folder: Path) -> tuple[Checkpoint | None, str | None]:
    """Return the newest whole checkpoint, if any, and a warning if a newer one cannot be used.

    Raises a `UserError` if the run has had a checkpoint, and none is whole now.
    """
    faults: list[str] = []
    for (step, ranks), paths in reversed(_by_checkpoint(folder).items()):
        expected = [folder / _file_name(step, rank, ranks) for rank in range(ranks)]
        if missing := [path for path in expected if path not in paths]:
            faults += [f"{path} is missing" for path in missing]
            continue
        files = {path: _read(path) for path in paths}
        if damaged := [path for path, file in files.items() if not file]:
            faults += [f"{path} is damaged" for path in damaged]
            continue
        whole = _joined([file for file in files.values() if file])
        return whole, _warning(faults, f"goes back to step {step:,}")
    if reached_step(folder):
        raise UserError(
            f"Every checkpoint in {folder} is incomplete or damaged: {_listed(faults)}. "
            "Restore one, or remove that folder to start again."
        )
    return None, _warning(faults, "starts again, as its first save was interrupted")

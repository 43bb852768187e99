"""The seam between scoring and a model, and the wrappers that cache and resume a back end."""

import json
import shutil
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from mtqe.console import say
from mtqe.data.labels import Label
from mtqe.data.spans import Span
from mtqe.files import check_format, locked, remove_scratch
from mtqe.models.folder import Calibration
from mtqe.scoring.estimate import Estimate, Pair

Pending = Callable[[], list[Estimate]]


@dataclass(frozen=True)
class ModelInfo:
    label: Label
    heads: Sequence[str]
    calibration: Calibration | None
    precision: str
    stamp: str

    @property
    def identity(self) -> str:
        """Changes if the scores might."""
        return f"{version('mtqe')} {self.precision} {self.stamp}"


class Backend(Protocol):
    info: ModelInfo
    ahead: int  # How many chunks to start before the first is finished.

    def start(self, pairs: Sequence[Pair]) -> Pending:
        """Chunks are started in order on one thread, and finished in order on another."""


CACHED_PAIRS = 65_536


def digest(pair: Pair) -> bytes:
    return blake2b(f"{len(pair[0])} {pair[0]}{pair[1]}".encode(), digest_size=16).digest()


class CachedBackend:
    """A pair gets its slot when its chunk starts, so what is scored never depends on timing."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.info, self.ahead = backend, backend.info, backend.ahead
        self._slots: OrderedDict[bytes, list[Estimate]] = OrderedDict()

    def start(self, pairs: Sequence[Pair]) -> Pending:
        slots: list[list[Estimate]] = []
        new: list[int] = []
        for at, key in enumerate(map(digest, pairs)):
            if key not in self._slots:
                new.append(at)
            slots.append(self._slots.setdefault(key, []))
            self._slots.move_to_end(key)
            if len(self._slots) > CACHED_PAIRS:
                self._slots.popitem(last=False)
        pending: Pending = self._backend.start([pairs[at] for at in new]) if new else list

        def finish() -> list[Estimate]:
            for at, estimate in zip(new, pending(), strict=True):
                slots[at].append(estimate)
            return [slot[0] for slot in slots]

        return finish


FORMAT = 1


def _restored(fields: dict[str, Any]) -> Estimate:
    """An estimate from its JSON, which has lists in place of tuples."""
    spans = fields["spans"] and [Span(*span) for span in fields["spans"]]
    values = (fields | {"spans": spans}).items()
    return Estimate(**{name: tuple(x) if isinstance(x, list) else x for name, x in values})  # type: ignore[arg-type]


class ResumableBackend:
    def __init__(self, backend: Backend, file: BinaryIO) -> None:
        self._backend, self.info, self.ahead = backend, backend.info, backend.ahead
        self._file, self._replaying, self._reused = file, True, 0

    def _kept(self, key: str) -> list[Estimate] | None:
        position = self._file.tell()
        line = self._file.readline()
        try:
            entry = json.loads(line) if line.endswith(b"\n") else {}
        except ValueError:  # The machine went down as it was written.
            entry = {}
        check_format(entry.get("format", FORMAT), FORMAT, self._file.name)
        if entry.get("chunk") == key:
            self._reused += len(entry["estimates"])
            return list(map(_restored, entry["estimates"]))
        if self._reused:
            say(f"Going on after the {self._reused:,} pairs that were already scored.")
        self._file.seek(position)
        self._file.truncate()
        self._replaying = False
        return None

    def start(self, pairs: Sequence[Pair]) -> Pending:
        key = blake2b(b"".join([self.info.identity.encode(), *map(digest, pairs)])).hexdigest()
        if self._replaying and (kept := self._kept(key)):
            return lambda: kept
        pending = self._backend.start(pairs)

        def finish() -> list[Estimate]:
            estimates = pending()
            entry = {
                "format": FORMAT,
                "chunk": key,
                "estimates": list(map(vars, estimates)),
            }
            self._file.write(f"{json.dumps(entry)}\n".encode())
            self._file.flush()
            return estimates

        return finish


@contextmanager
def resumable(backend: Backend, outputs: Sequence[Path]) -> Iterator[Backend]:
    folder = outputs[0].with_name(f".{outputs[0].name}.progress")
    path = folder / "chunks.jsonl"
    emptied = False
    try:
        with locked(folder, f"Another run is writing {outputs[0]}."):
            path.touch()
            try:
                for output in map(Path.resolve, outputs):
                    remove_scratch(output.parent, output.name)
                with path.open("r+b") as file:
                    yield ResumableBackend(backend, file)
                path.write_bytes(b"")
            finally:
                if emptied := not path.stat().st_size:
                    path.unlink()
    finally:
        # Windows cannot remove the lock's file while it is open. By then another run may hold it.
        if emptied and not path.exists():
            shutil.rmtree(folder, ignore_errors=True)

"""Finished chunks are kept beside the output until it is whole, so that a killed run can go on.

The next run reads its input from the start and takes the kept results for as long as the model and
the chunks are the same. So it ends with the same file, even if that is compressed or ranked.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

from mtqe.console import say
from mtqe.data.spans import Span
from mtqe.files import check_format, held, remove_scratch
from mtqe.scoring.cache import digest
from mtqe.scoring.engine import Engine, Pending
from mtqe.scoring.estimate import Estimate, Pair

FORMAT = 1


def _restored(score: float, flags: list[str], spans: list[list[int]] | None) -> Estimate:
    wrong = None if spans is None else tuple(Span(*span) for span in spans)
    return Estimate(score, tuple(flags), spans=wrong)


class Resumable:
    def __init__(self, engine: Engine, journal: BinaryIO) -> None:
        self._engine, self.about, self.ahead = engine, engine.about, engine.ahead
        self._journal, self._replaying, self._reused = journal, True, 0

    def _kept(self, key: str) -> list[Estimate] | None:
        position = self._journal.tell()
        line = self._journal.readline()
        try:
            entry = json.loads(line) if line.endswith(b"\n") else {}
        except ValueError:  # The machine went down as it was written.
            entry = {}
        check_format(entry.get("format", FORMAT), FORMAT, self._journal.name)
        if entry.get("chunk") == key:
            self._reused += len(entry["estimates"])
            return [_restored(*stored) for stored in entry["estimates"]]
        if self._reused:
            say(f"Going on after the {self._reused:,} pairs that were already scored.")
        self._journal.seek(position)
        self._journal.truncate()
        self._replaying = False
        return None

    def start(self, pairs: Sequence[Pair]) -> Pending:
        key = blake2b(b"".join([self.about.identity.encode(), *map(digest, pairs)])).hexdigest()
        if self._replaying and (kept := self._kept(key)):
            return lambda: kept
        pending = self._engine.start(pairs)

        def finish() -> list[Estimate]:
            estimates = pending()
            entry = {
                "format": FORMAT,
                "chunk": key,
                "estimates": [(e.score, e.flags, e.spans) for e in estimates],
            }
            self._journal.write(f"{json.dumps(entry)}\n".encode())
            self._journal.flush()
            return estimates

        return finish


@contextmanager
def resumable(engine: Engine, outputs: Sequence[Path]) -> Iterator[Engine]:
    folder = outputs[0].with_name(f".{outputs[0].name}.progress")
    path = folder / "chunks.jsonl"
    emptied = False
    try:
        with held(folder, f"Another run is writing {outputs[0]}."):
            path.touch()
            try:
                for output in map(Path.resolve, outputs):
                    remove_scratch(output.parent, output.name)
                with path.open("r+b") as journal:
                    yield Resumable(engine, journal)
                path.write_bytes(b"")
            finally:
                if emptied := not path.stat().st_size:
                    path.unlink()
    finally:
        # Windows cannot remove the lock's file while it is open. By then another run may hold it.
        if emptied and not path.exists():
            shutil.rmtree(folder, ignore_errors=True)

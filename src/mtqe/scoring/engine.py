"""An engine scores chunks of pairs: here, on other machines, or from what was scored before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol, Self

from mtqe.data.labels import Label
from mtqe.files import fingerprint
from mtqe.scoring.estimate import Estimate, Pair

Pending = Callable[[], list[Estimate]]


def stamp(folder: Path) -> str:
    """Tells whether a model's files are the same ones, without reading them."""
    stats = {path: path.stat() for path in sorted(folder.resolve().rglob("*")) if path.is_file()}
    return fingerprint([(str(path), one.st_size, one.st_mtime_ns) for path, one in stats.items()])


@dataclass(frozen=True)
class About:
    label: Label
    precision: str
    identity: str  # Changes if the scores might.

    @classmethod
    def of(cls, label: Label, precision: str, folder: Path) -> Self:
        return cls(label, precision, f"{version('mtqe')} {precision} {stamp(folder)}")


class Engine(Protocol):
    about: About
    ahead: int  # How many chunks to start before the first is finished.

    def start(self, pairs: Sequence[Pair]) -> Pending:
        """Chunks are started in order on one thread, and finished in order on another."""

"""An engine scores chunks of pairs: here, on other machines, or from what was scored before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from mtqe.data.labels import Label
from mtqe.files import fingerprint
from mtqe.models.calibration import Calibration
from mtqe.scoring.estimate import Estimate, Pair

Pending = Callable[[], list[Estimate]]


def stamp(folder: Path) -> str:
    """Tells whether a model's files are the same ones, without reading them."""
    stats = {path: path.stat() for path in sorted(folder.resolve().rglob("*")) if path.is_file()}
    return fingerprint([(str(path), one.st_size, one.st_mtime_ns) for path, one in stats.items()])


@dataclass(frozen=True)
class About:
    label: Label
    marks_words: bool
    calibration: Calibration | None
    precision: str
    stamp: str

    @property
    def identity(self) -> str:
        """Changes if the scores might."""
        return f"{version('mtqe')} {self.precision} {self.stamp}"


class Engine(Protocol):
    about: About
    ahead: int  # How many chunks to start before the first is finished.

    def start(self, pairs: Sequence[Pair]) -> Pending:
        """Chunks are started in order on one thread, and finished in order on another."""

"""What a node is told about the trial that it is to run."""

from dataclasses import dataclass
from pathlib import Path

from mtqe.config import Stage
from mtqe.tune.storage import Storage

INTERRUPTED = 130  # The exit status of a trial that can go on later.


@dataclass(frozen=True)
class Order:
    name: str
    stage: Stage
    recipe: str  # As YAML, so that the node needs no copy of the file.
    predictor: str | None  # The trial whose model it starts from.
    reached: float  # The share of its steps up to which it has been judged already.
    nodes: int
    cpus: int
    gpus: float
    directory: Path  # From which the recipe's relative paths start.
    storage: Storage

    @property
    def folder(self) -> Path:
        return self.storage.workplace(self.name)

"""What a stage hands to the loop: a task to learn, and a stream to learn it from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from mtqe.models.batches import Batch

Weights = dict[str, Tensor]


def trained(model: nn.Module) -> Weights:
    """Only these go in a checkpoint: the frozen ones come from the recipe's first model again."""
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


@torch.no_grad()
def load_trained(model: nn.Module, weights: Weights) -> None:
    for name, weight in trained(model).items():
        weight.copy_(weights[name])


@dataclass(frozen=True)
class Microbatch(Batch):
    """Its counts are plain numbers, known before any work reaches a device."""

    weight: int  # How many terms its summed loss has.
    tokens: int
    cells: int  # Its tokens and their padding, in the grids that attention or an LSTM works on.


class Stream(Protocol):
    def steps_in(self, epochs: float) -> int: ...

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[Sequence[Microbatch]]:
        """A rank's micro-batches for each step after `start`, without end.

        All ranks get equally many. Together they depend on the seed and the step alone.
        """


class Task(Protocol):
    @property
    def model(self) -> nn.Module:
        """Takes a micro-batch, and gives its summed loss."""

    @property
    def lr_scales(self) -> Mapping[Tensor, float]:
        """The parameters that learn at another rate than the schedule's."""

    def evaluate(self, weights: Weights) -> dict[str, float]:
        """Dev figures. `model` may be sharded, so this works on a copy with these weights."""

    def collapsed(self, weights: Weights) -> bool:
        """A quick look at whether these weights give one answer for everything."""

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None: ...

"""What happened since the last row of metrics."""

import math
import time
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor

from mtqe.training.ranks import Ranks

T = TypeVar("T")


class Meter:
    """Losses stay on the device until they are read, so that a step never waits for it."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._losses: list[Tensor] = []
        self._norms: list[Tensor] = []
        self._weights: list[float] = []
        self._tokens = self._cells = self._waited = 0.0
        self._started = time.perf_counter()

    def wait_for(self, data: Iterator[T]) -> T:
        asked = time.perf_counter()
        batches = next(data)
        self._waited += time.perf_counter() - asked
        return batches

    def add_step(
        self, losses: list[Tensor], norm: Tensor, weight: float, tokens: float, cells: float
    ) -> None:
        """The losses are this rank's; the counts are those of all ranks."""
        self._losses.append(torch.stack(losses).sum())
        self._norms.append(norm)
        self._weights.append(weight)
        self._tokens += tokens
        self._cells += cells

    def skipped(self) -> list[bool]:
        """For each step, whether the engine left the weights alone."""
        return [not math.isfinite(norm) for norm in self._norms]

    def read(self, steps_left: int) -> dict[str, float]:
        losses = self._ranks.sum(torch.stack(self._losses).tolist())
        seconds = time.perf_counter() - self._started
        taken = [at for at, skipped in enumerate(self.skipped()) if not skipped]
        weight = sum(self._weights[at] for at in taken)
        return {
            "loss": sum(losses[at] for at in taken) / weight if taken else math.nan,
            "grad_norm": float(self._norms[-1]),
            "tokens_per_second": self._tokens / seconds,
            "real_token_share": self._tokens / self._cells,
            "data_wait_share": self._waited / seconds,
            "seconds_left": steps_left * seconds / len(losses),
        }

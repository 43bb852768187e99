"""What happened since the last row of metrics."""

import time

from torch import Tensor

from mtqe.training.ranks import Ranks


class Meter:
    """Losses stay on the device until they are read, so that a step never waits for it."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._losses: list[Tensor] = []
        self._steps = 0
        self._weight = self._tokens = self._cells = 0.0
        self._started = time.perf_counter()

    def add_step(self, losses: list[Tensor], weight: float, tokens: float, cells: float) -> None:
        """The losses are this rank's; the counts are those of all ranks."""
        self._losses += losses
        self._steps += 1
        self._weight += weight
        self._tokens += tokens
        self._cells += cells

    def read(self, steps_left: int) -> dict[str, float]:
        (loss,) = self._ranks.sum([float(sum(self._losses))])
        seconds = time.perf_counter() - self._started
        return {
            "loss": loss / self._weight,
            "tokens_per_second": self._tokens / seconds,
            "real_token_share": self._tokens / self._cells,
            "seconds_left": steps_left * seconds / self._steps,
        }

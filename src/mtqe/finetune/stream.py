"""The order in which fine-tuning meets its pairs. Ranks split each step's batch between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from mtqe.data.batches import Inputs
from mtqe.data.ragged import Ints, Ragged
from mtqe.models.model import Encoded
from mtqe.training.task import Microbatch

# Pairs are sorted by length within a pool of this many batches.
POOL_BATCHES = 32
# Attention's memory is the square of the longest length, for every pair that is padded to it.
MOST_PADDED_TOKENS = 256


@dataclass(frozen=True)
class Graded(Microbatch):
    inputs: Inputs
    targets: Tensor
    marks: Tensor | None  # For each token, where words are learnt.


def smallest_batch(pairs: int, batch_pairs: int) -> int:
    return pairs // math.ceil(pairs / batch_pairs)


def _parts(rows: Ints, lengths: Ints, fewest: int) -> list[Ints]:
    """A step's micro-batches, of at least `fewest` rows. Very long pairs go apart from the rest."""
    rising = rows[np.argsort(lengths[rows], kind="stable")]
    longest = lengths[rising[-1]]
    cut = min(int(np.searchsorted(lengths[rising], longest / 2)), len(rows) - fewest)
    if longest <= MOST_PADDED_TOKENS or cut < fewest:
        return [rows]
    return [*_parts(rising[:cut], lengths, fewest), rising[cut:]]


class ShuffledStream:
    def __init__(
        self, pairs: Encoded, targets: Tensor, marks: Ragged | None, batch_pairs: int, seed: int
    ) -> None:
        self._pairs, self._targets, self._marks, self._seed = pairs, targets, marks, seed
        self._epoch_steps = math.ceil(len(targets) / batch_pairs)

    def steps_in(self, epochs: float) -> int:
        return math.ceil(epochs * self._epoch_steps)

    def _epoch(self, epoch: int) -> list[Ints]:
        rng = np.random.default_rng([self._seed, epoch])
        order = rng.permutation(len(self._targets))
        pools = np.array_split(order, math.ceil(self._epoch_steps / POOL_BATCHES))
        lengths = self._pairs.lengths[1]
        order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
        batches = np.array_split(order, self._epoch_steps)
        return [batches[number] for number in rng.permutation(self._epoch_steps)]

    def _graded(self, rows: Ints) -> Graded:
        inputs = self._pairs.batch(rows)
        marks = torch.from_numpy(self._marks.take(rows).values) if self._marks else None
        return Graded(len(rows), inputs.tokens, inputs.cells, inputs, self._targets[rows], marks)

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[list[Graded]]:
        first, skip = divmod(start, self._epoch_steps)
        lengths = np.maximum(*self._pairs.lengths)
        for epoch in count(first):
            for rows in self._epoch(epoch)[skip if epoch == first else 0 :]:
                parts = _parts(rows, lengths, ranks)
                yield [self._graded(part[rank::ranks].copy()) for part in parts]

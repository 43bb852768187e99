"""The order in which fine-tuning meets its pairs. Ranks split each step's batch between them."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from mtqe.data.ragged import Ints
from mtqe.finetune.examples import Examples, Graded

# Pairs are sorted by length within a pool of this many batches.
POOL_BATCHES = 32


def smallest_batch(pairs: int, batch_pairs: int) -> int:
    return pairs // math.ceil(pairs / batch_pairs)


class ShuffledStream:
    def __init__(self, examples: Examples, batch_pairs: int, seed: int) -> None:
        self._examples, self._seed = examples, seed
        self._epoch_steps = math.ceil(len(examples) / batch_pairs)

    def steps_in(self, epochs: float) -> int:
        return math.ceil(epochs * self._epoch_steps)

    def _epoch(self, epoch: int) -> list[Ints]:
        rng = np.random.default_rng([self._seed, epoch])
        order = rng.permutation(len(self._examples))
        pools = np.array_split(order, math.ceil(self._epoch_steps / POOL_BATCHES))
        lengths = self._examples.targets.lengths
        order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
        batches = np.array_split(order, self._epoch_steps)
        return [batches[number] for number in rng.permutation(self._epoch_steps)]

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[list[Graded]]:
        first, skip = divmod(start, self._epoch_steps)
        for epoch in count(first):
            for rows in self._epoch(epoch)[skip if epoch == first else 0 :]:
                yield [self._examples.batch(rows[rank::ranks].copy())]

"""The stream of fine-tuning batches. The ranks split each step's batch between them."""

import math
from collections.abc import Iterator, Mapping
from itertools import count

import numpy as np
import torch

from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.rows import Rows
from mtqe.models.heads import UNLABELLED
from mtqe.models.model import Encoded
from mtqe.texts.ragged import Ints, Ragged
from mtqe.training.loss import LabelledBatch

# Pairs are sorted by length within a pool of this many batches.
_POOL_BATCHES = 32
# Batches with longer pairs are split: attention's memory is quadratic in the padded length.
MOST_PADDED_TOKENS = 256


def _split_by_length(rows: Ints, lengths: Ints) -> list[Ints]:
    """Split a batch so that short pairs are not padded to the length of very long ones."""
    by_length = rows[np.argsort(lengths[rows], kind="stable")]
    longest = lengths[by_length[-1]]
    cut = np.searchsorted(lengths[by_length], longest / 2)
    if longest <= MOST_PADDED_TOKENS or not cut:
        return [rows]
    return [*_split_by_length(by_length[:cut], lengths), by_length[cut:]]


class ShuffledStream:
    """One pass over the rows that come `first`, if there are any, and then epochs of the others.

    A good pair goes wherever its perturbed copy does, and the two count as one pair.
    `pairs` are the tokenised training rows, and `head_targets` has each head's targets for them.
    """

    def __init__(
        self, rows: Rows, pairs: Encoded, head_targets: Mapping[str, Ragged], recipe: FinetuneRecipe
    ) -> None:
        self._pairs, self._head_targets = pairs, head_targets
        self._score_targets = rows.score_targets
        self._score_weights = rows.train.weights.astype(np.float32)
        self._seed, self._batch_pairs = recipe.seed, recipe.train.batch_pairs
        self._micro_batches = recipe.train.micro_batches
        self._lengths = np.maximum(*pairs.lengths)
        good, perturbed = rows.contrasts.T
        self._good_of = np.full(len(rows.train), -1)  # For a perturbed copy, its good pair's row.
        self._good_of[perturbed] = good
        self._rows = np.setdiff1d(np.arange(len(rows.train)), np.append(rows.first, good))
        self._epoch_steps = math.ceil(len(self._rows) / self._batch_pairs)
        self._first_pass = self._shuffled(rows.first, [self._seed, 0, 1]) if len(rows.first) else []
        if recipe.train.steps:  # The real rows get at least half of a fixed number of steps.
            del self._first_pass[recipe.train.steps // 2 :]

    def steps_in(self, epochs: float) -> int:
        return len(self._first_pass) + math.ceil(epochs * self._epoch_steps)

    def _shuffled(self, rows: Ints, seed: list[int]) -> list[Ints]:
        """The rows of each step in one pass over `rows`. A step's rows have similar lengths."""
        rng, steps = np.random.default_rng(seed), math.ceil(len(rows) / self._batch_pairs)
        pools = np.array_split(rng.permutation(rows), math.ceil(steps / _POOL_BATCHES))
        lengths = self._pairs.lengths[1]
        order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
        batches = np.array_split(order, steps)
        return [batches[number] for number in rng.permutation(steps)]

    def _steps(self, start: int) -> Iterator[Ints]:
        """The rows of each step after `start`, without end."""
        yield from self._first_pass[start:]
        first_epoch, done = divmod(max(0, start - len(self._first_pass)), self._epoch_steps)
        for epoch in count(first_epoch):
            yield from self._shuffled(self._rows, [self._seed, epoch])[done:]
            done = 0

    def _with_good_pairs(self, rows: Ints) -> Ints:
        good = self._good_of[rows]
        return np.append(rows, good[good >= 0])

    def _rank_batch(self, rows: Ints, rank: int, ranks: int) -> LabelledBatch:
        """A rank's share of the micro-batch that has these rows."""
        shares = [
            self._with_good_pairs(part[rank::ranks])
            for part in _split_by_length(rows, self._lengths)
        ]
        # ZeRO needs every rank to run the network equally often. One that has no pair of a part
        # computes the step's shortest pair, and does not count it.
        filler = rows[self._lengths[rows].argmin(0, keepdims=True)]
        filled = [share if len(share) else filler for share in shares]
        counted = np.repeat([len(share) > 0 for share in shares], list(map(len, filled)))
        parts = tuple(map(self._pairs.batch, filled))
        computed = np.concatenate(filled)

        head_targets = {}
        for name, targets in self._head_targets.items():
            taken = targets.take(computed)
            taken.values[np.repeat(~counted, taken.lengths)] = UNLABELLED
            head_targets[name] = torch.from_numpy(taken.values)
        position = dict(zip(computed[counted], np.flatnonzero(counted), strict=True))
        perturbed = [row for row in position if self._good_of[row] >= 0]
        contrasts = [(position[self._good_of[row]], position[row]) for row in perturbed]
        return LabelledBatch(
            weight=int(counted.sum()),
            tokens=sum(part.tokens for part in parts),
            cells=sum(part.cells for part in parts),
            parts=parts,
            score_targets=torch.from_numpy(self._score_targets[computed]),
            score_weights=torch.from_numpy(self._score_weights[computed] * counted),
            head_targets=head_targets,
            contrasts=torch.tensor(contrasts, dtype=torch.long).reshape(-1, 2),
        )

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[list[LabelledBatch]]:
        for rows in self._steps(start):
            parts = np.array_split(rows, min(self._micro_batches, len(rows)))
            yield [self._rank_batch(part, rank, ranks) for part in parts]

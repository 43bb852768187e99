"""The stream of fine-tuning batches. The ranks split each step's batch between them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.models.batches import Inputs
from mtqe.models.heads import UNLABELLED
from mtqe.models.model import Encoded
from mtqe.texts.ragged import Ints, Ragged
from mtqe.training.task import Microbatch

# Pairs are sorted by length within a pool of this many batches.
_POOL_BATCHES = 32
# Batches with longer pairs are split: attention's memory is quadratic in the padded length.
MOST_PADDED_TOKENS = 256


@dataclass(frozen=True)
class LabelledBatch(Microbatch):
    """A rank's whole share of a micro-batch, since the loss needs that batch's mean error."""

    parts: tuple[Inputs, ...]  # Each is padded by itself.
    counted: Tensor  # Indices of the parts' pairs that count in the loss.
    targets: Tensor  # [counted pairs, 2]: the score to learn, and its weight in the loss.
    head_targets: dict[str, Tensor]  # For all of the parts' pairs, or their tokens.
    contrasts: Tensor  # [contrasts, 2]: the indices of a good pair and of its damaged copy.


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

    The good pair of a contrast goes wherever its damaged copy does, and the two count as one pair.
    """

    def __init__(
        self,
        pairs: Encoded,
        targets: Tensor,
        head_targets: Mapping[str, Ragged],
        first: Ints,
        contrasts: Ints,
        recipe: FinetuneRecipe,
    ) -> None:
        self._pairs, self._targets, self._head_targets = pairs, targets, head_targets
        self._seed, self._batch_pairs = recipe.seed, recipe.train.batch_pairs
        self._micro_batches = recipe.train.micro_batches
        self._lengths = np.maximum(*pairs.lengths)
        self._rows = np.setdiff1d(np.arange(len(targets)), np.append(first, contrasts[:, 0]))
        self._good_of = np.full(len(targets), -1)
        self._good_of[contrasts[:, 1]] = contrasts[:, 0]
        self._epoch_steps = math.ceil(len(self._rows) / self._batch_pairs)
        self._first_pass = self._shuffled(first, [self._seed, 0, 1]) if len(first) else []
        if recipe.train.steps:  # The real rows get at least half of a fixed number of steps.
            del self._first_pass[recipe.train.steps // 2 :]

    def steps_in(self, epochs: float) -> int:
        return len(self._first_pass) + math.ceil(epochs * self._epoch_steps)

    def _shuffled(self, rows: Ints, seed: list[int]) -> list[Ints]:
        rng, steps = np.random.default_rng(seed), math.ceil(len(rows) / self._batch_pairs)
        pools = np.array_split(rng.permutation(rows), math.ceil(steps / _POOL_BATCHES))
        lengths = self._pairs.lengths[1]
        order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
        batches = np.array_split(order, steps)
        return [batches[number] for number in rng.permutation(steps)]

    def _steps(self, start: int) -> Iterator[Ints]:
        yield from self._first_pass[start:]
        first, skip = divmod(max(0, start - len(self._first_pass)), self._epoch_steps)
        for epoch in count(first):
            yield from self._shuffled(self._rows, [self._seed, epoch])[skip * (epoch == first) :]

    def _rank_batch(self, rows: Ints, rank: int, ranks: int) -> LabelledBatch:
        own = (part[rank::ranks] for part in _split_by_length(rows, self._lengths))
        local = [np.append(part, self._good_of[part][self._good_of[part] >= 0]) for part in own]
        # ZeRO needs every rank to run the network equally often. One that has no pair of a part
        # computes the step's shortest pair, and does not count it.
        filler = rows[self._lengths[rows].argmin(0, keepdims=True)]
        computed = [part if len(part) else filler for part in local]
        counted = np.repeat([len(part) > 0 for part in local], [len(part) for part in computed])
        parts, head_targets = tuple(map(self._pairs.batch, computed)), {}
        for name, targets in self._head_targets.items():
            taken = targets.take(np.concatenate(computed))
            taken.values[np.repeat(~counted, taken.lengths)] = UNLABELLED
            head_targets[name] = torch.from_numpy(taken.values)
        place = dict(zip(np.concatenate(local), np.flatnonzero(counted), strict=True))
        contrasts = [
            (place[good], place[row]) for row in place if (good := self._good_of[row]) >= 0
        ]
        return LabelledBatch(
            int(counted.sum()),
            sum(part.tokens for part in parts),
            sum(part.cells for part in parts),
            parts,
            torch.from_numpy(np.flatnonzero(counted)),
            self._targets[np.concatenate(local)],
            head_targets,
            torch.tensor(contrasts, dtype=torch.long).reshape(-1, 2),
        )

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[list[LabelledBatch]]:
        for rows in self._steps(start):
            parts = np.array_split(rows, min(self._micro_batches, len(rows)))
            yield [self._rank_batch(part, rank, ranks) for part in parts]

"""The stream of fine-tuning batches. The ranks split each step's batch between them."""

import math
from collections.abc import Iterator, Mapping
from itertools import count

import numpy as np
import torch

from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.rows import Rows
from mtqe.models.heads import UNLABELLED
from mtqe.models.paragraphs import Paragraphs, Parts
from mtqe.texts.ragged import Ints, Ragged
from mtqe.training.loss import LabelledBatch

# Pairs are sorted by length within a pool of this many batches.
_POOL_BATCHES = 32
# Batches with longer pairs are split: attention's memory is quadratic in the padded length.
MOST_PADDED_TOKENS = 256
# A pair that is read by sentence has no window to bound the memory of its micro-batch. This does.
_TOKENS_PER_PAIR = 512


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

    The better row of a contrast goes wherever the worse one does, and the two count as one pair.
    `parts` are the training rows as the model reads them. `head_targets` are by head, and by row.
    """

    def __init__(
        self, rows: Rows, parts: Parts, head_targets: Mapping[str, Ragged], recipe: FinetuneRecipe
    ) -> None:
        self._encoded, self._head_targets = parts.encoded, head_targets
        self._parts_of = Ragged(np.arange(len(parts)), parts.counts)
        self._shares = parts.shares.astype(np.float32)
        self._score_targets = rows.score_targets
        self._score_weights = rows.train.weights.astype(np.float32)
        self._seed, self._batch_pairs = recipe.seed, recipe.train.batch_pairs
        self._micro_batches = recipe.train.micro_batches
        # A row's longest part decides its padding, and so which rows it is computed with.
        self._lengths = parts.maxima(np.maximum(*parts.encoded.lengths))
        self._target_lengths = parts.maxima(parts.encoded.lengths[1])
        better, worse = rows.contrasts.T
        self._better_than = np.full(len(rows.train), -1)  # For a contrast's worse row, the other.
        self._better_than[worse] = better
        self._tokens = parts.sums(np.add(*parts.encoded.lengths))
        self._tokens[worse] += self._tokens[better]
        self._ranking_weights = np.zeros(len(rows.train), np.float32)
        self._ranking_weights[worse] = rows.contrast_weights
        self._rows = np.setdiff1d(np.arange(len(rows.train)), np.append(rows.first, better))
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
        lengths = self._target_lengths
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

    def _with_better_rows(self, rows: Ints) -> Ints:
        better = self._better_than[rows]
        return np.append(rows, better[better >= 0])

    def _paragraphs(self, rows: Ints) -> Paragraphs | None:
        """How the parts of these rows combine, or None if each row is a single part."""
        parts = self._parts_of.take(rows)
        if len(parts.values) == len(rows):
            return None
        owners = torch.from_numpy(np.repeat(np.arange(len(rows)), parts.lengths))
        return Paragraphs(owners, torch.from_numpy(self._shares[parts.values]), len(rows))

    def _rank_batch(self, rows: Ints, rank: int, ranks: int) -> LabelledBatch:
        """A rank's share of the micro-batch that has these rows."""
        shares = [
            self._with_better_rows(part[rank::ranks])
            for part in _split_by_length(rows, self._lengths)
        ]
        # ZeRO needs every rank to run the network equally often. One that has no pair of a part
        # computes the step's shortest pair, and does not count it.
        filler = rows[self._lengths[rows].argmin(0, keepdims=True)]
        filled = [share if len(share) else filler for share in shares]
        counted = np.repeat([len(share) > 0 for share in shares], list(map(len, filled)))
        parts = tuple(self._encoded.batch(self._parts_of.take(share).values) for share in filled)
        computed = np.concatenate(filled)

        head_targets = {}
        for name, targets in self._head_targets.items():
            taken = targets.take(computed)
            taken.values[np.repeat(~counted, taken.lengths)] = UNLABELLED
            head_targets[name] = torch.from_numpy(taken.values)
        position = dict(zip(computed[counted], np.flatnonzero(counted), strict=True))
        worse = [row for row in position if self._better_than[row] >= 0]
        contrasts = [(position[self._better_than[row]], position[row]) for row in worse]
        return LabelledBatch(
            weight=int(counted.sum()),
            tokens=sum(part.tokens for part in parts),
            cells=sum(part.cells for part in parts),
            parts=parts,
            score_targets=torch.from_numpy(self._score_targets[computed]),
            score_weights=torch.from_numpy(self._score_weights[computed] * counted),
            head_targets=head_targets,
            contrasts=torch.tensor(contrasts, dtype=torch.long).reshape(-1, 2),
            contrast_weights=torch.from_numpy(self._ranking_weights[worse]),
            paragraphs=self._paragraphs(computed),
        )

    def _micro_batches_of(self, rows: Ints) -> Iterator[Ints]:
        """The rows of each micro-batch in a step. One of very long pairs is split again."""
        for part in np.array_split(rows, min(self._micro_batches, len(rows))):
            numbers = (np.cumsum(self._tokens[part]) - 1) // (_TOKENS_PER_PAIR * len(part))
            yield from np.split(part, np.flatnonzero(np.diff(numbers)) + 1)

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[list[LabelledBatch]]:
        for rows in self._steps(start):
            yield [self._rank_batch(part, rank, ranks) for part in self._micro_batches_of(rows)]

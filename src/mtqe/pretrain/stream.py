"""The stream of pretraining batches.

Each epoch shuffles the blocks and deals them to a fixed number of lanes. A step takes one
micro-batch from each lane, and the lanes are shared out among the ranks. Where the ranks do not
divide the lanes, teams of ranks share them out, and a team splits each of its micro-batches. So a
step's batch does not depend on the number of ranks, and each rank reads only its team's blocks.
The manifest says how many batches each window of blocks yields, so a lane finds any step without
reading what came before.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mtqe.data.ragged import Ints, Ragged, by_length
from mtqe.errors import UserError
from mtqe.models.source.predictor import Pairs
from mtqe.pretrain.recipe import PretrainRecipe, PretrainSettings
from mtqe.shards import Block, Shards
from mtqe.training.task import Microbatch

# Pairs are sorted by length within a window of about this many micro-batches.
_WINDOW_BATCHES = 128
# With fewer blocks than this for each lane, whole blocks would be unequal shares.
_FEWEST_BLOCKS = 8


@dataclass(frozen=True)
class PretrainBatch(Microbatch):
    """A micro-batch of pairs and, for the masked objective, the indices of its masked tokens."""

    pairs: Pairs
    masked: Tensor | None


class CorpusSize(NamedTuple):
    """The size of a prepared corpus."""

    blocks: int
    fewest_pairs: int  # In the smallest block.
    pair_tokens: float  # The mean number of tokens in a pair.

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> Self:
        pairs = [block.pairs for block in blocks]
        return cls(len(blocks), min(pairs), sum(block.tokens for block in blocks) / sum(pairs))

    def parts(self, lanes: int) -> int:
        """How many lanes share each block: all of them in a small corpus, and otherwise one."""
        return lanes if self.blocks < _FEWEST_BLOCKS * lanes else 1

    def require_enough_pairs(self, settings: PretrainSettings, ranks: int) -> None:
        if self.fewest_pairs < self.parts(settings.lanes):
            raise UserError(
                f"A block of {self.fewest_pairs} pairs cannot fill {settings.lanes} lanes. "
                "Add text, or lower train.lanes."
            )
        if (pairs := max(settings.lanes, round(settings.batch_tokens / self.pair_tokens))) < ranks:
            raise UserError(
                f"A batch of about {pairs:,} pairs cannot fill {ranks} ranks. "
                "Use fewer, or raise train.batch_tokens."
            )


class _Batch(NamedTuple):
    """A lane's pairs for one step."""

    sources: Ragged
    targets: Ragged
    seed: list[int]


class _Window(NamedTuple):
    blocks: list[Block]
    batches: int


class LaneStream:
    """Streams batches from shards, in an order that does not depend on the number of ranks."""

    def __init__(self, shards: Shards, recipe: PretrainRecipe) -> None:
        self._shards, self._seed, self._model = shards, recipe.seed, recipe.model
        self._lanes = recipe.train.lanes
        self._budget = recipe.train.batch_tokens / self._lanes
        blocks = shards.train
        self._parts = CorpusSize.of(blocks).parts(self._lanes)
        block_tokens = sum(block.tokens for block in blocks) / len(blocks) / self._parts
        self._window_blocks = math.ceil(_WINDOW_BATCHES * self._budget / block_tokens)

    def _windows(self, lane: int, epoch: int) -> list[_Window]:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._shards.train))
        if self._parts == 1:
            # The round robin continues from the last epoch's, so that no lane falls behind.
            order = order[(lane - epoch * len(order)) % self._lanes :: self._lanes]
        windows = []
        for numbers in np.array_split(order, math.ceil(len(order) / self._window_blocks)):
            blocks = [self._shards.train[number] for number in numbers]
            tokens = sum(block.tokens for block in blocks) / self._parts
            pairs = sum(block.pairs for block in blocks) // self._parts
            windows.append(_Window(blocks, min(pairs, math.ceil(tokens / self._budget))))
        return windows

    def steps_in(self, epochs: float) -> int:
        """The steps that the slowest lane needs. The others start their next epoch meanwhile."""
        steps: list[float] = [0] * self._lanes
        for lane in range(self._lanes):
            for epoch in range(math.ceil(epochs)):
                batches = sum(window.batches for window in self._windows(lane, epoch))
                steps[lane] += min(1, epochs - epoch) * batches
        return math.ceil(max(steps))

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[list[PretrainBatch]]:
        teams = math.gcd(ranks, self._lanes)
        team_size, (member, team) = ranks // teams, divmod(rank, teams)
        lanes = [self._lane(lane, start) for lane in range(team, self._lanes, teams)]
        for step in zip(*lanes, strict=True):
            microbatches, dealt = [], 0
            for batch in step:
                # The round robin continues across lanes, so that ranks get equally many pairs.
                rows = np.arange((member - dealt) % team_size, len(batch.sources), team_size)
                microbatches.append(self._microbatch(batch, rows))
                dealt += len(batch.sources)
            yield microbatches

    def _lane(self, lane: int, skip: int) -> Iterator[_Batch]:
        for epoch in count():
            for number, window in enumerate(self._windows(lane, epoch)):
                if skip < window.batches:
                    yield from self._window(window, lane, [self._seed, epoch, lane, number], skip)
                skip = max(0, skip - window.batches)

    def _window(self, window: _Window, lane: int, seed: list[int], skip: int) -> Iterator[_Batch]:
        sources, targets, _ = self._shards.read(window.blocks)
        rng = np.random.default_rng(seed)
        lane_rows = rng.permutation(np.arange(lane % self._parts, len(sources), self._parts))
        groups = by_length(sources.lengths[lane_rows], targets.lengths[lane_rows], window.batches)
        for number in rng.permutation(window.batches)[skip:]:
            rows = lane_rows[groups[number]]
            yield _Batch(sources.take(rows), targets.take(rows), [*seed, number])

    def _microbatch(self, batch: _Batch, rows: Ints) -> PretrainBatch:
        """Every rank must run each pass, so one with nothing to predict gets a weight of 0."""
        taken = rows if len(rows) else np.array([0])
        pairs = Pairs.of(batch.sources.take(taken), batch.targets.take(taken))
        masked = None
        weight = self._model.predictions_per_token * int(batch.targets.lengths[rows].sum())
        if self._model.objective == "masked":
            # The mask is drawn for the whole lane batch, and then located within `rows`.
            tokens = len(batch.targets.values)
            to_mask = math.ceil(tokens / self._model.mask_every)
            chosen = np.random.default_rng(batch.seed).choice(tokens, to_mask, replace=False)
            row_tokens = batch.targets.index(rows)
            indices = np.searchsorted(row_tokens, chosen[np.isin(chosen, row_tokens)])
            weight = len(indices)
            masked = torch.from_numpy(indices if weight else np.array([0]))
        return PretrainBatch(weight, pairs.tokens if len(rows) else 0, pairs.cells, pairs, masked)

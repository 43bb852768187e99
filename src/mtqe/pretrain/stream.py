"""The order in which pretraining meets its pairs.

Each epoch shuffles the blocks and deals them to a fixed number of lanes. A step takes one
micro-batch from each lane, and the lanes are shared out among the ranks. So a step's batch does not
depend on the number of ranks, and each rank reads only its own blocks. The manifest says how many
batches each stretch of blocks gives, so a lane finds any step without reading what came before.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtqe.data.batches import Pairs
from mtqe.data.ragged import Ragged, by_length
from mtqe.errors import UserError
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.shards import Block, Shards
from mtqe.training.task import Microbatch

# Pairs are sorted by length within a window of about this many micro-batches.
WINDOW_BATCHES = 128
# With fewer blocks than this for each lane, whole blocks would be unequal shares.
FEWEST_BLOCKS = 8


@dataclass(frozen=True)
class Translations(Microbatch):
    pairs: Pairs
    masked: Tensor | None


class _Window(NamedTuple):
    blocks: list[Block]
    batches: int


class LaneStream:
    def __init__(self, shards: Shards, recipe: PretrainRecipe) -> None:
        self._shards, self._seed, self._model = shards, recipe.seed, recipe.model
        self._lanes = recipe.train.lanes
        self._budget = recipe.train.batch_tokens / self._lanes
        blocks = shards.train
        # Lanes deal a small corpus out pair by pair instead: each takes its part of every block.
        self._parts = self._lanes if len(blocks) < FEWEST_BLOCKS * self._lanes else 1
        if (fewest := min(block.pairs for block in blocks)) < self._parts:
            raise UserError(
                f"A block of {fewest} pairs cannot fill {self._lanes} lanes. "
                "Add text, or lower train.lanes."
            )
        block_tokens = sum(block.tokens for block in blocks) / len(blocks) / self._parts
        self._window_blocks = math.ceil(WINDOW_BATCHES * self._budget / block_tokens)

    def _windows(self, lane: int, epoch: int) -> list[_Window]:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._shards.train))
        if self._parts == 1:
            # The deal goes on where the last epoch's ended, so that no lane falls behind.
            order = order[(lane - epoch * len(order)) % self._lanes :: self._lanes]
        windows = []
        for numbers in np.array_split(order, math.ceil(len(order) / self._window_blocks)):
            blocks = [self._shards.train[number] for number in numbers]
            tokens = sum(block.tokens for block in blocks) / self._parts
            pairs = sum(block.pairs for block in blocks) // self._parts
            windows.append(_Window(blocks, min(pairs, math.ceil(tokens / self._budget))))
        return windows

    def steps_in(self, epochs: float) -> int:
        """Until the last lane is through. The others start on the next epoch meanwhile."""

        def steps(lane: int) -> float:
            return sum(
                min(1, epochs - epoch)
                * sum(window.batches for window in self._windows(lane, epoch))
                for epoch in range(math.ceil(epochs))
            )

        return math.ceil(max(map(steps, range(self._lanes))))

    def batches(self, rank: int, ranks: int, start: int) -> Iterator[tuple[Translations, ...]]:
        lanes = [self._lane(lane, start) for lane in range(rank, self._lanes, ranks)]
        return zip(*lanes, strict=True)

    def _lane(self, lane: int, skip: int) -> Iterator[Translations]:
        for epoch in count():
            for number, window in enumerate(self._windows(lane, epoch)):
                if skip < window.batches:
                    yield from self._window(window, lane, [self._seed, epoch, lane, number], skip)
                skip = max(0, skip - window.batches)

    def _window(
        self, window: _Window, lane: int, seed: list[int], skip: int
    ) -> Iterator[Translations]:
        sources, targets = self._shards.read(window.blocks)
        rng = np.random.default_rng(seed)
        mine = rng.permutation(np.arange(lane % self._parts, len(sources), self._parts))
        groups = by_length(sources.lengths[mine], targets.lengths[mine], window.batches)
        for number in rng.permutation(window.batches)[skip:]:
            rows = mine[groups[number]]
            yield self._microbatch(sources.take(rows), targets.take(rows), [*seed, number])

    def _microbatch(self, sources: Ragged, targets: Ragged, seed: list[int]) -> Translations:
        pairs = Pairs.of(sources, targets)
        masked, weight = None, self._model.guesses * len(pairs.target)
        if self._model.objective == "masked":
            weight = math.ceil(len(pairs.target) / self._model.mask_every)
            rng = np.random.default_rng(seed)
            masked = torch.from_numpy(rng.choice(len(pairs.target), weight, replace=False))
        return Translations(weight, pairs.tokens, pairs.cells, pairs, masked)

"""Labelled pairs, tokenised, and with their quality vectors where the predictor is frozen."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtqe.data.batches import Layout, Pairs, sorted_batches
from mtqe.data.labels import Labelled
from mtqe.data.ragged import Ints
from mtqe.data.tokenizer import Tokenizer
from mtqe.models.predictor import Predictor
from mtqe.training.task import Microbatch


@dataclass(frozen=True)
class Graded(Microbatch):
    inputs: Pairs | Tensor  # For the predictor, or what it has already made of them.
    layout: Layout
    labels: Tensor


class Examples:
    def __init__(
        self, rows: Labelled, standardized: NDArray[np.float64], tokenizer: Tokenizer
    ) -> None:
        self.sources = tokenizer.encode(rows.sources)
        self.targets = tokenizer.encode(rows.translations)
        self._labels = torch.from_numpy(standardized).float()
        self._quality: Tensor | None = None

    def __len__(self) -> int:
        return len(self.targets)

    @torch.no_grad()
    def describe_once(self, predictor: Predictor, device: torch.device, dtype: torch.dtype) -> None:
        self._quality = torch.empty(len(self.targets.values), predictor.quality_width, dtype=dtype)
        predictor.to(device)
        for rows, pairs in sorted_batches(self.sources, self.targets):
            quality = predictor(pairs.to(device)).to("cpu", dtype)
            self._quality[torch.from_numpy(self.targets.index(rows))] = quality

    def batch(self, rows: Ints) -> Graded:
        labels = self._labels[torch.from_numpy(rows)]
        if self._quality is None:
            pairs = Pairs.of(self.sources.take(rows), self.targets.take(rows))
            return Graded(len(rows), pairs.tokens, pairs.cells, pairs, pairs.target_layout, labels)
        quality = self._quality.index_select(0, torch.from_numpy(self.targets.index(rows)))
        layout = Layout.of(self.targets.lengths[rows])
        return Graded(len(rows), len(quality), layout.real.numel(), quality, layout, labels)

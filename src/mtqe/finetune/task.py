"""Training an estimator of any kind, as a task for the loop."""

import math
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.console import say
from mtqe.finetune.rows import Rows
from mtqe.finetune.stream import Graded
from mtqe.metrics import agreement
from mtqe.models.model import Encoded, Model, predict
from mtqe.training.task import Weights, load_trained

# Scores that vary by less than this share of the labels' deviation are as good as one constant.
LEAST_SPREAD = 0.001


class SquaredError(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Graded) -> Tensor:
        return (self.network(batch.inputs) - batch.targets).square().sum()


class EstimatorTask:
    def __init__(
        self,
        model: Model,
        lr_scales: Mapping[Tensor, float],
        rows: Rows,
        dev: Encoded,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.model, self.lr_scales = SquaredError(model.network), lr_scales
        self._label, self._gold, self._dev = rows.label, rows.dev, dev
        self._device, self._dtype = device, dtype
        # The copy shares the memory of the frozen weights, which are most of an XLM-R.
        frozen = (weight for weight in self.model.parameters() if not weight.requires_grad)
        self._copy = deepcopy(model, {id(w): nn.Parameter(w.data, False) for w in frozen})

    def _with(self, weights: Weights, device: torch.device) -> nn.Module:
        network = self._copy.network
        load_trained(SquaredError(network), weights)
        return network.to(device).eval()

    def _figures(self, scores: np.ndarray) -> dict[str, float]:
        """Means over the language pairs: pooled, telling the pairs apart would count as skill."""
        groups = self._gold.by_group()
        each = [agreement(scores[rows], self._gold.labels[rows]) for rows in groups.values()]
        figures = {f"dev_{key}": float(np.mean([one[key] for one in each])) for key in each[0]}
        if len(groups) > 1:
            figures |= {f"dev_pearson/{n}": f["pearson"] for n, f in zip(groups, each, strict=True)}
        return figures

    def evaluate(self, weights: Weights) -> dict[str, float]:
        network = self._with(weights, self._device)
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            scores = self._label.to_score(predict(network, self._dev, self._device))
        return self._figures(scores) | {"dev_spread": float(scores.std() / self._gold.labels.std())}

    def merit(self, figures: Mapping[str, float]) -> float:
        return figures["dev_pearson"] if figures["dev_spread"] > LEAST_SPREAD else math.nan

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        self._with(weights, torch.device("cpu"))
        self._copy.save(folder, provenance)
        lengths = np.array([len(text) for text in self._gold.translations])
        ours, theirs = provenance["figures"]["dev_pearson"], self._figures(lengths)["dev_pearson"]
        if ours <= max(0, abs(theirs)):
            say(
                f"Warning: dev Pearson {ours:.3f} is no better than the translations' length "
                f"alone gives ({abs(theirs):.3f}). The model has learnt little of quality."
            )

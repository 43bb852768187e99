"""Training an estimator, as a task for the loop."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.data.batches import INFERENCE_TOKENS
from mtqe.data.labels import Label, Labelled
from mtqe.data.ragged import by_token_budget
from mtqe.finetune.examples import Examples, Graded
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.metrics import agreement
from mtqe.models.estimator import Estimator
from mtqe.models.folder import SourceModel
from mtqe.models.predictor import Predictor
from mtqe.training.task import Weights


class SquaredError(nn.Module):
    """A frozen predictor is no part of it: the batches bring its output."""

    def __init__(self, estimator: Estimator, predictor: Predictor | None) -> None:
        super().__init__()
        self.estimator, self.predictor = estimator, predictor

    def predict(self, batch: Graded) -> Tensor:
        quality = self.predictor(batch.inputs) if self.predictor else batch.inputs
        return self.estimator(quality, batch.layout)

    def forward(self, batch: Graded) -> Tensor:
        return (self.predict(batch) - batch.labels).square().sum()


class EstimatorTask:
    def __init__(
        self,
        recipe: FinetuneRecipe,
        start: SourceModel,
        label: Label,
        dev: Labelled,
        device: torch.device,
    ) -> None:
        self._start, self._label, self._device, self._gold = start, label, device, dev.labels
        self._dev = Examples(dev, label.standardize(dev.labels), start.tokenizer)
        estimator = start.estimator or Estimator(recipe.model, start.predictor)
        self.lr_scales: Mapping[Tensor, float] = {}
        if recipe.predictor.frozen:
            self._dev.describe_once(start.predictor, device, torch.float32)
            self.model = SquaredError(estimator, None)
        else:
            self.model = SquaredError(estimator, start.predictor)
            self.lr_scales = dict.fromkeys(start.predictor.parameters(), recipe.predictor.lr_scale)
        self._copy = deepcopy(self.model).eval()

    @torch.no_grad()
    def evaluate(self, weights: Weights) -> dict[str, float]:
        self._copy.to(self._device).load_state_dict(weights)
        dev, outputs = self._dev, np.empty(len(self._dev))
        for rows in by_token_budget(dev.sources.lengths, dev.targets.lengths, INFERENCE_TOKENS):
            outputs[rows] = self._copy.predict(dev.batch(rows).to(self._device)).cpu().numpy()
        figures = agreement(self._label.restore(outputs), self._gold)
        return {f"dev_{name}": value for name, value in figures.items()}

    def merit(self, figures: Mapping[str, float]) -> float:
        return figures["dev_pearson"]

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        self._copy.cpu().load_state_dict(weights)
        predictor = self._copy.predictor or self._start.predictor.cpu()
        model = replace(
            self._start, predictor=predictor, estimator=self._copy.estimator, label=self._label
        )
        model.save(folder, provenance)

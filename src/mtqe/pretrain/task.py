"""Pretraining, as a task for the loop."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mtqe.data.batches import sorted_batches
from mtqe.files import fingerprint
from mtqe.models.predictor import MISMATCH_FEATURES, Predictor
from mtqe.models.source_model import SourceModel
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.shards import Shards
from mtqe.pretrain.stream import Translations
from mtqe.training.task import Weights


class TokenLoss(nn.Module):
    def __init__(self, predictor: Predictor, smoothing: float) -> None:
        super().__init__()
        self.predictor, self.smoothing = predictor, smoothing

    def forward(self, batch: Translations) -> Tensor:
        loss = self.predictor(batch.pairs, smoothing=self.smoothing, masked=batch.masked)
        return loss if batch.weight else loss * 0


class PretrainTask:
    def __init__(self, recipe: PretrainRecipe, shards: Shards, device: torch.device) -> None:
        self._shards, self._device = shards, device
        self._tokenizer = shards.tokenizer()
        predictor = Predictor(recipe.model, len(self._tokenizer))
        self.model = TokenLoss(predictor, recipe.train.label_smoothing)
        self.lr_scales: Mapping[Tensor, float] = {}
        self._copy = deepcopy(self.model).eval()
        if recipe.train.compiles_on(device):
            predictor.compile_parts()

    @torch.no_grad()
    def evaluate(self, weights: Weights) -> dict[str, float]:
        """Loss without smoothing, and accuracy, over every guess at every dev token."""
        self._copy.load_state_dict(weights)
        predictor = self._copy.predictor.to(self._device)
        width = predictor.settings.guesses * MISMATCH_FEATURES
        features = [
            predictor(pairs.to(self._device))[:, -width:].reshape(-1, MISMATCH_FEATURES).clone()
            for _, pairs in sorted_batches(*self._shards.read(self._shards.dev))
        ]
        log_probability, _, _, is_best = torch.cat(features).mean(0).tolist()
        return {"dev_loss": -log_probability, "dev_accuracy": is_best}

    def collapsed(self, weights: Weights) -> bool:
        return False  # A predictor's failure shows in its loss.

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        self._copy.cpu().load_state_dict(weights)
        model = SourceModel(self._tokenizer, self._shards.normalization, self._copy.predictor)
        # Two dev losses can be compared only where the same tokens were guessed in the same way.
        settings = self._copy.predictor.settings
        dev = fingerprint([[block.crc32 for block in self._shards.dev], settings.objective])
        model.save(folder, {**provenance, "dev_fingerprint": dev})

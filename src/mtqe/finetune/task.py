"""Training an estimator of any kind, as a task for the loop."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.console import say
from mtqe.finetune import words
from mtqe.finetune.rows import Rows
from mtqe.finetune.stream import Graded
from mtqe.metrics import grouped_agreement
from mtqe.models.model import Encoded, Model, predict, predict_words
from mtqe.models.word_head import WordHead
from mtqe.training.ranks import mean_over_ranks
from mtqe.training.task import Weights, load_trained

# Scores that vary by less than this share of the labels' deviation are as good as one constant.
LEAST_SPREAD = 0.001
PROBE_ROWS = 32


class Loss(nn.Module):
    """The scores' squared error, and the tokens' cross-entropy times `word_weight`.

    `centering` is the share of a step's mean error that is forgiven. An encoder shifts all its
    outputs far more readily than it tells them apart, so that the chance mean of a small batch
    would otherwise make up most of the gradient.
    """

    def __init__(self, network: nn.Module, centering: float = 0, word_weight: float = 0) -> None:
        super().__init__()
        self.network, self._centering, self._word_weight = network, centering, word_weight

    def forward(self, batch: Graded) -> Tensor:
        if batch.marks is None:
            return self._squared_error(torch.cat([*map(self.network, batch.parts)]), batch)
        found = (self.network(part, words=True) for part in batch.parts)
        outputs, logits = map(torch.cat, zip(*found, strict=True))
        of_words = self._word_weight * words.summed_loss(logits, batch.marks)
        return self._squared_error(outputs, batch) + of_words

    def _squared_error(self, outputs: Tensor, batch: Graded) -> Tensor:
        errors = outputs.index_select(0, batch.counted) - batch.targets
        if self._centering:
            errors = errors - self._centering * mean_over_ranks(errors.detach())
        return errors.square().sum()


class EstimatorTask:
    def __init__(
        self,
        model: Model,
        loss: Loss,
        lr_scales: Mapping[Tensor, float],
        rows: Rows,
        dev: Encoded,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.model, self.lr_scales = loss, lr_scales
        self._label, self._gold, self._dev = rows.label, rows.dev, dev
        self._groups, self._device, self._dtype = rows.dev_groups, device, dtype
        self._judge = words.Judge(rows.dev, dev) if rows.words and rows.dev.has_spans else None
        self._seen = rows.seen
        self._fingerprints = {
            "seen": sorted(rows.seen.whole_sets),
            "dev_fingerprint": rows.dev.fingerprint,
        }
        # On a CPU the copy shares the frozen weights, which are most of an XLM-R.
        frozen = (weight for weight in self.model.parameters() if not weight.requires_grad)
        self._copy = deepcopy(model, {id(w): nn.Parameter(w.data, False) for w in frozen})

    def _with(self, weights: Weights, device: torch.device) -> nn.Module:
        network = self._copy.network
        load_trained(Loss(network), weights)
        return network.to(device).eval()

    def _figures(self, scores: np.ndarray) -> dict[str, float]:
        return grouped_agreement(scores, self._gold.labels, self._groups)

    def evaluate(self, weights: Weights) -> dict[str, float]:
        network = self._with(weights, self._device)
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            if not self._judge:
                outputs = predict(network, self._dev, self._device)
                return self._figures(self._label.to_score(outputs))
            outputs, logits = predict_words(network, self._dev, self._device)
        return self._figures(self._label.to_score(outputs)) | self._judge.figures(logits)

    @torch.no_grad()
    def collapsed(self, weights: Weights) -> bool:
        """From a few dev rows, in fp32, where rounding cannot pass for variety."""
        rows = np.arange(0, len(self._gold), max(1, len(self._gold) // PROBE_ROWS))
        outputs = self._with(weights, self._device)(self._dev.batch(rows).to(self._device))
        return float(outputs.std()) < LEAST_SPREAD * self._label.to_output(self._gold.labels).std()

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        figures = provenance["figures"]
        for module in self._with(weights, torch.device("cpu")).modules():
            if isinstance(module, WordHead) and self._judge:
                # So that a stored model calls bad what is above 0.
                module.bias.data -= torch.tensor([figures[name] for name in words.CUTS])
        self._copy.save(folder, {**provenance, **self._fingerprints}, self._seen.files)
        lengths = np.array([len(text) for text in self._gold.translations])
        ours, theirs = figures["dev_pearson"], self._figures(lengths)["dev_pearson"]
        if ours <= abs(theirs):
            say(
                f"Warning: dev Pearson {ours:.3f} is no better than the translations' length "
                f"alone gives ({abs(theirs):.3f}). The model has learnt little of quality."
            )

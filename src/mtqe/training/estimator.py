"""Evaluating and saving a model that scores, whichever stage trains it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.console import say
from mtqe.labels.labelled import LabelledPairs
from mtqe.metric_names import Metric, require_metric
from mtqe.metrics import (
    LEAST_SPREAD,
    Groups,
    Predictions,
    all_metrics,
    dev_metrics,
    mean_metrics,
)
from mtqe.models.heads import Outputs, WithHeads, WordHead
from mtqe.models.model import TrainableModel, predict
from mtqe.models.paragraphs import Parts
from mtqe.models.seen import SeenSources
from mtqe.texts.ragged import Ints
from mtqe.training.distributed import Ranks
from mtqe.training.loss import Loss
from mtqe.training.pieces import trainable_weights
from mtqe.training.task import Weights
from mtqe.training.word_thresholds import CUT_KEYS, Thresholds, WordEvaluator

_PROBE_ROWS = 32
_BY_MCC = Thresholds()


class DevSet(NamedTuple):
    """The rows that a model is evaluated on, and the metric that chooses its checkpoint."""

    rows: LabelledPairs
    parts: Parts
    groups: Groups  # The metrics are means over these.
    metric: Metric


def require_dev_metric(
    rows: LabelledPairs, groups: Groups, metric: Metric, head_names: Collection[str]
) -> None:
    """Refuse a metric that these dev rows, or a model with these heads, can never give."""
    risks = rows.major_errors if "risk" in head_names else None
    has_spans = "words" in head_names and rows.has_spans
    span_counts = np.ones((len(rows), 4)) if has_spans else np.zeros((len(rows), 4))
    perfect, gold = Predictions(rows.labels, risks, span_counts), rows.gold
    measured = [all_metrics(perfect.take(group), gold.take(group)) for group in groups.values()]
    require_metric(metric, mean_metrics(measured), "train.metric")


class EstimatorTask:
    """Trains, evaluates and saves a model that scores.

    `seen` gives the sources that the trained model has seen, and is called only to save it.
    `initial_heads` are those that had been trained before this run.
    """

    def __init__(
        self,
        model: TrainableModel,
        loss: Loss,
        lr_scales: Mapping[Tensor, float],
        dev: DevSet,
        seen: Callable[[], SeenSources],
        device: torch.device,
        dtype: torch.dtype,
        thresholds: Thresholds = _BY_MCC,
        initial_heads: Collection[str] = (),
    ) -> None:
        assert model.label
        self._initial_heads = initial_heads
        self.model, self.lr_scales, self._label = loss, lr_scales, model.label
        self._gold, self._parts, self._groups, self._metric = dev
        self._dev = dev.parts.encoded
        self._seen, self._device, self._dtype = seen, device, dtype
        self._words = None
        if "words" in model.heads and dev.rows.has_spans:
            self._words = WordEvaluator(dev.rows, dev.parts, thresholds)
        # Evaluating and saving use a copy, since ZeRO may shard the model. It takes no memory: on a
        # CPU it shares the frozen weights, and it is lent the trained ones whenever it is used.
        shared = {
            id(w): nn.Parameter(w.new_empty(0) if w.requires_grad else w.data, w.requires_grad)
            for w in self.model.parameters()
        }
        self._eval_copy = deepcopy(model, shared)

    @contextmanager
    def _copy_with(self, weights: Weights, device: torch.device) -> Iterator[nn.Module]:
        """Yield the evaluation copy with these weights. It is on `device` only meanwhile."""
        network = self._eval_copy.network
        trained = trainable_weights(network)
        frozen = {
            weight: weight.data for weight in network.parameters() if not weight.requires_grad
        }
        for name, weight in trained.items():
            weight.data = weights[f"network.{name}"]
        yield network.to(device).eval()
        for weight in network.parameters():
            weight.data = frozen[weight] if weight in frozen else torch.empty(0)

    def evaluate(self, weights: Weights, ranks: Ranks) -> dict[str, float]:
        def on_ranks(run: Callable[[Ints], Outputs], batches: list[Ints]) -> list[Outputs]:
            return ranks.map(lambda rows: {k: v.cpu() for k, v in run(rows).items()}, batches)

        with (
            self._copy_with(weights, self._device) as network,
            torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32),
        ):
            outputs = predict(network, self._dev, self._device, mapper=on_ranks)
        of_words = self._words.metrics(outputs["words"]) if self._words else {}
        thresholds = [of_words.get(cut, 0) for cut in CUT_KEYS]
        of_parts = self._label.to_score(outputs["score"])
        scores = self._parts.scores(of_parts, outputs.get("risk"), self._label)
        predicted = self._parts.predictions(scores, outputs, self._gold, thresholds)
        return self._score_metrics(predicted) | of_words

    def _score_metrics(self, predicted: Predictions) -> dict[str, float]:
        return dev_metrics(predicted, self._gold.gold, self._groups, self._metric)

    @torch.no_grad()
    def collapsed(self, weights: Weights) -> bool:
        """Whether a few dev rows all score alike. It uses fp32, where rounding adds no spread."""
        rows = np.arange(0, len(self._gold), max(1, len(self._gold) // _PROBE_ROWS))
        with self._copy_with(weights, self._device) as network:
            spread = float(network(self._dev.batch(rows).to(self._device))["score"].std())
        return spread < LEAST_SPREAD * self._label.to_output(self._gold.labels).std()

    def _drop_untrained_heads(self, network: nn.Module) -> None:
        (scorer,) = (module for module in network.modules() if isinstance(module, WithHeads))
        if untrained := [name for name in scorer.heads if name not in self._initial_heads]:
            say(f"Heads that the starting model lacks are left out: {', '.join(untrained)}")
            scorer.set_heads(scorer.heads.keys() - untrained)

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        metrics, seen = provenance["figures"], self._seen()
        inputs = {"seen": sorted(seen.whole_sets), "dev_fingerprint": self._gold.fingerprint}
        with self._copy_with(weights, torch.device("cpu")) as network:
            for module in network.modules():
                if isinstance(module, WordHead) and self._words:
                    # Fold the thresholds into the bias, so that a logit above 0 means bad.
                    cuts = torch.tensor([metrics[cut] for cut in CUT_KEYS])
                    module.bias.data = module.bias - cuts
            if provenance["step"] == 0:
                self._drop_untrained_heads(network)
            self._eval_copy.save(folder, {**provenance, **inputs}, seen.files)
        self._warn_if_no_better_than_length(metrics["dev_pearson"])

    def _warn_if_no_better_than_length(self, pearson: float) -> None:
        lengths = Predictions(np.array([len(text) for text in self._gold.translations], float))
        baseline = dev_metrics(lengths, self._gold.gold, self._groups)["dev_pearson"]
        if pearson <= abs(baseline):
            say(
                f"Warning: dev Pearson {pearson:.3f} is no better than the translations' length "
                f"alone gives ({abs(baseline):.3f}). The model has learnt little of quality."
            )

"""Fine-tuning as a task for the loop, and how a recipe becomes that task and its stream."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mtqe.console import say
from mtqe.data import spans
from mtqe.data.labels import LabelledPairs
from mtqe.data.ragged import Ragged
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.finetune import initial
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.rows import Rows
from mtqe.finetune.stream import LabelledBatch, ShuffledStream
from mtqe.metrics import LEAST_SPREAD, best_threshold, dev_metrics
from mtqe.models import heads
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.tokenizer import EncodedTexts
from mtqe.models.heads import GAP, HEADS, UNLABELLED, WORD, WordHead, concatenated
from mtqe.models.model import Encoded, TrainableModel, predict
from mtqe.models.source.model import EncodedPairs, SourceModel
from mtqe.opening import pinned
from mtqe.training.distributed import compute_dtype, mean_over_ranks
from mtqe.training.run_folder import RunFolder
from mtqe.training.task import Weights, load_trainable_weights

_THRESHOLDS = "word_cut", "gap_cut"


def _word_targets(rows: LabelledPairs, encoded: Encoded) -> Ragged:
    """The word and gap targets of each translation token. Rows without spans are unlabelled."""
    lengths = encoded.lengths[1]
    targets = [
        np.full((lengths[row], 2), UNLABELLED, np.int8)
        if gold_spans is None
        else heads.token_targets(rows.translations[row], encoded.offsets(row), gold_spans)
        for row, gold_spans in enumerate(rows.spans)
    ]
    return Ragged(np.concatenate(targets), lengths)


def _tokens_per_row(marks: Ragged) -> float:
    """The mean number of tokens with a word label, in the rows that have any."""
    labelled = np.add.reduceat(
        marks.values[:, WORD] != UNLABELLED, np.cumsum(marks.lengths) - marks.lengths, dtype=int
    )
    return max(1.0, labelled.sum() / max(1, np.count_nonzero(labelled)))


class _WordEvaluator:
    """Finds the logit thresholds with the best word and gap MCC on dev."""

    def __init__(self, dev: LabelledPairs, encoded: Encoded) -> None:
        self._rows = [
            (row, dev.translations[row], encoded.offsets(row), gold_spans)
            for row, gold_spans in enumerate(dev.spans)
            if gold_spans is not None
        ]

    def metrics(self, logits: Sequence[NDArray[np.floating]]) -> dict[str, float]:
        predicted: tuple[list[float], ...] = [], []
        gold: tuple[list[bool], ...] = [], []
        for row, text, offsets, gold_spans in self._rows:
            words, values = heads.word_logits(text, offsets, logits[row])
            marks = spans.to_marks(words, gold_spans)
            for kind, first in ((WORD, 1), (GAP, 0)):
                predicted[kind].extend(values[first::2])
                gold[kind].extend(marks[first::2])
        (word_cut, word_mcc), (gap_cut, gap_mcc) = map(best_threshold, predicted, gold)
        cuts = dict(zip(_THRESHOLDS, (word_cut, gap_cut), strict=True))
        return {"dev_word_mcc": word_mcc, "dev_gap_mcc": gap_mcc} | cuts


_PROBE_ROWS = 32


class Loss(nn.Module):
    """The scores' squared error, plus each head's loss times its weight.

    `centering` is the share of a step's mean error to subtract. An encoder shifts all its
    outputs far more readily than it tells them apart, so that the chance mean of a small batch
    would otherwise make up most of the gradient.
    """

    def __init__(
        self,
        network: nn.Module,
        centering: float = 0,
        head_weights: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.network, self._centering, self._head_weights = network, centering, head_weights or {}

    def forward(self, batch: LabelledBatch) -> Tensor:
        outputs = concatenated(map(self.network, batch.parts))
        head_losses = [
            weight * HEADS[name].loss(outputs[name], batch.head_targets[name])
            for name, weight in self._head_weights.items()
        ]
        targets, weights = batch.targets.unbind(1)
        errors = outputs["score"].index_select(0, batch.counted) - targets
        if self._centering:
            errors = errors - self._centering * mean_over_ranks(errors.detach(), weights)
        return sum(head_losses, (weights * errors.square()).sum())


class EstimatorTask:
    """Trains, evaluates and saves an estimator."""

    def __init__(
        self,
        model: TrainableModel,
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
        has_tags = "words" in rows.heads and rows.dev.has_spans
        self._words = _WordEvaluator(rows.dev, dev) if has_tags else None
        self._seen = rows.seen
        # On a CPU the copy shares the frozen weights, which are most of an XLM-R.
        frozen = (weight for weight in self.model.parameters() if not weight.requires_grad)
        self._eval_copy = deepcopy(model, {id(w): nn.Parameter(w.data, False) for w in frozen})

    def _load_copy(self, weights: Weights, device: torch.device) -> nn.Module:
        network = self._eval_copy.network
        load_trainable_weights(Loss(network), weights)
        return network.to(device).eval()

    def evaluate(self, weights: Weights) -> dict[str, float]:
        network = self._load_copy(weights, self._device)
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            outputs = predict(network, self._dev, self._device)
        word_metrics = self._words.metrics(outputs["words"]) if self._words else {}
        scores = self._label.to_score(outputs["score"])
        return dev_metrics(scores, self._gold.labels, self._groups) | word_metrics

    @torch.no_grad()
    def collapsed(self, weights: Weights) -> bool:
        """Whether a few dev rows all score alike. It uses fp32, where rounding adds no spread."""
        rows = np.arange(0, len(self._gold), max(1, len(self._gold) // _PROBE_ROWS))
        outputs = self._load_copy(weights, self._device)(self._dev.batch(rows).to(self._device))
        spread = float(outputs["score"].std())
        return spread < LEAST_SPREAD * self._label.to_output(self._gold.labels).std()

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        metrics = provenance["figures"]
        for module in self._load_copy(weights, torch.device("cpu")).modules():
            if isinstance(module, WordHead) and self._words:
                # Fold the thresholds into the bias, so that a logit above 0 means bad.
                module.bias.data -= torch.tensor([metrics[name] for name in _THRESHOLDS])
        inputs = {"seen": sorted(self._seen.whole_sets), "dev_fingerprint": self._gold.fingerprint}
        self._eval_copy.save(folder, {**provenance, **inputs}, self._seen.files)
        lengths = np.array([len(text) for text in self._gold.translations])
        pearson = metrics["dev_pearson"]
        baseline = dev_metrics(lengths, self._gold.labels, self._groups)["dev_pearson"]
        if pearson <= abs(baseline):
            say(
                f"Warning: dev Pearson {pearson:.3f} is no better than the translations' length "
                f"alone gives ({abs(baseline):.3f}). The model has learnt little of quality."
            )


Recipe = FinetuneRecipe


def check(recipe: Recipe, ranks: int, resumed: RunFolder | None = None) -> tuple[Recipe, str]:
    """Validate all inputs. Returns the recipe, and a fingerprint of the rows and initial model."""
    recipe = recipe.model_copy(update={"init": pinned(recipe.init)})
    labelled_rows.train_and_dev(recipe.data, recipe.label.column)  # Fails before any download.
    rows = labelled_rows.read(recipe, initial.seen(recipe))
    if recipe.train.batch_pairs < ranks:
        raise UserError(
            f"A batch of {recipe.train.batch_pairs} pairs cannot fill {ranks} ranks. "
            "Raise train.batch_pairs."
        )
    model, _ = initial.load_model(recipe, rows.label, rows.heads)
    for note in rows.notes:
        say(note)
    parts = rows.train, rows.dev
    cut = sum(sum(model.encode(part.sources, part.translations).too_long) for part in parts)
    if cut and isinstance(model, EncoderModel):
        say(f"Warning: {cut:,} pairs are longer than the encoder's window, and are cut to fit it.")
    files = [sha256(path) for path in sorted(initial.locate(recipe).iterdir()) if path.is_file()]
    content = [
        (part.sources, part.translations, part.labels.tolist(), part.spans) for part in parts
    ]
    return recipe, fingerprint([files, content])


def dry_check(recipe: Recipe, ranks: int, resumed: RunFolder | None) -> tuple[Recipe, str, None]:
    """The same as `check`, which writes nothing in fine-tuning."""
    return *check(recipe, ranks), None


def require_inputs(recipe: Recipe) -> None:
    """Check quickly that this node can read the inputs that `check` found on the launcher's."""
    labelled_rows.read(recipe)
    initial.locate(recipe)


def build(recipe: Recipe, device: torch.device) -> tuple[EstimatorTask, ShuffledStream]:
    rows = labelled_rows.read(recipe, initial.seen(recipe))
    model, lr_scales = initial.load_model(recipe, rows.label, rows.heads)
    train, dev = (model.encode(part.sources, part.translations) for part in (rows.train, rows.dev))
    dtype = compute_dtype(recipe, device)
    if isinstance(model, SourceModel) and recipe.predictor.frozen:
        assert isinstance(train, EncodedPairs) and isinstance(dev, EncodedPairs)
        # Half precision halves the largest thing in memory, and dropout adds far more noise.
        train.cache_quality_vectors(model.predictor, device, torch.float16)
        dev.cache_quality_vectors(model.predictor, device, torch.float32)
    if initial.needs_standardizing(recipe):
        assert isinstance(model, EncoderModel) and isinstance(train, EncodedTexts)
        initial.standardize(model, train, device)
    scores = rows.label.to_output(rows.train.labels)
    targets = torch.from_numpy(np.column_stack([scores, rows.weights])).float()
    head_targets, head_weights = {}, {}
    if "words" in rows.heads:
        head_targets["words"] = _word_targets(rows.train, train)
        head_weights["words"] = recipe.train.word_weight / _tokens_per_row(head_targets["words"])
    loss = Loss(model.network, recipe.train.centering, head_weights)
    task = EstimatorTask(model, loss, lr_scales, rows, dev, device, dtype)
    return task, ShuffledStream(train, targets, head_targets, rows.first, recipe)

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
from mtqe.training.task import Weights, load_trained

THRESHOLDS = "word_cut", "gap_cut"


def word_targets(rows: LabelledPairs, encoded: Encoded) -> Ragged:
    lengths = encoded.lengths[1]
    each = [
        np.full((lengths[row], 2), UNLABELLED, np.int8)
        if wrong is None
        else heads.token_targets(rows.translations[row], encoded.offsets(row), wrong)
        for row, wrong in enumerate(rows.spans)
    ]
    return Ragged(np.concatenate(each), lengths)


def tokens_per_row(marks: Ragged) -> float:
    """The mean number of marked words' tokens in the rows that have any."""
    known = np.add.reduceat(
        marks.values[:, WORD] != UNLABELLED, np.cumsum(marks.lengths) - marks.lengths, dtype=int
    )
    return max(1.0, known.sum() / max(1, np.count_nonzero(known)))


class WordEvaluator:
    """Finds the logits above which dev's words and gaps are best called bad."""

    def __init__(self, dev: LabelledPairs, encoded: Encoded) -> None:
        self._rows = [
            (row, dev.translations[row], encoded.offsets(row), wrong)
            for row, wrong in enumerate(dev.spans)
            if wrong is not None
        ]

    def metrics(self, logits: Sequence[NDArray[np.floating]]) -> dict[str, float]:
        found: tuple[list[float], ...] = [], []
        gold: tuple[list[bool], ...] = [], []
        for row, text, offsets, wrong in self._rows:
            words, values = heads.word_logits(text, offsets, logits[row])
            marks = spans.to_marks(words, wrong)
            for kind, first in ((WORD, 1), (GAP, 0)):
                found[kind].extend(values[first::2])
                gold[kind].extend(marks[first::2])
        (word_cut, word_mcc), (gap_cut, gap_mcc) = map(best_threshold, found, gold)
        cuts = dict(zip(THRESHOLDS, (word_cut, gap_cut), strict=True))
        return {"dev_word_mcc": word_mcc, "dev_gap_mcc": gap_mcc} | cuts


PROBE_ROWS = 32


class Loss(nn.Module):
    """The scores' squared error, plus each head's loss times its weight.

    `centering` is the share of a step's mean error that is forgiven. An encoder shifts all its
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
        of_heads = [
            weight * HEADS[name].loss(outputs[name], batch.head_targets[name])
            for name, weight in self._head_weights.items()
        ]
        return sum(of_heads, self._squared_error(outputs["score"], batch))

    def _squared_error(self, outputs: Tensor, batch: LabelledBatch) -> Tensor:
        errors = outputs.index_select(0, batch.counted) - batch.targets
        if self._centering:
            errors = errors - self._centering * mean_over_ranks(errors.detach())
        return errors.square().sum()


class EstimatorTask:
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
        self._words = WordEvaluator(rows.dev, dev) if has_tags else None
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

    def _metrics(self, scores: np.ndarray) -> dict[str, float]:
        return dev_metrics(scores, self._gold.labels, self._groups)

    def evaluate(self, weights: Weights) -> dict[str, float]:
        network = self._with(weights, self._device)
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            found = predict(network, self._dev, self._device)
        of_words = self._words.metrics(found["words"]) if self._words else {}
        return self._metrics(self._label.to_score(found["score"])) | of_words

    @torch.no_grad()
    def collapsed(self, weights: Weights) -> bool:
        """From a few dev rows, in fp32, where rounding cannot pass for variety."""
        rows = np.arange(0, len(self._gold), max(1, len(self._gold) // PROBE_ROWS))
        outputs = self._with(weights, self._device)(self._dev.batch(rows).to(self._device))
        spread = float(outputs["score"].std())
        return spread < LEAST_SPREAD * self._label.to_output(self._gold.labels).std()

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        metrics = provenance["figures"]
        for module in self._with(weights, torch.device("cpu")).modules():
            if isinstance(module, WordHead) and self._words:
                # So that a stored model calls bad what is above 0.
                module.bias.data -= torch.tensor([metrics[name] for name in THRESHOLDS])
        self._copy.save(folder, {**provenance, **self._fingerprints}, self._seen.files)
        lengths = np.array([len(text) for text in self._gold.translations])
        ours, theirs = metrics["dev_pearson"], self._metrics(lengths)["dev_pearson"]
        if ours <= abs(theirs):
            say(
                f"Warning: dev Pearson {ours:.3f} is no better than the translations' length "
                f"alone gives ({abs(theirs):.3f}). The model has learnt little of quality."
            )


Recipe = FinetuneRecipe


def check(recipe: Recipe, ranks: int, resumed: RunFolder | None = None) -> tuple[Recipe, str]:
    """Read all inputs once. Gives the recipe, and a fingerprint of the rows and the first model."""
    recipe = recipe.model_copy(update={"init": pinned(recipe.init)})
    labelled_rows.train_and_dev(recipe.data, recipe.label.column)  # Before any download.
    rows = labelled_rows.read(recipe, initial.seen(recipe))
    if recipe.train.batch_pairs < ranks:
        raise UserError(
            f"A batch of {recipe.train.batch_pairs} pairs cannot fill {ranks} ranks. "
            "Raise train.batch_pairs."
        )
    model, _ = initial.start(recipe, rows.label, rows.heads)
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
    """`check` writes nothing, and no input is left to make."""
    return *check(recipe, ranks), None


def require_inputs(recipe: Recipe) -> None:
    """A quick look, on another node, at what `check` found on this one."""
    labelled_rows.read(recipe)
    initial.locate(recipe)


def build(recipe: Recipe, device: torch.device) -> tuple[EstimatorTask, ShuffledStream]:
    rows = labelled_rows.read(recipe, initial.seen(recipe))
    model, lr_scales = initial.start(recipe, rows.label, rows.heads)
    train, dev = (model.encode(part.sources, part.translations) for part in (rows.train, rows.dev))
    dtype = compute_dtype(recipe, device)
    if isinstance(model, SourceModel) and recipe.predictor.frozen:
        assert isinstance(train, EncodedPairs) and isinstance(dev, EncodedPairs)
        # Half precision halves the largest thing in memory, and dropout adds far more noise.
        train.cache_quality_vectors(model.predictor, device, torch.float16)
        dev.cache_quality_vectors(model.predictor, device, torch.float32)
    if initial.is_to_be_standardized(recipe):
        assert isinstance(model, EncoderModel) and isinstance(train, EncodedTexts)
        initial.standardize(model, train, device)
    targets = torch.from_numpy(rows.label.to_output(rows.train.labels)).float()
    head_targets, head_weights = {}, {}
    if "words" in rows.heads:
        head_targets["words"] = word_targets(rows.train, train)
        head_weights["words"] = recipe.train.word_weight / tokens_per_row(head_targets["words"])
    loss = Loss(model.network, recipe.train.centering, head_weights)
    task = EstimatorTask(model, loss, lr_scales, rows, dev, device, dtype)
    return task, ShuffledStream(train, targets, head_targets, rows.first, recipe)

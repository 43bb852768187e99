"""Fine-tuning as a task for the loop, and how a recipe becomes that task and its stream."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.config import load_recipe
from mtqe.console import say
from mtqe.data.labels import LabelledPairs
from mtqe.data.ragged import Ragged
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.finetune import initial
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.stream import LabelledBatch, ShuffledStream
from mtqe.models import heads
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.tokenizer import EncodedTexts
from mtqe.models.heads import HEADS, UNLABELLED, WORD, concatenated
from mtqe.models.hub import unpinned
from mtqe.models.model import Encoded
from mtqe.models.source.model import EncodedPairs, SourceModel
from mtqe.opening import pinned
from mtqe.training.distributed import compute_dtype, mean_over_ranks
from mtqe.training.estimator import DevSet, EstimatorTask
from mtqe.training.initial import needs_standardizing, standardize
from mtqe.training.run_folder import RunFolder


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


Recipe = FinetuneRecipe


def _began_with_other_errors(recipe: Recipe, run: RunFolder) -> bool:
    """Whether the run has the same inputs, of which 0.1.0 made damaged rows in its own way."""
    damaged = recipe.artificial.damaged
    if run.has("artificial.damaged.kinds") or not (damaged.count or damaged.share):
        return False
    earlier = load_recipe(Recipe, "finetune", str(run.recipe))
    sets = [(one.data.train, one.data.dev, unpinned(one.init)) for one in (earlier, recipe)]
    return sets[0] == sets[1]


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
    if resumed and _began_with_other_errors(recipe, resumed):
        say("Warning: this run's damaged rows are made anew, so its files cannot be compared.")
        return recipe, resumed.data_fingerprint
    return recipe, fingerprint([files, content])


def dry_check(recipe: Recipe, ranks: int, resumed: RunFolder | None) -> tuple[Recipe, str, None]:
    """The same as `check`, which writes nothing in fine-tuning."""
    return *check(recipe, ranks, resumed), None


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
    if needs_standardizing(recipe.model, initial.locate(recipe)):
        assert isinstance(model, EncoderModel) and isinstance(train, EncodedTexts)
        standardize(model, train, device)
    scores = rows.label.to_output(rows.train.labels)
    targets = torch.from_numpy(np.column_stack([scores, rows.weights])).float()
    head_targets, head_weights = {}, {}
    if "words" in rows.heads:
        head_targets["words"] = _word_targets(rows.train, train)
        head_weights["words"] = recipe.train.word_weight / _tokens_per_row(head_targets["words"])
    loss = Loss(model.network, recipe.train.centering, head_weights)
    dev_set = DevSet(rows.dev, dev, rows.dev_groups)
    task = EstimatorTask(model, loss, lr_scales, dev_set, rows.seen, device, dtype)
    return task, ShuffledStream(train, targets, head_targets, rows.first, recipe)

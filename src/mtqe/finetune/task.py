"""Fine-tuning as a task for the loop, and how a recipe becomes that task and its stream."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.config import load_recipe
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.finetune import adaptation, initial
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune.mixing import LabelledSet
from mtqe.finetune.recipe import FinetuneRecipe, FinetuneSettings
from mtqe.finetune.stream import LabelledBatch, ShuffledStream
from mtqe.labels.labelled import LabelledPairs
from mtqe.models import heads
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.tokenizer import EncodedTexts
from mtqe.models.heads import HEADS, UNLABELLED, WORD, concatenated
from mtqe.models.hub import unpinned
from mtqe.models.model import Encoded
from mtqe.models.paragraphs import Parts
from mtqe.models.source.model import EncodedPairs, SourceModel
from mtqe.opening import pinned
from mtqe.texts.ragged import Ragged
from mtqe.texts.spans import severities_as_text
from mtqe.training.distributed import compute_dtype, mean_over_ranks
from mtqe.training.estimator import DevSet, EstimatorTask
from mtqe.training.initial import needs_standardizing, speed_up, standardize
from mtqe.training.plan import DryRun, Workload
from mtqe.training.run_folder import RunFolder
from mtqe.training.word_thresholds import Thresholds

_ROWS_TAUGHT_IN_DRY_RUN = 25


def _head_targets(rows: LabelledPairs, encoded: Encoded, names: Sequence[str]) -> dict[str, Ragged]:
    """The targets of each row, or of each of its tokens. Those that it lacks are unlabelled."""
    lengths, targets = encoded.lengths[1], {}
    of_tokens = {"words": (heads.token_targets, 2), "severity": (heads.severity_targets, 1)}
    if wanted := [name for name in of_tokens if name in names]:
        values = {n: np.full((lengths.sum(), of_tokens[n][1]), UNLABELLED, np.int8) for n in wanted}
        targets = {name: Ragged(values[name], lengths) for name in wanted}
        for row, errors in enumerate(rows.spans):
            if errors is not None:
                text, offsets = rows.translations[row], encoded.offsets(row)
                for name in wanted:
                    targets[name][row][:] = of_tokens[name][0](text, offsets, errors)
    if "risk" in names:
        majors = np.nan_to_num(rows.major_errors, nan=UNLABELLED).astype(np.float32)
        targets["risk"] = Ragged(majors[:, None], np.ones(len(rows), int))
    return targets


def _tokens_per_row(marks: Ragged) -> float:
    """The mean number of tokens with a word label, in the rows that have any."""
    labelled = np.add.reduceat(
        marks.values[:, WORD] != UNLABELLED, np.cumsum(marks.lengths) - marks.lengths, dtype=int
    )
    return max(1.0, labelled.sum() / max(1, np.count_nonzero(labelled)))


def _head_weights(
    settings: FinetuneSettings, targets: Mapping[str, Ragged], kept: Collection[str]
) -> dict[str, float]:
    """The weight of each head's summed loss. A row's tokens together count as much as one row."""
    weights = {}
    for name in targets:
        if name in kept:
            weights[name] = settings.keep_weight / float(targets[name].lengths.mean())
        elif HEADS[name].per_token:
            weights[name] = settings.word_weight / _tokens_per_row(targets["words"])
        else:
            weights[name] = settings.risk_weight
    return weights


class Loss(nn.Module):
    """The scores' squared error, plus each head's loss and the ranking loss, times their weights.

    `centering` is the share of a step's mean error to subtract. An encoder shifts all its
    outputs far more readily than it tells them apart, so that the chance mean of a small batch
    would otherwise make up most of the gradient. `sign` is 1 if a better pair has a higher output.
    """

    def __init__(
        self,
        network: nn.Module,
        centering: float = 0,
        head_weights: Mapping[str, float] | None = None,
        ranking_weight: float = 0,
        sign: float = 1,
    ) -> None:
        super().__init__()
        self.network, self._centering, self._head_weights = network, centering, head_weights or {}
        self._ranking_weight, self._sign = ranking_weight, sign

    def _risk_centering(self, logits: Tensor, targets: Tensor) -> Tensor:
        """A term whose value is 0, and whose gradient centres that of the risk's loss."""
        known = (targets != UNLABELLED).float()[:, 0]
        mean_error = mean_over_ranks((logits.detach().sigmoid() - targets)[:, 0], known)
        return -self._centering * mean_error * ((logits - logits.detach())[:, 0] @ known)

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
        if self._centering and (weight := self._head_weights.get("risk")):
            centering = self._risk_centering(outputs["risk"], batch.head_targets["risk"])
            head_losses.append(weight * centering)
        if self._ranking_weight:
            good, bad = (self._sign * outputs["score"][batch.contrasts]).unbind(1)
            head_losses.append(self._ranking_weight * heads.ranking_loss(good, bad).sum())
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
    labelled_rows.train_and_dev(recipe.data, recipe.label)  # Fails before any download.
    rows = labelled_rows.read(recipe, initial.seen(recipe))
    if recipe.train.batch_pairs < ranks:
        raise UserError(
            f"A batch of {recipe.train.batch_pairs} pairs cannot fill {ranks} ranks. "
            "Raise train.batch_pairs."
        )
    start = initial.load_model(recipe, rows.label, rows.heads)
    model = start.model
    for note in [*rows.notes, *initial.notes(recipe, start)]:
        say(note)
    parts = rows.train, rows.dev
    if long := sum(sum(model.encode(part.sources, part.translations).too_long) for part in parts):
        say(f"{long:,} pairs are longer than the model's window, and are split at sentence ends")
    files = [sha256(path) for path in sorted(initial.locate(recipe).iterdir()) if path.is_file()]
    content: list[object] = [
        (part.sources, part.translations, part.labels.tolist(), part.spans) for part in parts
    ]
    if "risk" in rows.heads:
        content += [np.nan_to_num(part.major_errors, nan=UNLABELLED).tolist() for part in parts]
        content += [severities_as_text(errors or ()) for part in parts for errors in part.spans]
    content += [one.weight for one in recipe.data.train if isinstance(one, LabelledSet)]
    if resumed and _began_with_other_errors(recipe, resumed):
        say("Warning: this run's damaged rows are made anew, so its files cannot be compared.")
        return recipe, resumed.data_fingerprint
    return recipe, fingerprint([files, content])


def _is_taught(one: str | LabelledSet) -> TypeGuard[LabelledSet]:
    return isinstance(one, LabelledSet) and bool(one.teacher)


def _workload(recipe: Recipe) -> Workload:
    rows, settings = labelled_rows.read(recipe), recipe.train
    model = initial.load_model(recipe, rows.label, rows.heads).model
    sample = rows.train.take(np.arange(0, len(rows.train), len(rows.train) // 1000 + 1))
    tokens = np.add(*model.encode(sample.sources, sample.translations).lengths).mean()
    pairs = len(rows.train) - len(rows.contrasts)  # The two rows of a contrast count as one pair.
    steps = settings.steps or math.ceil(settings.epochs * math.ceil(pairs / settings.batch_pairs))
    step_tokens = tokens * settings.batch_pairs * len(rows.train) / pairs
    return Workload.of(model.network, step_tokens, settings.micro_batches, steps)


def dry_check(recipe: Recipe, ranks: int, resumed: RunFolder | None) -> DryRun:
    """The same as `check`, but a teacher labels only a few rows, and not for hours."""
    few = {"rows": _ROWS_TAUGHT_IN_DRY_RUN}
    sets = [one.model_copy(update=few) if _is_taught(one) else one for one in recipe.data.train]
    data = recipe.data.model_copy(update={"train": sets})
    checked, found = check(recipe.model_copy(update={"data": data}), ranks, resumed)
    if sets != recipe.data.train:
        say(
            f"A dry run counts only {few['rows']} rows of each language pair that a teacher labels."
        )
        found = resumed.data_fingerprint if resumed else found
    return DryRun(checked.model_copy(update={"data": recipe.data}), found, None, _workload(checked))


def require_inputs(recipe: Recipe) -> None:
    """Check quickly that this node can read the inputs that `check` found on the launcher's."""
    labelled_rows.read(recipe)
    initial.locate(recipe)


def build(recipe: Recipe, device: torch.device) -> tuple[EstimatorTask, ShuffledStream]:
    rows = labelled_rows.read(recipe, initial.seen(recipe))
    start = initial.load_model(recipe, rows.label, rows.heads)
    model = start.model
    train_parts, dev_parts = (Parts(model.encode, one.segments) for one in (rows.train, rows.dev))
    rows, train, dev = (
        labelled_rows.in_parts(rows, train_parts),
        train_parts.encoded,
        dev_parts.encoded,
    )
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
    targets = torch.from_numpy(np.column_stack([scores, rows.train.weights])).float()
    adaptation.fit_score_scale(start, train, targets[:, 0], device)
    settings, head_targets = recipe.train, _head_targets(rows.train, train, rows.heads)
    head_targets |= adaptation.kept_head_targets(start, train, device, dtype)
    head_weights = _head_weights(settings, head_targets, start.kept_heads)
    ranking = recipe.artificial.damaged.ranking_weight, rows.label.sign * np.sign(rows.label.scale)
    loss = Loss(model.network, settings.centering, head_weights, *ranking)
    dev_set = DevSet(rows.dev, dev_parts, rows.dev_groups, settings.metric)
    false_alarms = settings.false_alarms if "words" in start.former_heads else None
    thresholds = Thresholds(settings.word_threshold, settings.gap_threshold, false_alarms)
    task = EstimatorTask(
        model,
        loss,
        start.lr_scales,
        dev_set,
        rows.seen,
        device,
        dtype,
        thresholds,
        start.former_heads,
    )
    if isinstance(model, EncoderModel):
        speed_up(model, recipe.encoder, settings, device)
    return task, ShuffledStream(train, targets, head_targets, rows.first, rows.contrasts, recipe)

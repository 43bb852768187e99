"""Turn a fine-tuning recipe into a task and a stream."""

import torch

from mtqe.console import say
from mtqe.data.encoder_text import EncodedTexts
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune import starting, words
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.stream import ShuffledStream
from mtqe.finetune.task import EstimatorTask, Loss
from mtqe.models.encoder_model import EncoderModel
from mtqe.models.source_model import EncodedPairs, SourceModel
from mtqe.tracking.locate import pinned
from mtqe.training.machine import compute_dtype

Recipe = FinetuneRecipe


def check(recipe: Recipe, ranks: int) -> tuple[Recipe, str]:
    """Read all inputs once. Gives the recipe, and a fingerprint of the rows and the first model."""
    recipe = recipe.model_copy(update={"init": pinned(recipe.init)})
    labelled_rows.train_and_dev(recipe.data, recipe.label.column)  # Before any download.
    rows = labelled_rows.read(recipe, starting.seen(recipe))
    if recipe.train.batch_pairs < ranks:
        raise UserError(
            f"A batch of {recipe.train.batch_pairs} pairs cannot fill {ranks} ranks. "
            "Raise train.batch_pairs."
        )
    model, _ = starting.start(recipe, rows.label, rows.words)
    for note in rows.notes:
        say(note)
    parts = rows.train, rows.dev
    cut = sum(sum(model.encode(part.sources, part.translations).too_long) for part in parts)
    if cut and isinstance(model, EncoderModel):
        say(f"Warning: {cut:,} pairs are longer than the encoder's window, and are cut to fit it.")
    files = [sha256(path) for path in sorted(starting.locate(recipe).iterdir()) if path.is_file()]
    content = [
        (part.sources, part.translations, part.labels.tolist(), part.spans) for part in parts
    ]
    return recipe, fingerprint([files, content])


def require_inputs(recipe: Recipe) -> None:
    """A quick look, on another node, at what `check` found on this one."""
    labelled_rows.read(recipe)
    starting.locate(recipe)


def build(recipe: Recipe, device: torch.device) -> tuple[EstimatorTask, ShuffledStream]:
    rows = labelled_rows.read(recipe, starting.seen(recipe))
    model, lr_scales = starting.start(recipe, rows.label, rows.words)
    train, dev = (model.encode(part.sources, part.translations) for part in (rows.train, rows.dev))
    dtype = compute_dtype(recipe, device)
    if isinstance(model, SourceModel) and recipe.predictor.frozen:
        assert isinstance(train, EncodedPairs) and isinstance(dev, EncodedPairs)
        # Half precision halves the largest thing in memory, and dropout adds far more noise.
        train.describe_once(model.predictor, device, torch.float16)
        dev.describe_once(model.predictor, device, torch.float32)
    if starting.is_to_be_standardized(recipe):
        assert isinstance(model, EncoderModel) and isinstance(train, EncodedTexts)
        starting.standardize(model, train, device)
    targets = torch.from_numpy(rows.label.to_output(rows.train.labels)).float()
    marks = words.targets(rows.train, train) if rows.words else None
    word_weight = recipe.train.word_weight / words.per_row(marks) if marks else 0
    loss = Loss(model.network, recipe.train.centering, word_weight)
    task = EstimatorTask(model, loss, lr_scales, rows, dev, device, dtype)
    return task, ShuffledStream(train, targets, marks, rows.first, recipe)

"""Turn a fine-tuning recipe into a task and a stream."""

from pathlib import Path

import numpy as np
import torch

from mtqe.console import say
from mtqe.data.labels import Label, Labelled
from mtqe.errors import UserError
from mtqe.files import fingerprint
from mtqe.finetune.examples import Examples
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.stream import ShuffledStream, smallest_batch
from mtqe.finetune.task import EstimatorTask
from mtqe.models.folder import SourceModel, describe

Recipe = FinetuneRecipe


def _read(recipe: Recipe) -> tuple[Labelled, Labelled]:
    train = Labelled.read(recipe.data.train, recipe.label.column)
    if recipe.data.dev:
        dev = Labelled.read(recipe.data.dev, train.column)
    else:
        # Not the run's seed: runs that differ only in that must be comparable on one dev set.
        order = np.random.default_rng(0).permutation(len(train))
        dev, train = map(train.take, np.split(order, [round(len(train) * recipe.data.held_out)]))
    for name, rows in (("training", train), ("dev", dev)):
        if len(set(rows.labels)) < 2:
            raise UserError(
                f"The {len(rows):,} {name} rows do not have two different values of "
                f"'{rows.column}', so there is nothing to learn or to measure."
            )
    return train, dev


def check(recipe: Recipe, ranks: int) -> tuple[Recipe, str]:
    """Read all inputs once. Gives the recipe, and a fingerprint of the rows and the first model."""
    init = Path(recipe.init).expanduser()
    if not init.exists():
        raise UserError(f"The predictor {init} does not exist. Pretrain it first, or give --init.")
    start = describe(init)
    if (estimator := start.architecture.estimator) and estimator != recipe.model:
        needed = (
            f"model.{key}={was}" for key, (was, _) in estimator.differences(recipe.model).items()
        )
        raise UserError(
            f"To go on training the estimator in {recipe.init}, set {' '.join(needed)}."
        )
    train, dev = _read(recipe)
    Label.fit(train, recipe.label)
    if smallest_batch(len(train), recipe.train.batch_pairs) < ranks:
        raise UserError(f"A batch has too few pairs for {ranks} ranks. Raise train.batch_pairs.")
    origin = recipe.data.dev or "held out"
    say(f"{len(train):,} rows to train on, {len(dev):,} for dev ({origin}); label {train.column}")
    content = [(rows.sources, rows.translations, rows.labels.tolist()) for rows in (train, dev)]
    return recipe, fingerprint([start.files, content])


def build(recipe: Recipe, device: torch.device) -> tuple[EstimatorTask, ShuffledStream]:
    start = SourceModel.load(Path(recipe.init).expanduser())
    train, dev = _read(recipe)
    label = Label.fit(train, recipe.label)
    examples = Examples(train, label.standardize(train.labels), start.tokenizer)
    if recipe.predictor.frozen:
        # Half precision halves the largest thing in memory, and dropout adds far more noise.
        examples.describe_once(start.predictor, device, torch.float16)
    task = EstimatorTask(recipe, start, label, dev, device)
    return task, ShuffledStream(examples, recipe.train.batch_pairs, recipe.seed)

"""Error pretraining: an encoder learns to score, and to mark errors, from parallel text alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mtqe import opening
from mtqe.devices import cores
from mtqe.errors import UserError
from mtqe.labels.labelled import LabelledPairs, evaluated_groups
from mtqe.labels.scale import Label
from mtqe.metrics import Predictions
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.regressors import RegressorSettings
from mtqe.models.encoder.tokenizer import EncoderTokenizer
from mtqe.models.heads import Head, ranking_loss
from mtqe.models.paragraphs import Parts
from mtqe.models.seen import SeenSources
from mtqe.models.source.model import SourceModel
from mtqe.pretrain.contrasts import ContrastBatch, Contrasts
from mtqe.pretrain.recipe import PretrainRecipe, PretrainSettings
from mtqe.pretrain.stream import LaneStream, Window
from mtqe.pretrain.workers import worker_count
from mtqe.shards import Block, Shards
from mtqe.training import initial
from mtqe.training.distributed import compute_dtype
from mtqe.training.estimator import DevSet, EstimatorTask, require_dev_metric
from mtqe.training.task import Weights

# The score is 1 for a good translation, less its errors' badness. The network's own output then has
# about the mean and the spread of z-scores, which is what fine-tuning asks of it. Scores are not
# clipped, since that would tie the best translations.
LABEL = Label(name="quality", higher_is_better=True, offset=0.7, scale=0.3)
_RECORDED_BLOCKS = 1000  # The model records the sources of this many blocks, or a million pairs.
_WORD_PRIOR = -3.5, -5.0  # Roughly the log-odds of a wrong token and of an omission.


class ContrastLoss(nn.Module):
    """The sum of several losses for each contrast.

    The squared errors make scores comparable across sentences. The ranking loss puts the good pair
    above its own copy. The heads learn which tokens of either side have no match, how severe that
    is, and whether the pair has a major error.
    """

    def __init__(self, network: nn.Module, settings: PretrainSettings) -> None:
        super().__init__()
        self.network, self._settings = network, settings

    def forward(self, batch: ContrastBatch) -> Tensor:
        outputs = self.network(batch.texts)
        good, bad = outputs["score"].chunk(2)
        best = (1 - LABEL.offset) / LABEL.scale
        errors = (good - best).square() + (bad - best + batch.badness / LABEL.scale).square()
        ranking = ranking_loss(good, bad) * (batch.badness > 0)
        scores = (errors / 2 + self._settings.ranking_weight * ranking) @ batch.counted
        head_losses = (
            weight * Head.loss(outputs[name], batch.head_targets[name])
            for name, weight in self._settings.head_weights.items()
        )
        return sum(head_losses, scores)


class _ContrastTask(EstimatorTask):
    """Its dev rows are good pairs, and then their perturbed copies in the same order."""

    shards: Shards
    tokenizer: EncoderTokenizer

    def _sources(self, blocks: Sequence[Block]) -> Iterator[str]:
        for block in blocks:
            sources = self.shards.read([block]).sources
            yield from (self.tokenizer.decode(sources[row].tolist()) for row in range(block.pairs))

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        train = self._sources(self.shards.train[:_RECORDED_BLOCKS])
        self._seen = self._seen.adding(train, self._sources(self.shards.dev))
        super().save(weights, folder, provenance)

    def _score_metrics(self, predicted: Predictions) -> dict[str, float]:
        good, bad = predicted.scores.reshape(2, -1)
        has_error = self._gold.labels.reshape(2, -1)[1] < 1
        return super()._score_metrics(predicted) | {
            "dev_wins": float(np.mean((good > bad)[has_error]))
        }


def load_model(recipe: PretrainRecipe) -> tuple[EncoderModel, initial.Scales]:
    """The model to start from, with its heads, and its learning-rate scales."""
    init, settings = recipe.init, recipe.model
    assert init and isinstance(settings, RegressorSettings)
    folder = opening.locate(init)
    trained = initial.load_trained(init, folder)
    if isinstance(trained, SourceModel):
        raise UserError(f"{init} is a SOURCE model. Use a recipe such as source-en-de-cpu.")
    had_words = trained is not None and "words" in trained.heads
    heads = recipe.train.head_weights
    model, scales = initial.on_encoder(init, folder, trained, settings, recipe.encoder, heads)
    if not had_words:
        model.network.heads["words"].bias.data = torch.tensor(_WORD_PRIOR)
    initial.orient(model, LABEL)
    initial.set_dropout(model.network, settings.dropout)
    return replace(model, label=LABEL), scales


def _dev_rows(shards: Shards, contrasts: Contrasts) -> LabelledPairs:
    pairs = Window(*shards.read(shards.dev))
    made = contrasts.dev(pairs)
    rows = [one.good for one in made] + [one.bad for one in made]
    labels = [1.0] * len(made) + [1 - one.badness for one in made]
    errors = [*(() for _ in made), *(one.spans[1] for one in made)]
    groups = [shards.short_names[corpus] for corpus in pairs.corpora] * 2
    majors = np.array([False] * len(made) + [one.severity == "major" for one in made], float)
    return replace(
        LabelledPairs.made(rows, labels, errors, groups, LABEL.name), major_errors=majors
    )


def build(
    recipe: PretrainRecipe, shards: Shards, device: torch.device
) -> tuple[EstimatorTask, LaneStream[ContrastBatch]]:
    assert recipe.init
    model, scales = load_model(recipe)
    folder = opening.locate(recipe.init)
    contrasts = Contrasts(shards, model.tokenizer, recipe.errors)
    rows = _dev_rows(shards, contrasts)
    if initial.needs_standardizing(recipe.model, folder):
        initial.standardize(model, model.encode(rows.sources, rows.translations), device)
    groups, metric = evaluated_groups(rows, []), recipe.train.metric
    if metric != "wins":
        require_dev_metric(rows, groups, metric, model.heads)
    dev = DevSet(rows, Parts(model.encode, rows.segments), groups, metric)
    seen = SeenSources.of_models(filter(None, [initial.trained_model(recipe.init, folder)]))
    loss, dtype = ContrastLoss(model.network, recipe.train), compute_dtype(recipe, device)
    task = _ContrastTask(model, loss, scales, dev, seen, device, dtype)
    initial.speed_up(model, recipe.encoder, recipe.train, device)
    task.shards, task.tokenizer = shards, model.tokenizer
    # A CPU trains so much more slowly than it makes errors that a thread does.
    workers = worker_count(cores()) if device.type == "cuda" else 0
    return task, LaneStream(shards, recipe, contrasts.microbatch, workers)

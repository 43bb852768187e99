"""Pretraining as a task for the loop, and how a recipe becomes that task and its stream."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mtqe.config import load_recipe
from mtqe.console import say
from mtqe.data.normalization import Normalization
from mtqe.files import fingerprint
from mtqe.models.source.model import SourceModel
from mtqe.models.source.predictor import MISMATCH_FEATURES, Predictor, sorted_batches
from mtqe.models.source.tokenizer import Tokenizer
from mtqe.pretrain.prepare import dry_run, find, prepare_shards, summary
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.stream import CorpusSize, LaneStream, PretrainBatch
from mtqe.remote import is_url
from mtqe.shards import Shards
from mtqe.training.run_folder import RunFolder
from mtqe.training.task import Weights


class _TokenLoss(nn.Module):
    def __init__(self, predictor: Predictor, smoothing: float) -> None:
        super().__init__()
        self.predictor, self.smoothing = predictor, smoothing

    def forward(self, batch: PretrainBatch) -> Tensor:
        loss = self.predictor(batch.pairs, smoothing=self.smoothing, masked=batch.masked)
        return loss if batch.weight else loss * 0


class PretrainTask:
    """Trains, evaluates and saves a predictor."""

    def __init__(self, recipe: PretrainRecipe, shards: Shards, device: torch.device) -> None:
        self._shards, self._device = shards, device
        self._tokenizer = Tokenizer(shards.tokenizer_file())
        predictor = Predictor(recipe.model, len(self._tokenizer))
        self.model = _TokenLoss(predictor, recipe.train.label_smoothing)
        self.lr_scales: Mapping[Tensor, float] = {}
        self._eval_copy = deepcopy(self.model).eval()
        if recipe.train.compiles_on(device):
            predictor.compile_parts()

    @torch.no_grad()
    def evaluate(self, weights: Weights) -> dict[str, float]:
        """Unsmoothed loss and accuracy, averaged over every prediction of a dev token."""
        self._eval_copy.load_state_dict(weights)
        predictor = self._eval_copy.predictor.to(self._device)
        width = predictor.settings.predictions_per_token * MISMATCH_FEATURES
        features = [
            predictor(pairs.to(self._device))[:, -width:].reshape(-1, MISMATCH_FEATURES).clone()
            for _, pairs in sorted_batches(*self._shards.read(self._shards.dev)[:2])
        ]
        log_probability, _, _, is_best = torch.cat(features).mean(0).tolist()
        return {"dev_loss": -log_probability, "dev_accuracy": is_best}

    def collapsed(self, weights: Weights) -> bool:
        return False  # A predictor's failure shows in its loss.

    def save(self, weights: Weights, folder: Path, provenance: Mapping[str, Any]) -> None:
        self._eval_copy.cpu().load_state_dict(weights)
        normalization = Normalization.model_validate(self._shards.manifest["normalization"])
        model = SourceModel(self._tokenizer, normalization, self._eval_copy.predictor)
        # Two dev losses can be compared only where the same tokens were predicted the same way.
        settings = self._eval_copy.predictor.settings
        dev = fingerprint([[block.crc32 for block in self._shards.dev], settings.objective])
        model.save(folder, {**provenance, "dev_fingerprint": dev})


Recipe = PretrainRecipe


def _check_shards(recipe: Recipe, ranks: int, shards: Shards) -> tuple[Recipe, str]:
    CorpusSize.of(shards.train).require_enough_pairs(recipe.train, ranks)
    shards.tokenizer_file()  # Raises if the file is damaged.
    location = shards.location if is_url(shards.location) else str(Path(shards.location).absolute())
    data = recipe.data.model_copy(update={"shards": location})
    return recipe.model_copy(update={"data": data}), shards.fingerprint


def check(recipe: Recipe, ranks: int, resumed: RunFolder | None = None) -> tuple[Recipe, str]:
    """Prepare missing shards. Returns the recipe with their location, and their fingerprint."""
    shards, was_missing = prepare_shards(recipe.data, resumed.data_fingerprint if resumed else None)
    if was_missing:
        say(summary(shards))
    return _check_shards(recipe, ranks, shards)


def dry_check(
    recipe: Recipe, ranks: int, resumed: RunFolder | None
) -> tuple[Recipe, str, Path | None]:
    """Like `check`, but writes nothing. Also returns the shards' folder if they are missing."""
    shards = find(recipe.data, resumed.data_fingerprint if resumed else None)
    if isinstance(shards, Shards):
        return *_check_shards(recipe, ranks, shards), None
    dry_run(recipe.data).require_enough_pairs(recipe.train, ranks)
    if resumed:
        earlier = load_recipe(Recipe, "pretrain", str(resumed.recipe))
        if shards.would_match(earlier.data, recipe.data):
            return recipe, resumed.data_fingerprint, shards.folder
    return recipe, "", shards.folder


def require_inputs(recipe: Recipe) -> None:
    """Check quickly that this node can open the shards that `check` found on the launcher's."""
    Shards(recipe.data.shards or "")


def build(recipe: Recipe, device: torch.device) -> tuple[PretrainTask, LaneStream]:
    assert recipe.data.shards, "`check` comes first"
    shards = Shards(recipe.data.shards)
    return PretrainTask(recipe, shards, device), LaneStream(shards, recipe)

"""Turn a pretraining recipe into a task and a stream."""

from pathlib import Path

import torch

from mtqe.config import load_recipe
from mtqe.console import say
from mtqe.pretrain.prepare import Unmade, find, prepared, summary
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.rehearsal import rehearse
from mtqe.pretrain.shard_store import is_url
from mtqe.pretrain.shards import Shards
from mtqe.pretrain.stream import Extent, LaneStream
from mtqe.pretrain.task import PretrainTask
from mtqe.training.run_folder import RunFolder

Recipe = PretrainRecipe


def check(recipe: Recipe, ranks: int, resumed: RunFolder | None = None) -> tuple[Recipe, str]:
    """Prepare what is missing. Gives the recipe with its shards named, and their fingerprint."""
    shards, new = prepared(recipe.data, resumed.data_fingerprint if resumed else None)
    if new:
        say(summary(shards))
    return _check_shards(recipe, ranks, shards)


def dry_check(
    recipe: Recipe, ranks: int, resumed: RunFolder | None
) -> tuple[Recipe, str, Path | None]:
    """As `check`, and writes nothing. It also gives the folder of shards that are yet to make."""
    found = find(recipe.data, resumed.data_fingerprint if resumed else None)
    if isinstance(found, Shards):
        return *_check_shards(recipe, ranks, found), None
    rehearse(recipe.data).require_room(recipe.train, ranks)
    data = resumed.data_fingerprint if resumed and _is_of_run(found, recipe, resumed) else ""
    return recipe, data, found.folder


def _is_of_run(unmade: Unmade, recipe: Recipe, run: RunFolder) -> bool:
    """Whether these shards would be those that the run has trained on, made once more."""
    earlier = load_recipe(Recipe, "pretrain", str(run.recipe)).data
    same_inputs = unmade.has_inputs_of(earlier.shards or "")
    if same_inputs is None:
        return earlier.differences(recipe.data).keys() <= {"shards"}
    return same_inputs


def _check_shards(recipe: Recipe, ranks: int, shards: Shards) -> tuple[Recipe, str]:
    Extent.of(shards.train).require_room(recipe.train, ranks)
    shards.tokenizer()  # It refuses one that is damaged.
    location = shards.location if is_url(shards.location) else str(Path(shards.location).absolute())
    data = recipe.data.model_copy(update={"shards": location})
    return recipe.model_copy(update={"data": data}), shards.fingerprint


def require_inputs(recipe: Recipe) -> None:
    """A quick look, on another node, at what `check` found on this one."""
    Shards(recipe.data.shards or "")


def build(recipe: Recipe, device: torch.device) -> tuple[PretrainTask, LaneStream]:
    assert recipe.data.shards, "`check` comes first"
    shards = Shards(recipe.data.shards)
    return PretrainTask(recipe, shards, device), LaneStream(shards, recipe)

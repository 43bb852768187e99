"""Turn a pretraining recipe into a task and a stream."""

from pathlib import Path

import torch

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.pretrain.prepare import prepared, summary
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.shard_store import is_url
from mtqe.pretrain.shards import Shards
from mtqe.pretrain.stream import LaneStream
from mtqe.pretrain.task import PretrainTask

Recipe = PretrainRecipe


def check(recipe: Recipe, ranks: int) -> tuple[Recipe, str]:
    """Prepare what is missing. Gives the recipe with its shards named, and their fingerprint."""
    if recipe.train.lanes % ranks:
        raise UserError(
            f"{recipe.train.lanes} lanes cannot be shared equally among {ranks} ranks. "
            f"Set train.lanes to a multiple of {ranks}."
        )
    shards, new = prepared(recipe.data)
    if new:
        say(summary(shards))
    LaneStream(shards, recipe)  # It refuses a corpus that is too small.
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

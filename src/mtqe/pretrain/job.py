"""Turn a pretraining recipe into a task and a stream."""

from pathlib import Path

import torch

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.pretrain.prepare import prepared, summary
from mtqe.pretrain.recipe import PretrainRecipe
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
    data = recipe.data.model_copy(update={"shards": str(shards.folder.absolute())})
    return recipe.model_copy(update={"data": data}), shards.fingerprint


def build(recipe: Recipe, device: torch.device) -> tuple[PretrainTask, LaneStream]:
    assert recipe.data.shards, "`check` comes first"
    shards = Shards(Path(recipe.data.shards))
    return PretrainTask(recipe, shards, device), LaneStream(shards, recipe)

"""Refuse settings that would have no effect.

No validator does it, since what a run stores spells out every setting, and must always open.
"""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from mtqe.config import flat
from mtqe.errors import UserError
from mtqe.training.recipe import TrainingRecipe


def _typed(overrides: Sequence[str]) -> set[str]:
    """The keys that the command line gives a value, and does not merely clear."""
    trees: list[Any] = [OmegaConf.to_container(OmegaConf.from_dotlist([one])) for one in overrides]
    return {key for tree in trees for key, value in flat(tree) if value not in (None, [])}


def _is_default(recipe: TrainingRecipe, key: str) -> bool:
    *path, name = key.split(".")
    section = reduce(getattr, path, recipe)
    return getattr(section, name) == type(section).model_fields[name].default


def refuse_idle_settings(recipe: TrainingRecipe, name: str, overrides: Sequence[str]) -> None:
    """`name` and `overrides` are what the recipe was loaded from."""
    typed = _typed(overrides)
    saved_by_a_run = Path(name).name == "recipe.yaml" and Path(name).with_name("run.json").exists()
    faults = [
        (key, why)
        for key, why in recipe.idle().items()
        if not _is_default(recipe, key) and (key in typed or not saved_by_a_run)
    ]
    faults += [
        (key, why)
        for section, why in recipe.outranked().items()
        for key in sorted(typed)
        if f"{key}.".startswith(f"{section}.")
    ]
    if faults:
        raise UserError(
            " ".join(f"{key} has no effect {why}." for key, why in dict(faults).items())
        )

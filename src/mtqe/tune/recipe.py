"""The settings of `mtqe tune`."""

import re
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from mtqe.config import Settings
from mtqe.data.labels import LabelSettings
from mtqe.finetune.recipe import LabelledSettings
from mtqe.training.recipe import RegistrySettings
from mtqe.tune import space
from mtqe.tune.combine import StackSettings
from mtqe.tune.space import Range

PREDICTORS = "predictors"


class Asha(Settings):
    first_look: float = Field(default=0.25, gt=0, lt=0.99)  # As a share of a trial's steps.
    reduction: float = Field(default=2, gt=1)  # One in this many goes on from each look.


class Search(Settings):
    recipe: str
    space: dict[str, Range | list[Any]] = Field(default_factory=dict)
    method: Literal["random", "grid", "optuna"] = "random"
    asha: Asha | None = None
    trials: PositiveInt | None = None  # A grid needs none.
    minutes: PositiveFloat | None = None
    cpus: PositiveInt = 1
    gpus: NonNegativeFloat | None = None  # One for each node, if Ray has any.
    nodes: PositiveInt = 1

    @field_validator("space", mode="before")
    @classmethod
    def _parsed(cls, written: Any) -> Any:
        return space.parse(written) if isinstance(written, dict) else written

    @field_validator("asha", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        ranges = [key for key, one in self.space.items() if isinstance(one, Range)]
        if self.method == "grid" and ranges:
            raise ValueError(f"a grid needs a list of choices for {ranges[0]}.")
        if self.method != "grid" and not (self.trials or self.minutes):
            raise ValueError("give a number of `trials`, or of `minutes`.")
        return self


class SweepRecipe(Settings):
    seed: int = Field(default=0, ge=0)
    data: LabelledSettings
    label: LabelSettings = LabelSettings()
    predictors: Search | None = None
    members: dict[str, Search] = Field(min_length=1)
    stack: StackSettings = StackSettings()
    storage: str | None = None
    keep_weights: bool = False
    track: bool = True
    registry: RegistrySettings = RegistrySettings()

    @field_validator("members", mode="before")
    @classmethod
    def _named_for_folders(cls, members: Any) -> Any:
        if not isinstance(members, dict):
            return members
        for name in members:
            if name == PREDICTORS or not re.fullmatch(r"\w[\w-]*", str(name)):
                raise ValueError(f"'{name}' cannot name a search. Choose a word such as `lstm`.")
        return {name: search for name, search in members.items() if search is not None}

    @model_validator(mode="after")
    def _one_dev_set(self) -> Self:
        if self.predictors and not self.data.dev:
            raise ValueError("`predictors` needs data.dev, to keep its sources out of their text.")
        for name, search in self.members.items():
            for key in search.space:
                if key.partition(".")[0] in ("data", "label") and key != "data.train":
                    raise ValueError(
                        f"members.{name} cannot vary {key}: members share one dev set."
                    )
            if "data.train" in search.space and not self.data.dev:
                raise ValueError(f"members.{name} varies data.train, so it needs data.dev.")
        return self

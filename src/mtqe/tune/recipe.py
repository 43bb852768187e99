"""The settings of `mtqe tune`, with its search spaces and the three ways of sampling them."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

import optuna
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)
from scipy.stats import qmc

from mtqe.config import Settings, flat
from mtqe.data.labels import LabelSettings
from mtqe.finetune.recipe import DataSettings
from mtqe.stacking.weights import StackSettings
from mtqe.training.recipe import RegistrySettings

Point = dict[str, Any]

RANDOM_TRIALS_FIRST = 5  # Before Optuna's model has anything to go by.


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def at(self, share: float) -> float:
        low, high = self.low, self.high + self.whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        return math.floor(value) if self.whole else self.rounded(value)

    def rounded(self, value: float) -> float:
        """Three digits are easier to read and to type again."""
        return value if self.whole else min(max(float(f"{value:.3g}"), self.low), self.high)


Dimensions = Mapping[str, Range | list[Any]]


def parse(written: dict[str, Any]) -> dict[str, Range | list[Any]]:
    """Keys may be dotted or nested. A list holds choices, and a lone value is the only choice."""
    found: dict[str, Any] = {}
    for key, value in flat(written):
        setting, _, last = key.rpartition(".")
        if last in Range.model_fields:
            bounds = found.get(setting)
            found[setting] = (bounds if isinstance(bounds, dict) else {}) | {last: value}
        elif value == []:
            raise ValueError(f"{key} has no choices. Write [[]] for an empty list.")
        else:
            choices = value if isinstance(value, list) else [value]
            found[key] = [one for place, one in enumerate(choices) if one not in choices[:place]]
    for key, bounds in found.items():
        if isinstance(bounds, dict):
            found[key] = _range(key, bounds)
    return found


def _range(key: str, bounds: dict[str, Any]) -> Range:
    with suppress(ValueError):
        found = Range.model_validate(bounds)
        if found.low < found.high and (found.low > 0 or not found.log):
            return found
    raise ValueError(f"{key} needs a number `low` below a number `high`, and above 0 with `log`.")


def extremes(dimension: Range | list[Any]) -> list[Any]:
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension


def random_point(dimensions: Dimensions, number: int, seed: int) -> Point:
    """From a scrambled Sobol sequence, which spreads even a few trials over every setting."""
    shares = qmc.Sobol(len(dimensions), seed=seed).random_base2(number.bit_length())[number]
    return {
        key: one.at(share) if isinstance(one, Range) else one[int(share * len(one))]
        for (key, one), share in zip(dimensions.items(), shares.tolist(), strict=True)
    }


def grid_size(dimensions: Dimensions) -> int:
    return math.prod(len(extremes(one)) for one in dimensions.values())


def grid_point(dimensions: Dimensions, number: int) -> Point:
    point = {}
    for key, one in dimensions.items():
        number, place = divmod(number, len(extremes(one)))
        point[key] = extremes(one)[place]
    return point


def optuna_point(dimensions: Dimensions, values: Sequence[tuple[Point, float]], seed: int) -> Point:
    """Its study is built again from the `values` so far, so it has no state to lose."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _distribution(one) for key, one in dimensions.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS_FIRST, seed=seed)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for point, merit in values:
        params = {
            key: point[key] if isinstance(one, Range) else one.index(point[key])
            for key, one in dimensions.items()
        }
        trial = optuna.trial.create_trial(params=params, distributions=distributions, value=merit)
        study.add_trial(trial)
    drawn = study.ask(distributions).params
    return {
        key: one.rounded(drawn[key]) if isinstance(one, Range) else one[drawn[key]]
        for key, one in dimensions.items()
    }


def _distribution(one: Range | list[Any]) -> optuna.distributions.BaseDistribution:
    if not isinstance(one, Range):
        # By place, since a choice may itself be a list.
        return optuna.distributions.CategoricalDistribution(range(len(one)))
    if one.whole:
        return optuna.distributions.IntDistribution(int(one.low), int(one.high), one.log)
    return optuna.distributions.FloatDistribution(one.low, one.high, one.log)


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
        return parse(written) if isinstance(written, dict) else written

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
    data: DataSettings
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

"""A search space over any settings, and the three ways of drawing a point from it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import optuna
from scipy.stats import qmc

from mtqe.config import Settings, flat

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


def optuna_point(dimensions: Dimensions, merits: Sequence[tuple[Point, float]], seed: int) -> Point:
    """Its study is built again from the `merits` so far, so it has no state to lose."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _distribution(one) for key, one in dimensions.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS_FIRST, seed=seed)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for point, merit in merits:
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

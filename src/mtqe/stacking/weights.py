"""From members' dev predictions to their weights, and to an honest figure for the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import PositiveInt
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from mtqe.config import Settings
from mtqe.metrics import Floats

FOLDS = 10
STRENGTHS = np.logspace(-4, 1, 21)  # For each row, on standardised predictions.
LEADING_SHARES = (0.8, 0.6, 0.5)  # TransQuest's.
LEAST_GAIN = 0.001  # The share of the error that a member must remove to be worth its time.


class StackSettings(Settings):
    method: Literal["ridge", "average"] = "ridge"
    max_members: PositiveInt | None = 8  # With none, all are kept.


@dataclass(frozen=True)
class Fit:
    members: list[int]  # Columns of the predictions.
    weights: Floats
    intercept: float = 0
    error: float = np.nan  # Mean squared. For ridge, each row is left out in turn.
    strength: float | None = None

    def predict(self, predictions: Floats) -> Floats:
        return predictions[:, self.members] @ self.weights + self.intercept


Method = Callable[[Floats, Floats], Fit]  # Given predictions [rows, members], and gold.


def _all(predictions: Floats) -> list[int]:
    return list(range(predictions.shape[1]))


def ridge(predictions: Floats, gold: Floats) -> Fit:
    deviations = np.maximum(predictions.std(0), 1e-12)
    found = RidgeCV(STRENGTHS * len(gold)).fit(predictions / deviations, gold)
    weights = found.coef_ / deviations
    return Fit(_all(predictions), weights, found.intercept_, -found.best_score_, found.alpha_)


def _ratios(members: int) -> Iterator[Floats]:
    yield np.full(members, 1 / members)
    for leader in np.eye(members) if members > 1 else ():
        for share in LEADING_SHARES:
            yield leader * share + (1 - leader) * (1 - share) / (members - 1)


def average(predictions: Floats, gold: Floats) -> Fit:
    """Equal weights, or one member's leading share with the rest shared equally."""
    fits = (
        Fit(_all(predictions), weights, error=np.square(predictions @ weights - gold).mean())
        for weights in _ratios(predictions.shape[1])
    )
    return min(fits, key=lambda fit: fit.error)


def forward(method: Method, limit: int) -> Method:
    """Add the member that lowers the error most, for as long as one lowers it enough."""

    def select(predictions: Floats, gold: Floats) -> Fit:
        best = Fit([], np.zeros(0), error=np.inf)
        while len(best.members) < min(limit, predictions.shape[1]):
            others = [column for column in _all(predictions) if column not in best.members]
            sets = ([*best.members, column] for column in others)
            fits = [replace(method(predictions[:, one], gold), members=one) for one in sets]
            # A weight below 0 bets on the gap between two like members, which is mostly noise.
            sound = [fit for fit in fits if fit.weights.min() > 0]
            larger = min(
                sound if sound or best.members else fits, key=lambda fit: fit.error, default=best
            )
            if larger.error >= best.error * (1 - LEAST_GAIN):
                break
            best = larger
        return best

    return select


def mean_of_top(count: int) -> Method:
    """What a user would do without stacking: take those that correlate best, and average them."""

    def select(predictions: Floats, gold: Floats) -> Fit:
        with np.errstate(invalid="ignore", divide="ignore"):
            pearson = np.nan_to_num(np.corrcoef(gold, predictions.T)[0, 1:])
        return Fit(np.argsort(-pearson)[:count].tolist(), np.full(count, 1 / count))

    return select


def method_of(settings: StackSettings, given: Sequence[float]) -> Method:
    if given:
        return lambda predictions, gold: Fit(_all(predictions), np.array(given) / sum(given))
    method = ridge if settings.method == "ridge" else average
    return forward(method, settings.max_members) if settings.max_members else method


def out_of_fold(method: Method, predictions: Floats, gold: Floats, sources: list[str]) -> Floats:
    """Each row's score from members and weights that were chosen without any row of its source."""
    scores = np.empty_like(gold)
    groups = np.unique(np.array(sources, object), return_inverse=True)[1]
    for seen, unseen in GroupKFold(FOLDS, shuffle=True, random_state=0).split(gold, groups=groups):
        scores[unseen] = method(predictions[seen], gold[seen]).predict(predictions[unseen])
    return scores

"""Choose an ensemble's members and weights from dev predictions, and cross-validate the choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import PositiveInt
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from mtqe.config import Settings
from mtqe.metrics import Floats

FOLDS = 10
_STRENGTHS = np.logspace(-4, 1, 21)  # Ridge penalties per row, on standardised predictions.
_LEADING_SHARES = (0.8, 0.6, 0.5)  # The weights that TransQuest tries for an ensemble's leader.
_LEAST_GAIN = 0.001  # The share of the error that a member must remove to be worth its time.


class StackSettings(Settings):
    method: Literal["ridge", "average"] = "ridge"
    max_members: PositiveInt | None = 8  # If None, all members are kept.


@dataclass(frozen=True)
class Fit:
    """The chosen members, and the linear combination of their predictions."""

    members: list[int]  # Columns of the predictions.
    weights: Floats
    intercept: float = 0
    error: float = np.nan  # Mean squared error, which for ridge is leave-one-out.
    strength: float | None = None

    def predict(self, predictions: Floats) -> Floats:
        return predictions[:, self.members] @ self.weights + self.intercept


Method = Callable[[Floats, Floats], Fit]  # Takes predictions [rows, members] and gold labels.


def _columns(predictions: Floats) -> list[int]:
    return list(range(predictions.shape[1]))


def ridge(predictions: Floats, gold: Floats) -> Fit:
    deviations = np.maximum(predictions.std(0), 1e-12)
    model = RidgeCV(_STRENGTHS * len(gold)).fit(predictions / deviations, gold)
    weights = model.coef_ / deviations
    return Fit(_columns(predictions), weights, model.intercept_, -model.best_score_, model.alpha_)


def average(predictions: Floats, gold: Floats) -> Fit:
    """The best weighted mean: equal weights, or one leading member with the rest equal."""
    members = predictions.shape[1]
    candidates: list[Floats] = [np.full(members, 1 / members)]
    for leader in np.eye(members) if members > 1 else ():
        for share in _LEADING_SHARES:
            candidates.append(leader * share + (1 - leader) * (1 - share) / (members - 1))
    fits = (
        Fit(_columns(predictions), weights, error=np.square(predictions @ weights - gold).mean())
        for weights in candidates
    )
    return min(fits, key=lambda fit: fit.error)


def forward(method: Method, limit: int) -> Method:
    """Forward selection: add the member that lowers the error most, while the gain is enough."""

    def select(predictions: Floats, gold: Floats) -> Fit:
        best = Fit([], np.zeros(0), error=np.inf)
        while len(best.members) < min(limit, predictions.shape[1]):
            others = [column for column in _columns(predictions) if column not in best.members]
            subsets = ([*best.members, column] for column in others)
            fits = [replace(method(predictions[:, cols], gold), members=cols) for cols in subsets]
            # A negative weight fits the difference of two similar members, which is mostly noise.
            valid = [fit for fit in fits if fit.weights.min() > 0]
            candidates = valid if valid or best.members else fits
            larger = min(candidates, key=lambda fit: fit.error, default=best)
            if larger.error >= best.error * (1 - _LEAST_GAIN):
                break
            best = larger
        return best

    return select


def mean_of_top(count: int) -> Method:
    """The baseline without stacking: the mean of the `count` members that correlate best."""

    def select(predictions: Floats, gold: Floats) -> Fit:
        with np.errstate(invalid="ignore", divide="ignore"):
            pearson = np.nan_to_num(np.corrcoef(gold, predictions.T)[0, 1:])
        return Fit(np.argsort(-pearson)[:count].tolist(), np.full(count, 1 / count))

    return select


def method_for(settings: StackSettings, fixed: Sequence[float]) -> Method:
    if fixed:
        return lambda predictions, gold: Fit(_columns(predictions), np.array(fixed) / sum(fixed))
    method = ridge if settings.method == "ridge" else average
    return forward(method, settings.max_members) if settings.max_members else method


def out_of_fold(method: Method, predictions: Floats, gold: Floats, sources: list[str]) -> Floats:
    """Each row's score from members and weights that were chosen without any row of its source."""
    scores = np.empty_like(gold)
    groups = np.unique(np.array(sources, object), return_inverse=True)[1]
    for train, test in GroupKFold(FOLDS, shuffle=True, random_state=0).split(gold, groups=groups):
        scores[test] = method(predictions[train], gold[train]).predict(predictions[test])
    return scores

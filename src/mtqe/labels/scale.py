"""A label's scale and direction: what a model predicts, and whether data agrees with it."""

from collections.abc import Mapping
from itertools import permutations
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from pydantic import Field

from mtqe.config import Settings
from mtqe.errors import UserError
from mtqe.formats.options import (
    IS_RIGHT,
    MQM_FROM_SPANS,
)
from mtqe.labels.labelled import LabelledPairs
from mtqe.metrics import Floats

if TYPE_CHECKING:
    from torch import Tensor

Numbers = TypeVar("Numbers", Floats, "Tensor")

HIGHER_IS_BETTER = {
    "z_mean": True,
    "hter": False,
    "critical": False,
    "major_error": False,
    IS_RIGHT: True,
    MQM_FROM_SPANS: True,
}
_MIN_LABELS_FOR_RANGE = 20  # Fewer labels do not show how far their scale reaches.


def exceeds_scale(labels: Floats, reference: Floats, column: str) -> bool:
    """Whether `labels` are on a wider scale than `reference`: far larger, or often negative.

    A range that only lies inside or beside the other is no such sign, since the translations may
    simply be better. `column` is the label's name: a `z_mean` may always be negative.
    """
    size, largest = np.quantile(np.abs(labels), 0.95), np.abs(reference).max()
    if reference.min() < 0:
        return bool(size > 8 * max(largest, 1))
    is_signed = np.mean(labels < 0) > 0.2 and column.lower() != "z_mean"
    most_expected = 4 if largest <= 1 else 8 * largest
    return bool(is_signed or size > most_expected)


def require_one_scale(labels: Mapping[str, Floats], column: str) -> None:
    """Refuse data sets, given by name, whose labels seem to be on different scales."""
    for (name, first), (other, second) in permutations(labels.items(), 2):
        has_range = len(first) >= _MIN_LABELS_FOR_RANGE and np.ptp(first)
        if has_range and exceeds_scale(second, first, column):
            raise UserError(
                f"'{column}' is on different scales: from {first.min():g} to {first.max():g} in "
                f"{name}, and from {second.min():g} to {second.max():g} in {other}. Put them on "
                "one scale or, if they are on one, set data.check_scales=false."
            )


class LabelSettings(Settings):
    """Which column is the label, and its direction. Both are known for the usual names."""

    column: str | None = Field(default=None, coerce_numbers_to_str=True)
    higher_is_better: bool | None = None

    def direction(self, column: str, where: str = "label.") -> bool:
        """Whether higher is better. `where` precedes the setting's name in an error message."""
        if self.higher_is_better is not None:
            return self.higher_is_better
        if column.lower() not in HIGHER_IS_BETTER:
            raise UserError(
                f"Is a higher '{column}' a better translation? "
                f"Set {where}higher_is_better=true or {where}higher_is_better=false."
            )
        return HIGHER_IS_BETTER[column.lower()]


class Label(Settings):
    """What a model predicts: `offset + scale * output`, kept between `lowest` and `highest`."""

    name: str
    higher_is_better: bool | None
    offset: float
    scale: float
    lowest: float | None = None
    highest: float | None = None
    good: float | None = None  # The score of a right translation: the labels' better quartile.

    @classmethod
    def fit(cls, rows: LabelledPairs, settings: LabelSettings, *, as_cosine: bool) -> Self:
        """Scale labels to z-scores or, with `as_cosine`, to 0 for the worst and 1 for the best."""
        direction = settings.direction(rows.column)
        lowest, highest = rows.labels.min(), rows.labels.max()
        worst, best = (lowest, highest) if direction else (highest, lowest)
        return cls(
            name=rows.column,
            higher_is_better=direction,
            offset=worst if as_cosine else rows.labels.mean(),
            scale=best - worst if as_cosine else rows.labels.std(),
            lowest=lowest,
            highest=highest,
            good=np.quantile(rows.labels, 0.75 if direction else 0.25),
        )

    @property
    def sign(self) -> int:
        """1 if higher is better, or else -1. It has a meaning only if the direction is known."""
        return 1 if self.higher_is_better else -1

    @property
    def meaning(self) -> str:
        """The label in words, such as "hter, lower is better"."""
        better = {True: ", higher is better", False: ", lower is better", None: ""}
        return " ".join(self.name.split()) + better[self.higher_is_better]

    def require_same_scale(self, rows: LabelledPairs, scores: Floats) -> None:
        """Refuse rows labelled on another scale than in training. `scores` are the model's."""
        if self.lowest is None or self.highest is None:
            return
        least, most = rows.labels.min(), rows.labels.max()
        has_range = len(rows) >= _MIN_LABELS_FOR_RANGE and least < most
        if exceeds_scale(rows.labels, np.array([self.lowest, self.highest]), self.name) or (
            has_range and exceeds_scale(scores, rows.labels, self.name)
        ):
            raise UserError(
                f"'{rows.column}' is from {least:g} to {most:g} in these rows, and was from "
                f"{self.lowest:g} to {self.highest:g} in training. Put it on that scale."
            )

    def to_output(self, labels: Floats) -> Floats:
        """Convert labels to the network's targets."""
        return (labels - self.offset) / self.scale

    def to_score(self, outputs: Numbers) -> Numbers:
        """Convert outputs to the labels' units and clip to their range: HTER is never negative."""
        return self.clipped(self.offset + self.scale * outputs)

    def clipped(self, scores: Numbers) -> Numbers:
        return scores if self.lowest is None else scores.clip(self.lowest, self.highest)

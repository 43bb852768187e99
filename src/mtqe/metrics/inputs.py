"""What the metrics take: the gold labels of some rows, and a model's predictions for them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.integer]
Groups = Mapping[str, Rows]  # The rows of each language pair.


def numbered(names: Sequence[str]) -> Rows:
    """A number for each name, equal for equal names. Each empty name gets a number of its own."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name or i, len(numbers)) for i, name in enumerate(names)])


class Gold(NamedTuple):
    """The labels of some rows, and what else the metrics need to know about them."""

    labels: Floats
    sources: Rows  # A number for each row's source.
    systems: Rows  # A number for each row's system, or -1.
    major_errors: Floats  # From 0 to 1, or NaN.

    @classmethod
    def of(
        cls,
        labels: Floats,
        sources: Sequence[str] | None = None,
        systems: Sequence[str] | None = None,
        major_errors: Floats | None = None,
    ) -> Self:
        """Gold from each row's label and, if they are known, its source's text and system."""
        unnamed = [""] * len(labels)
        sources, systems = sources or unnamed, systems or unnamed
        known = np.where(list(map(bool, systems)), numbered(systems), -1)
        if major_errors is None:
            major_errors = np.full(len(labels), np.nan)
        return cls(labels, numbered(sources), known, major_errors)

    def take(self, rows: Rows) -> "Gold":
        return Gold._make(column[rows] for column in self)


class Predictions(NamedTuple):
    """A model's outputs for some rows. The scores rise with the gold's labels."""

    scores: Floats
    risks: Floats | None = None
    span_counts: Floats | None = None  # [rows, 4], from `spans.overlap_table`.

    def take(self, rows: Rows) -> "Predictions":
        others = (None if column is None else column[rows] for column in self[1:])
        return Predictions(self.scores[rows], *others)


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, or NaN where `whole` is 0."""
    return np.divide(part, np.where(np.greater(whole, 0), whole, np.nan))

"""Mixing data sets whose labels differ, by putting them all on the scale of the run's label."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import scipy  # It loads `stats` on first use, which takes half a second.
from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mtqe.datasets import catalog
from mtqe.errors import UserError
from mtqe.finetune.distillation import teacher_labelled
from mtqe.finetune.sampling import sampled
from mtqe.formats.options import ReadOptions, plain_name
from mtqe.labels.labelled import LabelledPairs, short_name
from mtqe.labels.scale import HIGHER_IS_BETTER, LabelSettings


class LabelledSet(LabelSettings):
    """A data set in a mix, with its own label."""

    data: str
    # `auto` keeps the run's own label as it is, and takes z-scores of any other.
    normalize: Literal["auto", "none", "z", "rank"] = "auto"
    weight: PositiveFloat = 1  # In the loss of the scores.
    rows: PositiveInt | None = None  # Take at most this many of each language pair.
    seed: NonNegativeInt = 0  # Another seed takes other `rows`.
    in_twos: bool = False  # Whether `rows` takes a better and a worse translation of each source.
    spans: bool = True  # Whether to learn from its word labels.
    teacher: str | None = None  # A model whose outputs are the labels.

    @model_validator(mode="after")
    def _one_label(self) -> Self:
        if self.teacher and self.column:
            raise ValueError("give `teacher` or `column`, not both.")
        return self


def _set_or_name(value: Any) -> Any:
    return LabelledSet.model_validate(value) if isinstance(value, dict) else value


SetOrName = Annotated[str | LabelledSet, BeforeValidator(_set_or_name)]


def names_of(sets: Sequence[str | LabelledSet]) -> list[str]:
    return [one if isinstance(one, str) else one.data for one in sets]


class _ReadSet(NamedTuple):
    """A data set's rows, with their labels as they were read."""

    settings: LabelledSet
    rows: LabelledPairs


class Mix:
    """Reads train and dev. The first set that is not normalised gives the run its label.

    The others get that label's mean and deviation in each language pair. If all are normalised, the
    label is a z-score.
    """

    def __init__(
        self, train: Sequence[str | LabelledSet], label: LabelSettings, options: ReadOptions
    ) -> None:
        self._label, self._options, self._column = label, options, label.column
        parts = self._read(train)
        own = [part.rows.labels for part in parts if self._normalization(part) == "none"]
        pooled = np.concatenate(own) if own else np.array([-1.0, 1.0])
        self._mean, self._deviation = pooled.mean(), pooled.std()
        self._column = self._column or "z_mean"
        self.train = self._joined(parts)

    def read(self, sets: Sequence[str | LabelledSet]) -> LabelledPairs:
        return self._joined(self._read(sets))

    def _read_set(self, one: LabelledSet, group: str) -> _ReadSet:
        if not one.teacher:
            return _ReadSet(one, LabelledPairs.read_one(one.data, one.column, group, self._options))
        rows = LabelledPairs.read_unlabelled(one.data, group, self._options)
        rows = sampled(rows, one.rows or len(rows), one.seed, one.in_twos)
        rows, direction = teacher_labelled(rows, one.teacher)
        known = {} if direction is None else {"higher_is_better": direction}
        return _ReadSet(one.model_copy(update=known), rows)

    def _read(self, sets: Sequence[str | LabelledSet]) -> list[_ReadSet]:
        names, parts = names_of(sets), []
        for one, name in zip(sets, names, strict=True):
            short = short_name(name, names)
            if isinstance(one, str):
                settings = LabelledSet(data=name, column=self._column)
                rows = LabelledPairs.read_one(name, self._column, short, self._options)
            else:
                # Two sets of one language pair are evaluated apart, since their raters differ.
                family = name.split("/")[0] if catalog.has(name) else short
                settings, rows = self._read_set(one, family)
                groups = [pair if pair == family else f"{family}/{pair}" for pair in rows.groups]
                rows = replace(rows, groups=groups)
            if settings.normalize in ("auto", "none") and not self._column:
                self._column = rows.column
            parts.append(_ReadSet(settings, rows))
        return parts

    def _normalization(self, part: _ReadSet) -> str:
        """The set's `normalize` setting, with `auto` resolved."""
        if part.settings.normalize != "auto":
            return part.settings.normalize
        return "none" if plain_name(part.rows.column) == plain_name(self._column or "") else "z"

    def _normalized(self, part: _ReadSet) -> LabelledPairs:
        """The set's rows, with labels on the scale and in the direction of the run's label."""
        settings, rows = part
        method, column = self._normalization(part), str(self._column)
        if method == "none":
            is_own = plain_name(rows.column) == plain_name(column)
            stated = settings.higher_is_better
            if stated is None and not is_own:
                stated = HIGHER_IS_BETTER.get(rows.column.lower())
            if stated is None or stated == self._label.direction(column):
                return rows
            raise UserError(
                f"The label of {settings.data} points the other way from the run's {column}. "
                "Give that set `normalize: z`."
            )
        direction = settings.direction(rows.column, f"{settings.data}'s ")
        sign = 1 if direction == self._label.direction(column) else -1
        labels = rows.labels.copy()
        for group in rows.by_group().values():
            values = scipy.stats.rankdata(labels[group]) if method == "rank" else labels[group]
            z_scores = sign * (values - values.mean()) / (values.std() or 1)
            labels[group] = self._mean + self._deviation * z_scores
        return replace(rows, labels=labels)

    def _joined(self, parts: Sequence[_ReadSet]) -> LabelledPairs:
        """All the sets' rows, each normalised, weighted and sampled as its settings say."""
        sets = []
        for part in parts:
            rows, settings = self._normalized(part), part.settings
            rows = replace(rows, weights=settings.weight * rows.weights)
            if not settings.spans:
                rows = replace(rows, spans=[None] * len(rows), source_spans=[None] * len(rows))
            if settings.rows:
                rows = sampled(rows, settings.rows, settings.seed, settings.in_twos)
            sets.append(rows)
        own = (part.rows.column for part in parts if self._normalization(part) == "none")
        return replace(LabelledPairs.join(sets), column=next(own, str(self._column)))

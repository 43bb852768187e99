"""Artificial rows, to mix into the training set and never into dev."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from random import Random
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from mtqe.config import FormerDefault, OneOrMore, Settings
from mtqe.data import reader
from mtqe.data.labels import Label, LabelledPairs
from mtqe.data.reader import Corpus
from mtqe.data.spans import Span, Spans
from mtqe.data.synthesis import BADNESS, damage
from mtqe.errors import UserError
from mtqe.formats.options import SOURCE, TRANSLATION, Column
from mtqe.formats.rows import LONGEST_SEGMENT, as_number

# The worst label is taken from this far into the training labels: z-scores have far outliers.
WORST_QUANTILE = 0.01
_NO_WORD_RIGHT = ("empty", "copied", "unrelated")


class Amount(Settings):
    count: NonNegativeInt | None = None
    share: float | None = Field(default=None, ge=0)  # Of the number of real rows.

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.count and self.share:
            raise ValueError("give `count` or `share`, not both.")
        return self

    def beside(self, real_rows: int) -> int:
        return self.count or round((self.share or 0) * real_rows)


class FromCorpora(Amount):
    data: OneOrMore[Corpus] = Field(default_factory=list)


class FromLabelled(Amount):
    data: OneOrMore[str] = Field(default_factory=list)
    first: Annotated[bool, FormerDefault(False)] = (
        True  # Or else among the real rows, in every epoch.
    )


class ArtificialSettings(Settings):
    parallel: FromCorpora = FromCorpora()
    synthesized: FromLabelled = FromLabelled()
    damaged: FromCorpora = FromCorpora()  # With no data, the better half of the real rows.
    # The best label is this quantile of the training labels, counted from the bad end.
    best_quantile: Annotated[float, Field(ge=0.5, le=1), FormerDefault(1.0)] = 0.9

    @property
    def parts(self) -> dict[str, FromCorpora | FromLabelled]:
        return {"parallel": self.parallel, "synthesized": self.synthesized, "damaged": self.damaged}

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        for name, part in self.parts.items():
            if (part.count or part.share) and not part.data and name != "damaged":
                raise ValueError(f"{name} needs `data`.")
            if part.data and part.count is None and part.share is None:
                raise ValueError(f"{name} needs a `count` or a `share`.")
        return self


class ArtificialRow(NamedTuple):
    source: str
    translation: str
    label: float
    spans: Spans | None = None


def _all_of(text: str) -> Spans:
    return (Span(0, len(text)),)


class Mixer:
    def __init__(
        self,
        settings: ArtificialSettings,
        real: LabelledPairs,
        label: Label,
        in_dev: Callable[[str], bool],
        seed: int,
    ) -> None:
        self._settings, self._real, self._in_dev, self._rng = settings, real, in_dev, Random(seed)
        self._sign = label.sign
        ends = np.quantile(self._sign * real.labels, [settings.best_quantile, WORST_QUANTILE])
        self._best, self._worst = self._sign * ends
        self.left_out = 0

    def _label(self, badness: float) -> float:
        return self._best + badness * (self._worst - self._best)

    def _draw(
        self, rows: Iterable[ArtificialRow], amount: Amount, name: str
    ) -> list[ArtificialRow]:
        """A random sample, in memory that does not grow with the corpus."""
        count = amount.beside(len(self._real))
        drawn = heapq.nsmallest(count, filter(self._usable, rows), lambda _: self._rng.random())
        if len(drawn) < count:
            raise UserError(
                f"artificial.{name} asks for {count:,} rows, but there are only {len(drawn):,}."
            )
        return drawn

    def _usable(self, row: ArtificialRow) -> bool:
        longest = max(len(row.source), len(row.translation))
        usable = bool(row.source.strip()) and longest <= LONGEST_SEGMENT
        usable = usable and not self._in_dev(row.source)
        self.left_out += not usable
        return usable

    def _good(self, corpora: list[Corpus]) -> Iterator[ArtificialRow]:
        for corpus in corpora:
            for source, target in corpus.pairs():
                if target.strip():
                    yield ArtificialRow(source, target, self._best)
                else:
                    self.left_out += 1

    def _synthesized(self, data: list[str]) -> Iterator[ArtificialRow]:
        """The real rows' label is kept. HTER or badness is spread from the best to the worst."""
        column = Column("label", (self._real.column, "badness", "hter"))
        for name in data:
            for row in reader.read(name, [SOURCE, TRANSLATION, column]):
                source, translation, cell = row.values
                value = as_number(cell, row.place)
                same = Column.named(self._real.column).among(row.names[2:])
                if not (same or 0 <= value <= 1):
                    raise UserError(f"{row.place}: {row.names[2]} is {cell}, and not from 0 to 1.")
                label = value if same else self._label(value)
                yield ArtificialRow(source, translation, label)

    def _damaged(self, settings: FromCorpora) -> list[ArtificialRow]:
        real = self._real
        better = np.argsort(-self._sign * real.labels, kind="stable")[: len(real) // 2]
        good = (ArtificialRow(real.sources[row], real.translations[row], 0) for row in better)
        drawn = self._draw(
            self._good(settings.data) if settings.data else good, settings, "damaged"
        )
        # An unrelated translation in another language would be too easy to see.
        groups, by_group = dict(zip(real.sources, real.groups, strict=True)), defaultdict(list)
        for row in drawn:
            by_group[groups.get(row.source)].append(row[:2])
        broken = (one for pairs in by_group.values() for one in damage(pairs, self._rng))
        return [
            ArtificialRow(
                source,
                text,
                self._label(BADNESS[kind]),
                _all_of(text) if kind in _NO_WORD_RIGHT else None,
            )
            for source, text, kind in broken
        ]

    def rows(self) -> dict[str, list[ArtificialRow]]:
        parallel, synthesized = self._settings.parallel, self._settings.synthesized
        return {
            "parallel": self._draw(self._good(parallel.data), parallel, "parallel"),
            "synthesized": self._draw(
                self._synthesized(synthesized.data), synthesized, "synthesized"
            ),
            "damaged": self._damaged(self._settings.damaged),
        }

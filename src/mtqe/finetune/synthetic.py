"""Synthetic rows, which a recipe's `artificial` section adds to train, and never to dev."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from mtqe.config import OneOrMore, Settings
from mtqe.datasets import reader
from mtqe.datasets.reader import Corpora, Corpus
from mtqe.errors import UserError
from mtqe.formats.options import SOURCE, TRANSLATION, Column
from mtqe.formats.rows import LONGEST_SEGMENT, parse_number
from mtqe.labels.labelled import LabelledPairs
from mtqe.labels.scale import Label
from mtqe.perturbation import lexicon
from mtqe.perturbation.kinds import BASIC_ERRORS, ERRORS, ErrorName, ErrorShares
from mtqe.perturbation.perturbed import Perturbed
from mtqe.perturbation.perturber import perturb_pairs
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Spans

# The worst label is this quantile of the training labels, because z-scores have extreme outliers.
_WORST_QUANTILE = 0.01
_LEXICON_PAIRS = 60_000  # A corpus lends its words and its near misses from at most this many.


class Amount(Settings):
    """How many synthetic rows to add: a count, or a share of the number of real rows."""

    count: NonNegativeInt | None = None
    share: float | None = Field(default=None, ge=0)
    weight: PositiveFloat = 1  # In the loss of the scores, where a real row has 1.

    @model_validator(mode="after")
    def _count_or_share(self) -> Self:
        if self.count and self.share:
            raise ValueError("give `count` or `share`, not both.")
        return self


class ParallelRows(Amount):
    """Pairs from parallel text, which get the best label."""

    data: OneOrMore[Corpus] = Field(default_factory=list)
    # All have one label, so at full weight they teach the model to score everything alike.
    weight: PositiveFloat = 0.1
    errorless: bool = False  # Whether they also teach that no word is wrong, and that risk is 0.


class PerturbedRows(Amount, ErrorShares):
    """Perturbed pairs from `data` or, if that is empty, from the better half of the real rows."""

    data: Corpora = Field(default_factory=list)
    temperature: float = Field(default=1, ge=1)
    # Above 0, each row is trained beside its good pair, and a ranking loss sets the two apart.
    ranking_weight: float = Field(default=0, ge=0)
    # Their labels lie far below most real ones, so at full weight they make up most of the loss.
    weight: PositiveFloat = 0.15
    kinds: list[ErrorName] = Field(default=BASIC_ERRORS, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _all_kinds_of_the_mix(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("mix") == "broad":
            return {"kinds": ERRORS, **values}
        return values

    @model_validator(mode="after")
    def _has_an_error(self) -> Self:
        self.require_the_mix_of(self.kinds)
        return self.require_an_error(self.kinds)


class SynthesizedRows(Amount):
    """Rows from files that already hold synthetic translations and their labels."""

    data: OneOrMore[str] = Field(default_factory=list)
    # Train on these once, before the real rows. If false, they are mixed into every epoch.
    first: bool = True


class SyntheticSettings(Settings):
    parallel: ParallelRows = ParallelRows()
    synthesized: SynthesizedRows = SynthesizedRows()
    damaged: PerturbedRows = PerturbedRows()
    # The best label is this quantile of the training labels, counted from the bad end.
    best_quantile: float = Field(default=0.9, ge=0.5, le=1)

    @property
    def parts(self) -> dict[str, ParallelRows | SynthesizedRows | PerturbedRows]:
        return {"parallel": self.parallel, "synthesized": self.synthesized, "damaged": self.damaged}

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        for name, part in self.parts.items():
            if (part.count or part.share) and not part.data and name != "damaged":
                raise ValueError(f"{name} needs `data`.")
            if part.data and part.count is None and part.share is None:
                raise ValueError(f"{name} needs a `count` or a `share`.")
        return self


class SyntheticRow(NamedTuple):
    source: str
    translation: str
    label: float
    spans: Spans | None = None
    major_error: float = np.nan
    source_spans: Spans | None = None


class Sampler:
    """Samples synthetic rows, and labels them on the scale of the `real` rows.

    It passes over rows that are empty, too long or `in_dev`, and counts those in `left_out`.
    """

    def __init__(
        self,
        settings: SyntheticSettings,
        real: LabelledPairs,
        label: Label,
        in_dev: Callable[[str], bool],
        seed: int,
    ) -> None:
        self._settings, self._real, self._in_dev, self._rng = settings, real, in_dev, Random(seed)
        self._sign = label.sign
        quantiles = np.quantile(self._sign * real.labels, [settings.best_quantile, _WORST_QUANTILE])
        self._best, self._worst = self._sign * quantiles
        self.left_out = 0

    def _label(self, badness: float) -> float:
        """The label for a `badness` from 0, the best label, to 1, the worst."""
        return self._best + badness * (self._worst - self._best)

    def _count(self, name: str) -> int:
        amount = self._settings.parts[name]
        return amount.count or round((amount.share or 0) * len(self._real))

    def _require_enough(self, name: str, rows: int) -> None:
        if rows < (wanted := self._count(name)):
            raise UserError(
                f"artificial.{name} asks for {wanted:,} rows, but there are only {rows:,}."
            )

    def _drawn(
        self, rows: Iterable[SyntheticRow], most: int, in_order: bool = False
    ) -> list[SyntheticRow]:
        """A random sample of the usable rows, in memory that does not grow with the corpus."""
        usable = enumerate(filter(self._usable, rows))
        drawn = heapq.nsmallest(most, usable, lambda _: self._rng.random())
        return [row for _, row in (sorted(drawn) if in_order else drawn)]

    def _sample(self, rows: Iterable[SyntheticRow], name: str) -> list[SyntheticRow]:
        sample = self._drawn(rows, self._count(name))
        self._require_enough(name, len(sample))
        return sample

    def _usable(self, row: SyntheticRow) -> bool:
        longest = max(len(row.source), len(row.translation))
        usable = bool(row.source.strip()) and longest <= LONGEST_SEGMENT
        usable = usable and not self._in_dev(row.source)
        self.left_out += not usable
        return usable

    def _parallel(self, corpora: Sequence[Corpus]) -> Iterator[SyntheticRow]:
        labels = ((), 0.0, ()) if self._settings.parallel.errorless else (None, np.nan, None)
        for corpus in corpora:
            for source, target in corpus.pairs():
                if target.strip():
                    yield SyntheticRow(source, target, self._best, *labels)
                else:
                    self.left_out += 1

    def _synthesized(self, data: list[str]) -> Iterator[SyntheticRow]:
        """The real rows' label column is used as it is. HTER or badness is mapped to its range."""
        column = Column("label", (self._real.column, "badness", "hter"))
        for name in data:
            for row in reader.read(name, [SOURCE, TRANSLATION, column]):
                source, translation, cell = row.values
                value = parse_number(cell, row.location)
                same_label = Column.named(self._real.column).among(row.names[2:])
                if not (same_label or 0 <= value <= 1):
                    raise UserError(
                        f"{row.location}: {row.names[2]} is {cell}, and not from 0 to 1."
                    )
                label = value if same_label else self._label(value)
                yield SyntheticRow(source, translation, label)

    def _perturbed_real_rows(self, settings: PerturbedRows) -> Iterator[Perturbed]:
        real = self._real
        better_half = np.argsort(-self._sign * real.labels, kind="stable")[: len(real) // 2]
        good = (SyntheticRow(real.sources[row], real.translations[row], 0) for row in better_half)
        # Each group is perturbed apart: an unrelated translation in another language is too easy.
        group_of = dict(zip(real.sources, real.groups, strict=True))
        stated = dict(zip(real.groups, real.lang_pairs, strict=True))
        by_group = defaultdict(list)
        for row in self._sample(good, "damaged"):
            by_group[group_of[row.source]].append(Segment(row.source, row.translation))
        for group, pairs in by_group.items():
            lexicons = lexicon.of_corpus(pairs, stated[group])
            yield from perturb_pairs(pairs, lexicons, self._rng, settings.kinds, settings)

    def _perturbed_corpora(self, settings: PerturbedRows) -> Iterator[Perturbed]:
        """Perturb pairs that are drawn from the corpora.

        A corpus's share is its weight times its size to the power of 1/temperature.
        """
        wanted, pools, keys = self._count("damaged"), [], []
        for number, corpus in enumerate(settings.data):
            counter = count()  # It counts the corpus's pairs as they stream past.
            rows = (row for row, _ in zip(self._parallel([corpus]), counter, strict=False))
            # The broad mix borrows from a document's next sentence, and a catalogue's next string.
            drawn = self._drawn(rows, max(wanted, _LEXICON_PAIRS), settings.mix == "broad")
            pools.append([Segment(row.source, row.translation) for row in drawn])
            share = corpus.weight * next(counter) ** (1 / settings.temperature)
            size = len(pools[-1])
            # Sorting by exponential draws is sampling by weight without replacement.
            keys += [(self._rng.expovariate(share / size), number, row) for row in range(size)]
        self._require_enough("damaged", len(keys))
        chosen = defaultdict(set)
        for _, number, row in heapq.nsmallest(wanted, keys):
            chosen[number].add(row)
        lexicons = {
            number: lexicon.of_corpus(pools[number], settings.data[number].stated_pair)
            for number in sorted(chosen)
        }
        everyones = list(lexicons.values())
        for number, own in lexicons.items():
            yield from perturb_pairs(
                pools[number], own, self._rng, settings.kinds, settings, chosen[number], everyones
            )

    def _perturbed(self, settings: PerturbedRows) -> list[SyntheticRow]:
        """The perturbed rows and then, for a ranking loss, their good pairs in the same order."""
        perturb = self._perturbed_corpora if settings.data else self._perturbed_real_rows
        perturbed, good = [], []
        for one in perturb(settings):
            label, is_major = self._label(one.badness), one.severity == "major"
            perturbed.append(
                SyntheticRow(*one.bad.texts, label, one.spans, is_major, one.source_spans)
            )
            good.append(SyntheticRow(*one.good.texts, self._best, (), 0, ()))
        return perturbed + good if settings.ranking_weight else perturbed

    def rows(self) -> dict[str, list[SyntheticRow]]:
        """The rows of each part of the settings, by its name."""
        parallel, synthesized = self._settings.parallel, self._settings.synthesized
        return {
            "parallel": self._sample(self._parallel(parallel.data), "parallel"),
            "synthesized": self._sample(self._synthesized(synthesized.data), "synthesized"),
            "damaged": self._perturbed(self._settings.damaged),
        }

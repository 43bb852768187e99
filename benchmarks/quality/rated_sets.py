"""The sets of people's ratings that the default model is judged by, and their figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchmarks.common import scores_of
from benchmarks.quality import figures
from benchmarks.quality.figures import Estimates, Figure
from mtqe import Estimate, metrics
from mtqe.datasets import reader
from mtqe.formats.options import Column
from mtqe.labels.labelled import LabelledPairs, rows_by_name
from mtqe.labels.scale import HIGHER_IS_BETTER
from mtqe.metric_names import Metric
from mtqe.metrics import Floats, Gold, Predictions, Rows, pairwise
from mtqe.texts import spans

_DOC, _DOMAIN = Column.named("doc"), Column.named("domain")


class Difference(NamedTuple):
    """By how much two translations' ratings must differ, for one to be clearly the better."""

    column: str
    least: float


class RatedSet(NamedTuple):
    data: str
    metrics: Sequence[Metric]
    difference: Difference | None = None  # If given, accuracy within a source is measured too.
    splits: Sequence[str] = ("dev", "test")
    tokens: int | None = None  # A larger set is sampled down to about so many.
    translations: int | None = None  # A sample has at most so many different ones of a source.
    targets: Mapping[str, str] = {}  # By metric. One with a sign is a lead over `builtin:large-1`.


_MQM, _WITHIN = Difference("mqm", 1), "within a source"
SETS = {
    "wmt20": RatedSet(
        "wmt20-mqm/*/{split}", ["spearman"], _MQM, tokens=400_000, targets={_WITHIN: "+.05"}
    ),
    "wmt21": RatedSet("wmt21-mqm/*/{split}", ["spearman"], _MQM, targets={_WITHIN: "+.05"}),
    "wmt24-chat": RatedSet(
        "wmt24-chat/*/{split}", ["spearman"], Difference("rating", 10), targets={_WITHIN: "+.04"}
    ),
    "wmt22-chat": RatedSet("wmt22-chat/*/{split}", ["spearman", "span_f1"], _MQM),
    "wmt24": RatedSet(
        "wmt24-esa/*/{split}",
        ["spearman", "span_f1", "risk_auc"],
        Difference("esa", 10),
        tokens=400_000,
        translations=8,
        targets={_WITHIN: "+.04"},
    ),
    "wmt22": RatedSet(
        "wmt22-mqm/*/dev", ["spearman"], splits=["dev"], targets={"spearman": "+.07"}
    ),
    "spans": RatedSet(
        "wmt23-mqm/*/dev", ["span_f1", "risk_auc"], splits=["dev"], targets={"span_f1": ".35"}
    ),
    "critical": RatedSet(
        "wmt21-critical/*/dev", ["auc", "risk_auc"], splits=["dev"], targets={"auc": ".77"}
    ),
    "talks": RatedSet(
        "wmt23-mqm/*/test", ["spearman", "risk_auc"], splits=["test"], tokens=50_000, translations=2
    ),
    "bio": RatedSet(
        "bio-mqm/*/{split}", ["spearman", "span_f1", "risk_auc"], tokens=200_000, translations=2
    ),
    "mlqe": RatedSet("mlqe/*/{split}", ["pearson"], targets={"pearson": ".69 on test"}),
}
# For comparing short training runs. Most of it is chat, on which no model is trained.
QUICK_SETS = {
    name: SETS[name]._replace(tokens=tokens, translations=5, metrics=own_metrics, targets={})
    for name, tokens, own_metrics in [
        ("wmt24-chat", 120_000, []),
        ("wmt22-chat", 55_000, []),
        ("wmt20", 45_000, []),
        ("wmt24", 48_000, []),
        ("wmt22", 40_000, ["spearman"]),
        ("critical", 18_000, ["auc"]),
        ("mlqe", 14_000, ["pearson"]),
    ]
}


@dataclass(frozen=True)
class Rated:
    """The rows of a rated set, with labels that rise with quality."""

    rows: LabelledPairs
    ratings: Floats  # In the column of the set's `difference`, or else the labels.
    items: Rows  # The same number for the translations of one source, document and language pair.
    domains: list[str]

    @classmethod
    def read(cls, one: RatedSet, split: str) -> "Rated":
        data = one.data.format(split=split)
        rows = LabelledPairs.read([data], None)
        if not HIGHER_IS_BETTER[rows.column]:
            rows = replace(rows, labels=-rows.labels)
        if rows.column == "critical":  # The verdict, in place of the share of raters.
            rows = replace(rows, major_errors=-rows.labels)
        column = one.difference.column if one.difference else rows.column
        table = list(reader.read(data, [Column.named(column)]))
        ratings = (
            np.array([float(row.values[0]) for row in table]) if one.difference else rows.labels
        )
        places = zip(rows.lang_pairs, (row.get(_DOC) for row in table), rows.sources, strict=True)
        items = metrics.numbered(list(map("\t".join, places)))
        return cls(rows, ratings, items, [row.get(_DOMAIN) for row in table])

    def take(self, rows: Rows) -> "Rated":
        domains = [self.domains[row] for row in rows]
        return Rated(self.rows.take(rows), self.ratings[rows], self.items[rows], domains)

    def _sampled_sources(self, rows: Rows, most_translations: int | None) -> Iterator[list[int]]:
        """The rows of each source in a random order, with at most so many distinct translations."""
        rng = np.random.default_rng(0)
        by_item: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row in rng.permutation(rows):
            by_item[self.items[row]][self.rows.translations[row]].append(row)
        for item in rng.permutation(sorted(by_item)):
            translations = list(by_item[item].values())[:most_translations]
            yield [row for same in translations for row in same]

    def _has_clear_pair(self, rows: Sequence[int], least: float) -> bool:
        """Whether two different translations among `rows` are rated at least so far apart."""
        texts, ratings = self.rows.translations, self.ratings
        return any(
            texts[a] != texts[b] and ratings[a] - ratings[b] >= least for a in rows for b in rows
        )

    def sample(self, one: RatedSet) -> "Rated":
        """Whole sources, up to an equal share of the set's `tokens` in each language pair.

        If the set has no `metrics`, only sources that count for accuracy within a source are taken.
        """
        if one.tokens is None:
            return self
        by_lang_pair, pairs, kept = self.rows.by_lang_pair(), self.rows.pairs, []
        for rows in by_lang_pair.values():
            tokens_left = one.tokens / len(by_lang_pair)
            for own in self._sampled_sources(rows, one.translations):
                if tokens_left <= 0:
                    break
                if one.metrics or self._has_clear_pair(own, one.difference.least):
                    kept += own
                    tokens_left -= sum(map(tokens_in, {pairs[row] for row in own}))
        return self.take(np.sort(kept))

    def agreements(self, scores: Floats, least: float) -> Floats:
        """For each source: the clear pairs that the scores order rightly, and all of them."""
        gold = Gold.of(self.ratings)._replace(sources=self.items)
        return pairwise.clear_agreements(scores, gold, least)

    @property
    def item_sources(self) -> list[str]:
        """The text of each source in `agreements`, which other language pairs may have too."""
        return [self.rows.sources[row] for row in np.unique(self.items, return_index=True)[1]]


def tokens_in(pair: Sequence[str]) -> float:
    """About how many of XLM-R's tokens a pair has. It needs no model, so all get the same rows."""
    return 4 + len("".join(pair).encode()) / 4


def predictions(estimates: Sequence[Estimate], rows: LabelledPairs) -> Predictions:
    risks = None if estimates[0].risk is None else np.array([one.risk for one in estimates])
    found, texts = [one.spans for one in estimates], rows.translations
    counts = spans.overlap_table(found, rows.spans, texts, texts)
    return Predictions(scores_of(estimates), risks, counts)


class Agreements(NamedTuple):
    """How often each model, and last the longer translation, is right within each source."""

    terms: Floats  # [models + 1, 2, sources], as `Rated.agreements` gives them.
    sources: list[str]
    rows: int

    @classmethod
    def of(cls, rated: Rated, estimates: Estimates, least: float) -> "Agreements":
        lengths = np.array([len(text) for text in rated.rows.translations], float)
        all_scores = [*map(scores_of, estimates), lengths]
        terms = np.array([rated.agreements(scores, least) for scores in all_scores])
        return cls(terms, rated.item_sources, len(rated.rows))

    @classmethod
    def pooled(cls, sets: Sequence["Agreements"]) -> "Agreements":
        """The sources of several sets, each with the same weight, however many pairs it has."""
        terms = np.concatenate([one.terms for one in sets], axis=2)
        sources = [source for one in sets for source in one.sources]
        return cls(terms / np.maximum(terms[:, 1:], 1), sources, sum(one.rows for one in sets))

    def figure(self, title: str) -> Figure:
        figure = figures.ratio_figure(title, self.terms, metrics.numbered(self.sources))
        *values, longer = figure.values
        return Figure(title, self.rows, values, figure.resamples[:-1], max(longer, 1 - longer))


def _parts(rated: Rated) -> dict[str, Rows]:
    """The rows of each language pair and, if there are several, of each domain."""
    domains = rows_by_name(rated.domains)
    parts = rated.rows.by_lang_pair() | (domains if len(domains) > 1 else {})
    return {f"  {name}": rows for name, rows in parts.items()}


def _of_rows(estimates: Estimates, rows: Rows) -> Estimates:
    return [[own[row] for row in rows] for own in estimates]


def quality_figures(
    name: str, one: RatedSet, rated: Rated, estimates: Estimates, detailed: bool
) -> Iterator[Figure]:
    """A set's accuracy within a source and its metrics, and if `detailed` those of its parts."""
    parts = _parts(rated) if detailed else {}
    if one.difference:
        least = one.difference.least
        figure = Agreements.of(rated, estimates, least).figure(f"{name}: {_WITHIN}")
        yield figure._replace(target=one.targets.get(_WITHIN, ""))
        for title, rows in parts.items():
            yield Agreements.of(rated.take(rows), _of_rows(estimates, rows), least).figure(title)
    gold, groups, texts = rated.rows.gold, rated.rows.by_group(), rated.rows.translations
    systems = [predictions(own, rated.rows) for own in estimates]
    for metric in one.metrics:
        figure = figures.metric_figure(f"{name}: {metric}", metric, systems, gold, groups, texts)
        yield figure._replace(target=one.targets.get(metric, ""))
        for title, rows in parts.items():
            shared = {group: np.intersect1d(own, rows) for group, own in groups.items()}
            within = {group: own for group, own in shared.items() if len(own) > 1}
            values = [figures.mean_over_groups(metric, own, gold, within) for own in systems]
            yield Figure(title, len(rows), values)


def acceptance_figures(
    name: str, rated: Rated, estimates: Estimates, detailed: bool
) -> Iterator[Figure]:
    """Whether the guarantee of acceptance holds on a set, and how many right rows it accepts."""
    is_bad, sources = rated.rows.major_errors >= 0.5, metrics.numbered(rated.rows.sources)
    accepted = np.array([figures.accepted(own) for own in estimates])
    if np.isnan(rated.rows.major_errors).all() or np.isnan(accepted).all():
        return
    measures = [
        ("major errors among the accepted", "the guarantee", [[a * is_bad, a] for a in accepted]),
        ("right rows accepted", "a third", [[a * ~is_bad, ~is_bad] for a in accepted]),
    ]
    for measure, target, terms in measures:
        yield figures.ratio_figure(f"{name}: {measure}", np.array(terms), sources, target)
        for title, rows in _parts(rated).items() if detailed else ():
            yield figures.ratio_figure(title, np.array(terms)[..., rows], sources[rows])
    yield Figure(f"{name}: major errors among all", len(is_bad), [is_bad.mean()] * len(estimates))

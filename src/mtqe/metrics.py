"""Sentence-level and word-level metrics, with confidence intervals and significance tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy  # It loads `stats` on first use, which takes half a second.
from numpy.typing import ArrayLike, NDArray

from mtqe.metric_names import NEEDS, Metric

RESAMPLES = 2000
# Scores that vary by less than this share of the labels' standard deviation count as constant.
LEAST_SPREAD = 0.001
FEWEST_SOURCES = 10  # Resamples of fewer give no intervals and no p-values.
_MOST_COMPARED_AT_ONCE = 100  # Rows. Up to here, comparing all pairs is faster than sorting.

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


def sentence_metrics(predicted: ArrayLike, gold: ArrayLike) -> dict[str, float]:
    """Pearson, Spearman, MAE and RMSE. A correlation with a constant is NaN."""
    predicted, gold = np.asarray(predicted, np.float64), np.asarray(gold, np.float64)
    varied = np.ptp(predicted) > 0 and np.ptp(gold) > 0
    errors = predicted - gold
    return {
        "pearson": float(scipy.stats.pearsonr(predicted, gold).statistic) if varied else np.nan,
        "spearman": float(scipy.stats.spearmanr(predicted, gold).statistic) if varied else np.nan,
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt(np.square(errors).mean())),
    }


def auc(scores: Floats, positive: NDArray[np.bool_]) -> float:
    """The chance that a positive row outscores a negative one, with a tie as half. NaN if none."""
    hits, others = int(positive.sum()), int((~positive).sum())
    excess = scipy.stats.rankdata(scores)[positive].sum() - hits * (hits + 1) / 2
    return float(excess / (hits * others)) if hits and others else np.nan


def _unequal_pairs(values: Floats) -> float:
    """How many pairs of the values differ."""
    _, counts = np.unique(values, return_counts=True)
    return (len(values) ** 2 - np.square(counts).sum()) / 2


def _agreement(scores: Floats, labels: Floats) -> tuple[float, float]:
    """Of the pairs of rows whose labels differ: how many the scores order alike, and how many.

    A tie of the scores counts as half.
    """
    pairs = _unequal_pairs(labels)
    # `lead` is the number of pairs that are ordered alike, less those that are ordered otherwise.
    if len(labels) <= _MOST_COMPARED_AT_ONCE:
        lead = (np.sign(scores[:, None] - scores) * np.sign(labels[:, None] - labels)).sum() / 2
    else:
        tau = np.nan_to_num(scipy.stats.kendalltau(scores, labels).statistic)
        lead = tau * np.sqrt(_unequal_pairs(scores) * pairs)
    return (pairs + lead) / 2, pairs


def _rows_by_source(gold: Gold) -> list[Rows]:
    order = np.argsort(gold.sources, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(gold.sources[order])) + 1)


def _source_agreements(scores: Floats, gold: Gold) -> Floats:
    """The `_agreement` among each source's translations, as [2, sources]."""
    sources = _rows_by_source(gold)
    return np.transpose(
        [_agreement(scores[r], gold.labels[r]) if len(r) > 1 else (0.0, 0.0) for r in sources]
    )


def _share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, or NaN where `whole` is 0."""
    return np.divide(part, np.where(np.greater(whole, 0), whole, np.nan))


def span_f1(counts: Floats) -> dict[str, float]:
    """Character F1 from the rows' `span_counts`, with the severities and without."""
    graded, plain, predicted, gold = counts.sum(0)
    names = {"span_f1": graded, "span_f1_any_severity": plain}
    return {name: float(_share(2 * hits, predicted + gold)) for name, hits in names.items()}


def _is_binary(gold: Gold) -> bool:
    return len(np.unique(gold.labels)) == 2


def _source_accuracy(predicted: Predictions, gold: Gold) -> float:
    """How often the scores order two translations of one source as the labels do."""
    return float(_share(*_source_agreements(predicted.scores, gold).sum(1)))


def _system_accuracy(predicted: Predictions, gold: Gold) -> float:
    """How often the mean scores order two MT systems as their mean labels do."""
    known = gold.systems >= 0
    _, systems, rows = np.unique(gold.systems[known], return_inverse=True, return_counts=True)
    means = (np.bincount(systems, side[known]) / rows for side in (predicted.scores, gold.labels))
    return float(_share(*_agreement(*means)))


def _risk_auc(predicted: Predictions, gold: Gold) -> float:
    known = ~np.isnan(gold.major_errors)
    if predicted.risks is None:
        return np.nan
    return auc(predicted.risks[known], gold.major_errors[known] >= 0.5)


def _span_f1(predicted: Predictions, gold: Gold) -> float:
    counts = predicted.span_counts
    return span_f1(counts)["span_f1"] if counts is not None and counts[:, 3].any() else np.nan


def _kendall(predicted: Predictions, gold: Gold) -> float:
    return float(scipy.stats.kendalltau(predicted.scores, gold.labels).statistic)


def _wins(predicted: Predictions, gold: Gold) -> float:
    """How often a source's right translation outscores its wrong one."""
    return _source_accuracy(predicted, gold) if _is_binary(gold) else np.nan


def _auc(predicted: Predictions, gold: Gold) -> float:
    return auc(predicted.scores, gold.labels > gold.labels.min()) if _is_binary(gold) else np.nan


# Each is NaN where the rows lack what it `NEEDS`.
_FURTHER: dict[Metric, Callable[[Predictions, Gold], float]] = {
    "kendall": _kendall,
    "source_accuracy": _source_accuracy,
    "system_accuracy": _system_accuracy,
    "wins": _wins,
    "auc": _auc,
    "risk_auc": _risk_auc,
    "span_f1": _span_f1,
}


def all_metrics(predicted: Predictions, gold: Gold) -> dict[str, float]:
    """The `sentence_metrics`, Kendall's tau-b, and every other metric that the rows allow."""
    values = sentence_metrics(predicted.scores, gold.labels)
    for name, measure in _FURTHER.items():
        value = measure(predicted, gold)
        if name not in NEEDS or not np.isnan(value):
            values[name] = value
    return values


def mean_metrics(by_group: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each metric's mean over the groups that have it."""
    names = dict.fromkeys(name for group in by_group for name in group)
    return {n: float(np.mean([group[n] for group in by_group if n in group])) for n in names}


def dev_metrics(
    predicted: Predictions, gold: Gold, groups: Groups, metric: Metric = "pearson"
) -> dict[str, float]:
    """Average the metrics over language pairs. Pooling would reward telling the pairs apart.

    Each pair's own Pearson and `metric` are given too.
    """
    measured = (all_metrics(predicted.take(rows), gold.take(rows)) for rows in groups.values())
    # A correlation with a constant is NaN, which counts as 0 here.
    by_group = [{name: float(np.nan_to_num(one[name])) for name in one} for one in measured]
    metrics = {f"dev_{name}": value for name, value in mean_metrics(by_group).items()}
    if len(groups) == 1:
        return metrics
    for name in ("pearson", metric):
        named = zip(groups, by_group, strict=True)
        metrics |= {f"dev_{name}/{group}": own[name] for group, own in named if name in own}
    return metrics


def selection_key(metrics: Mapping[str, float], metric: Metric) -> str:
    """The dev metric that models are selected by. A predictor has only its loss."""
    return f"dev_{metric}" if "dev_pearson" in metrics else "dev_loss"


def selection_metric(metrics: Mapping[str, float], metric: Metric) -> float:
    """The value to select a model by, where higher is better."""
    key = selection_key(metrics, metric)
    return -metrics[key] if key == "dev_loss" else metrics.get(key, -np.inf)


def effective_size(sources: Rows) -> float:
    """How many independent rows these are worth, if the rows of one source are alike (Kish 1965).

    `sources` has a number for each row's source.
    """
    return float(len(sources) ** 2 / np.square(np.bincount(sources)).sum())


def sample_size(sources: Rows) -> float:
    """The `effective_size` of rows to resample, or NaN if they have too few distinct sources."""
    return effective_size(sources) if len(np.unique(sources)) >= FEWEST_SOURCES else np.nan


def _units(sources: Rows, pool: Rows | None) -> tuple[Rows, int]:
    """The index of each row's source in `pool`, by default the rows' own, and the pool's size."""
    pool = np.unique(sources) if pool is None else pool
    return np.searchsorted(pool, sources), len(pool)


def _draws(count: int, seed: int) -> Iterator[Rows]:
    """How often each bootstrap resample holds each of `count` items."""
    rng = np.random.default_rng(seed)
    return (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))


def resampled_sums(table: Floats, seed: int = 0) -> Floats:
    """Sum each quantity over bootstrap resamples: [quantities, rows] to [quantities, resamples]."""
    return np.array([table @ counts for counts in _draws(table.shape[1], seed)]).T


def bootstrap(
    predicted: Floats,
    gold: Floats,
    seed: int = 0,
    sources: Rows | None = None,
    pool: Rows | None = None,
) -> dict[str, Floats]:
    """The `sentence_metrics` on bootstrap resamples, which one seed pairs across predictions.

    A source's translations are drawn together. Sources are drawn from the sorted `pool`, or else
    from the rows' own. Spearman uses the ranks in the whole set, and does not rank each resample
    again.
    """
    centred = [
        side - side.mean()
        for side in (predicted, gold, *scipy.stats.rankdata([predicted, gold], axis=1))
    ]
    terms = [term for x, y in (centred[:2], centred[2:]) for term in (x, y, x * x, y * y, x * y)]
    terms += [np.abs(predicted - gold), np.square(predicted - gold), np.ones(len(gold))]
    if sources is not None:
        units, count = _units(sources, pool)
        terms = [np.bincount(units, term, count) for term in terms]
    sums = resampled_sums(np.array(terms), seed)
    means = _share(sums, sums[-1])

    def correlation(x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
        spread = (xx - x * x) * (yy - y * y)
        varied = spread > 1e-12 * xx * yy
        return np.where(varied, xy - x * y, 0) / np.sqrt(np.where(varied, spread, 1))

    return {
        "pearson": correlation(*means[:5]),
        "spearman": correlation(*means[5:10]),
        "mae": means[10],
        "rmse": np.sqrt(means[11]),
    }


def resampled(
    metric: Metric, predicted: Predictions, gold: Gold, seed: int = 0, pool: Rows | None = None
) -> Floats:
    """Any metric on the resamples of `bootstrap`. It is NaN on one that lacks what it needs."""
    if metric in ("pearson", "spearman"):
        return bootstrap(predicted.scores, gold.labels, seed, gold.sources, pool)[metric]
    units, count = _units(gold.sources, pool)
    if metric in ("source_accuracy", "wins"):
        agreements = np.zeros((2, count))
        agreements[:, np.unique(units)] = _source_agreements(predicted.scores, gold)
        return _share(*resampled_sums(agreements, seed))
    drawn = (np.repeat(range(len(units)), times[units]) for times in _draws(count, seed))
    measure = _FURTHER[metric]
    return np.array(
        [measure(predicted.take(r), gold.take(r)) if len(r) > 1 else np.nan for r in drawn]
    )


class Resamples(NamedTuple):
    """A statistic on bootstrap resamples, and the `sample_size` of the rows that they came from.

    Resamples of a small sample vary too little. Its intervals and p-values are widened as Student's
    t is against the normal distribution (the expanded percentile interval of Hesterberg 2015).
    """

    values: Floats
    size: float

    def minus(self, other: "Resamples") -> "Resamples":
        """The gain over another system's statistic on the same resamples."""
        return Resamples(self.values - other.values, self.size)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval. Both ends are NaN if the sources are too few."""
        if np.isnan(self.size):
            return np.nan, np.nan
        t = scipy.stats.t.isf(0.025, self.size - 1)
        tail = scipy.stats.norm.sf(t * np.sqrt(self.size / (self.size - 1)))
        return confidence_interval(self.values, tail)

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the statistic's being 0, or NaN if the sources are too few."""
        rarer = min((self.values <= 0).sum(), (self.values >= 0).sum())
        tail = min(0.5, (rarer + 1) / (np.isfinite(self.values).sum() + 1))
        t = scipy.stats.norm.isf(tail) * np.sqrt((self.size - 1) / self.size)
        return float(2 * scipy.stats.t.sf(t, self.size - 1))


def resampled_mean(metric: Metric, predicted: Predictions, gold: Gold, groups: Groups) -> Resamples:
    """The resamples of a metric's mean over those groups that have it.

    Groups that have sources in common are resampled together, and the others independently.
    """
    parts = [(predicted.take(rows), gold.take(rows)) for rows in groups.values()]
    usable = [part for part in parts if metric in all_metrics(*part)]
    sources = [set(own.sources.tolist()) for _, own in usable]
    overlaps = np.array([[not one.isdisjoint(other) for other in sources] for one in sources])
    _, seeds = scipy.sparse.csgraph.connected_components(overlaps)
    values = []
    for part, seed in zip(usable, seeds, strict=True):
        pool = set().union(*(sources[group] for group in np.flatnonzero(seeds == seed)))
        values.append(resampled(metric, *part, seed, np.array(sorted(pool))))
    smallest = np.min([sample_size(own.sources) for _, own in usable])
    return Resamples(np.mean(values, axis=0), float(smallest))


def confidence_interval(resamples: Floats, tail: float = 0.025) -> tuple[float, float]:
    """The percentile interval of bootstrap resamples, which leaves out a `tail` at each end."""
    defined = resamples[~np.isnan(resamples)]
    low, high = np.quantile(defined, [tail, 1 - tail]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


def williams_p_value(predicted: Floats, baseline: Floats, gold: Floats, rows: float) -> float:
    """Williams's two-sided test of equal Pearsons with the gold (Graham and Baldwin 2014).

    `rows` is how many independent rows these are worth: their `sample_size`.
    """
    if not (rows >= 4 and all(map(np.ptp, (predicted, baseline, gold)))):
        return np.nan
    matrix = np.asarray(np.corrcoef([gold, predicted, baseline]))
    first, second, between = matrix[0, 1], matrix[0, 2], matrix[1, 2]
    spread = 2 * np.linalg.det(matrix) * (rows - 1) / (rows - 3)
    spread += (first + second) ** 2 / 4 * (1 - between) ** 3
    t = (first - second) * np.sqrt((rows - 1) * (1 + between) / max(spread, 1e-18))
    return float(2 * scipy.stats.t.sf(abs(t), rows - 3))


def gain_interval(
    metric: Metric, predicted: Predictions, baseline: Predictions, gold: Gold, groups: Groups
) -> tuple[float, float]:
    """The 95% interval of the gain over the baseline, in a metric's mean across the groups."""
    ours, theirs = (resampled_mean(metric, one, gold, groups) for one in (predicted, baseline))
    return ours.minus(theirs).interval


def _mcc(hits: ArrayLike, flagged: ArrayLike, bad: ArrayLike, total: ArrayLike) -> Floats:
    """Matthews' correlation, from the counts of items predicted bad, truly bad, and both (hits)."""
    hits, flagged, bad, total = (np.asarray(n, np.float64) for n in (hits, flagged, bad, total))
    spread = np.sqrt(flagged * (total - flagged) * bad * (total - bad))
    return (hits * total - flagged * bad) / np.maximum(spread, 1)


def word_metrics(predicted: ArrayLike, gold: ArrayLike) -> dict[str, float]:
    """Matthews' correlation, and the product of the F1 scores of BAD and OK. True means BAD."""
    predicted, gold = np.asarray(predicted, bool), np.asarray(gold, bool)
    f1_bad, f1_ok = (
        2 * (tagged & true).sum() / max(1, tagged.sum() + true.sum())
        for tagged, true in ((predicted, gold), (~predicted, ~gold))
    )
    mcc = _mcc((predicted & gold).sum(), predicted.sum(), gold.sum(), len(gold))
    return {"mcc": float(mcc), "f1_mult": float(f1_bad * f1_ok)}


def mcc_interval(
    predicted: NDArray[np.bool_], gold: NDArray[np.bool_], sources: Rows
) -> tuple[float, float]:
    """MCC's 95% interval. Errors come in runs, so it resamples the items' `sources` whole."""
    counted = predicted & gold, predicted, gold, np.ones(len(gold))
    units, count = _units(sources, None)
    table = np.array([np.bincount(units, flags, max(count, 1)) for flags in counted], float)
    return Resamples(_mcc(*resampled_sums(table, 0)), sample_size(sources)).interval


def best_threshold(logits: ArrayLike, gold: ArrayLike) -> tuple[float, float]:
    """Return the threshold on the logits of BAD that maximises MCC, and that MCC."""
    order = np.argsort(np.negative(logits), kind="stable")
    descending, hits = np.asarray(logits)[order], np.cumsum(np.asarray(gold, bool)[order])
    cuts = np.flatnonzero((descending[:-1] > descending[1:]) & np.isfinite(descending[1:]))
    if not (len(cuts) and hits[-1]):
        return 0.0, 0.0
    mccs = _mcc(hits[cuts], cuts + 1, hits[-1], len(hits))
    best = cuts[mccs.argmax()]
    return float(descending[best : best + 2].mean()), float(mccs.max())

"""Confidence intervals and significance tests for the metrics, by resampling the sources."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from mtqe.metric_names import Metric
from mtqe.metrics import MEASURES, all_metrics
from mtqe.metrics.inputs import Floats, Gold, Groups, Predictions, Rows, share
from mtqe.metrics.pairwise import BY_SOURCE

RESAMPLES = 2000
FEWEST_SOURCES = 10  # Resamples of fewer give no intervals and no p-values.


def effective_size(sources: Rows) -> float:
    """How many independent rows these are worth, if the rows of one source are alike (Kish 1965).

    `sources` has a number for each row's source.
    """
    return float(len(sources) ** 2 / np.square(np.bincount(sources)).sum())


def sample_size(sources: Rows) -> float:
    """The `effective_size` of rows to resample, or NaN if they have too few distinct sources."""
    return effective_size(sources) if len(np.unique(sources)) >= FEWEST_SOURCES else np.nan


def _source_indices(sources: Rows, pool: Rows | None) -> tuple[Rows, int]:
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
    """The `sentence_metrics` on bootstrap resamples. The same `seed` draws the same resamples.

    A source's translations are drawn together. Sources are drawn from the sorted `pool`, or else
    from the rows' own. Spearman uses the ranks in the whole set, and does not rank each resample
    again.
    """
    terms = []
    for ours, theirs in [(predicted, gold), scipy.stats.rankdata([predicted, gold], axis=1)]:
        x, y = ours - ours.mean(), theirs - theirs.mean()
        terms += [x, y, x * x, y * y, x * y]
    terms += [np.abs(predicted - gold), np.square(predicted - gold), np.ones(len(gold))]
    if sources is not None:
        units, count = _source_indices(sources, pool)
        terms = [np.bincount(units, term, count) for term in terms]
    sums = resampled_sums(np.array(terms), seed)
    means = share(sums, sums[-1])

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
    """A metric on each of the resamples of `bootstrap`, or NaN where its rows do not allow it."""
    if metric in ("pearson", "spearman"):
        return bootstrap(predicted.scores, gold.labels, seed, gold.sources, pool)[metric]
    units, count = _source_indices(gold.sources, pool)
    if metric in BY_SOURCE:
        terms = np.zeros((2, count))
        terms[:, np.unique(units)] = BY_SOURCE[metric](predicted.scores, gold)
        return share(*resampled_sums(terms, seed))
    values = []
    for times in _draws(count, seed):
        rows = np.repeat(np.arange(len(units)), times[units])
        # Each draw of a source counts as a source of its own.
        copies = np.arange(len(rows)) - np.searchsorted(rows, rows)
        drawn = gold.take(rows)._replace(sources=copies * count + units[rows])
        values.append(MEASURES[metric](predicted.take(rows), drawn) if len(rows) > 1 else np.nan)
    return np.array(values)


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

"""Metrics that compare two translations of one source, or two MT systems."""

from collections.abc import Callable

import numpy as np
import scipy  # It loads `stats` on first use, which takes half a second.

from mtqe.metric_names import Metric
from mtqe.metrics.inputs import Floats, Gold, Predictions, Rows, share

_MOST_COMPARED_AT_ONCE = 100  # Rows. Up to here, comparing all pairs is faster than sorting.
# A source's translation is paired with at most so many later ones, which keeps the work linear.
_MOST_PARTNERS = 99
_CLEAR_DIFFERENCE = 0.5  # Labels differ clearly from this many of their standard deviations.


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


def source_pairs(sources: Rows) -> tuple[Rows, Rows]:
    """The two rows of each pair that shares a source. `sources` has a number for each row."""
    order = np.argsort(sources, kind="stable")
    ordered = np.append(sources[order], -1)  # No source has this number, so it ends the last one.
    starts, firsts, seconds = np.arange(len(order)), [], []
    for distance in range(1, _MOST_PARTNERS + 1):
        starts = starts[ordered[starts] == ordered[starts + distance]]
        firsts.append(order[starts])
        seconds.append(order[starts + distance])
    return np.concatenate(firsts), np.concatenate(seconds)


def _differences(scores: Floats, gold: Gold) -> tuple[Floats, Floats, Rows]:
    """For each of the `source_pairs`: the scores' difference, the labels', and its source's index.

    The index counts the distinct sources, in the order of their numbers.
    """
    first, second = source_pairs(gold.sources)
    _, indices = np.unique(gold.sources, return_inverse=True)
    return scores[first] - scores[second], gold.labels[first] - gold.labels[second], indices[first]


def _agreements(scores: Floats, gold: Gold) -> Floats:
    """The `_agreement` among each source's translations."""
    order = np.argsort(gold.sources, kind="stable")
    sources = np.split(order, np.flatnonzero(np.diff(gold.sources[order])) + 1)
    return np.transpose(
        [_agreement(scores[r], gold.labels[r]) if len(r) > 1 else (0.0, 0.0) for r in sources]
    )


def clear_agreements(scores: Floats, gold: Gold, least_difference: float | None = None) -> Floats:
    """For each source: how many clear pairs the scores order as the labels do, and how many it has.

    A pair is clear if its labels differ by `least_difference`, or else by half of the labels'
    standard deviation. A tie of the scores counts as half.
    """
    if least_difference is None:
        least_difference = _CLEAR_DIFFERENCE * float(gold.labels.std())
    of_scores, of_labels, sources = _differences(scores, gold)
    # Labels are rounded, so a difference of exactly the least may come out just below it.
    is_clear = (of_labels != 0) & (np.abs(of_labels) >= 0.99999 * least_difference)
    credit = (1 + np.sign(of_scores) * np.sign(of_labels)) / 2
    count = len(np.unique(gold.sources))
    return np.array([np.bincount(sources, one, count) for one in (credit * is_clear, is_clear)])


def _tie_calibrated_agreements(scores: Floats, gold: Gold) -> Floats:
    """For each source: the share of its pairs that the scores order or tie as the labels do, and 1.

    Scores tie if they differ by at most the margin that gives the best mean of those shares
    (Deutsch et al. 2023, acc_eq grouped by item). A source with one translation has 0 and 0.
    """
    of_scores, of_labels, sources = _differences(scores, gold)
    count = len(np.unique(gold.sources))
    weights = 1 / np.bincount(sources)[sources]
    gaps, is_tie, is_ordered = np.abs(of_scores), of_labels == 0, of_scores * of_labels > 0
    # As the margin reaches a pair's gap, that pair gains if it is a tie, and loses if it was right.
    margins, positions = np.unique(np.append(gaps, 0), return_inverse=True)
    gains = np.bincount(positions[:-1], weights * is_tie - weights * is_ordered, len(margins))
    is_right = np.where(gaps <= margins[gains.cumsum().argmax()], is_tie, is_ordered)
    return np.array([np.bincount(sources, one, count) for one in (weights * is_right, weights)])


# The metrics that are a ratio of two sums over the sources. Each function gives the two terms of
# every source as [2, sources], in the order of the sources' numbers.
BY_SOURCE: dict[Metric, Callable[[Floats, Gold], Floats]] = {
    "source_accuracy": _agreements,
    "wins": _agreements,
    "clear_source_accuracy": clear_agreements,
    "tie_calibrated_accuracy": _tie_calibrated_agreements,
}


def within_sources(metric: Metric, predicted: Predictions, gold: Gold) -> float:
    """The value of one of the metrics in `BY_SOURCE`."""
    return float(share(*BY_SOURCE[metric](predicted.scores, gold).sum(1)))


def system_accuracy(predicted: Predictions, gold: Gold) -> float:
    """How often the mean scores order two MT systems as their mean labels do."""
    known = gold.systems >= 0
    _, systems, rows = np.unique(gold.systems[known], return_inverse=True, return_counts=True)
    means = (np.bincount(systems, side[known]) / rows for side in (predicted.scores, gold.labels))
    return float(share(*_agreement(*means)))


def _p_values(differences: Floats, tests: Rows) -> Floats:
    """One-sided p-values of paired permutation tests, by the normal approximation.

    `tests` has the number of the test that each of the `differences` belongs to.
    """
    spread = np.sqrt(np.bincount(tests, np.square(differences)))
    return scipy.stats.norm.sf(np.nan_to_num(share(np.bincount(tests, differences), spread)))


def soft_pairwise_accuracy(predicted: Predictions, gold: Gold) -> float:
    """How far the scores are as sure as the labels of which of two MT systems is better.

    It is 1 less the mean distance between their p-values (Thompson et al. 2024). Two systems are
    compared on the sources that both have, where a system's several rows count as their mean.
    """
    known = gold.systems >= 0
    numbers = gold.systems.max() + 1
    cells, cell_of_row, rows = np.unique(
        (gold.sources * numbers + gold.systems)[known], return_inverse=True, return_counts=True
    )
    sources, systems = np.divmod(cells, max(numbers, 1))
    first, second = source_pairs(sources)
    if not len(first):
        return np.nan
    _, tests = np.unique(systems[first] * numbers + systems[second], return_inverse=True)
    p_values = []
    for values in (predicted.scores, gold.labels):
        means = np.bincount(cell_of_row, values[known]) / rows
        p_values.append(_p_values(means[first] - means[second], tests))
    return float(1 - np.abs(p_values[0] - p_values[1]).mean())

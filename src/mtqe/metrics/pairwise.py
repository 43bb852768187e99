"""Metrics that compare two translations of one source, or two MT systems."""

import numpy as np
import scipy  # It loads `stats` on first use, which takes half a second.

from mtqe.metrics.inputs import Floats, Gold, Predictions, Rows, share

_MOST_COMPARED_AT_ONCE = 100  # Rows. Up to here, comparing all pairs is faster than sorting.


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


def source_agreements(scores: Floats, gold: Gold) -> Floats:
    """The `_agreement` among each source's translations, as [2, sources]."""
    sources = _rows_by_source(gold)
    return np.transpose(
        [_agreement(scores[r], gold.labels[r]) if len(r) > 1 else (0.0, 0.0) for r in sources]
    )


def source_accuracy(predicted: Predictions, gold: Gold) -> float:
    """How often the scores order two translations of one source as the labels do."""
    return float(share(*source_agreements(predicted.scores, gold).sum(1)))


def system_accuracy(predicted: Predictions, gold: Gold) -> float:
    """How often the mean scores order two MT systems as their mean labels do."""
    known = gold.systems >= 0
    _, systems, rows = np.unique(gold.systems[known], return_inverse=True, return_counts=True)
    means = (np.bincount(systems, side[known]) / rows for side in (predicted.scores, gold.labels))
    return float(share(*_agreement(*means)))

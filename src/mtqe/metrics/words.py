"""Metrics of word tags, as the WMT tasks use them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mtqe.metrics.inputs import Floats, Rows
from mtqe.metrics.significance import Resamples, resampled_sums, sample_size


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
    units = np.unique(sources, return_inverse=True)[1]
    table = np.array([np.bincount(units, flags, 1) for flags in counted], float)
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

"""Sentence-level and word-level metrics, with confidence intervals and significance tests."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

RESAMPLES = 2000
# Scores that vary by less than this share of the labels' standard deviation count as constant.
LEAST_SPREAD = 0.001

Floats = NDArray[np.float64]
Groups = Mapping[str, NDArray[np.integer]]  # The rows of each language pair.


def sentence_metrics(predicted: ArrayLike, gold: ArrayLike) -> dict[str, float]:
    """Pearson, Spearman, MAE and RMSE. A correlation with a constant is NaN."""
    predicted, gold = np.asarray(predicted, np.float64), np.asarray(gold, np.float64)
    varied = np.ptp(predicted) > 0 and np.ptp(gold) > 0
    errors = predicted - gold
    return {
        "pearson": float(stats.pearsonr(predicted, gold).statistic) if varied else np.nan,
        "spearman": float(stats.spearmanr(predicted, gold).statistic) if varied else np.nan,
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt(np.square(errors).mean())),
    }


def dev_metrics(
    predicted: NDArray[np.number], gold: NDArray[np.float64], groups: Groups
) -> dict[str, float]:
    """Average the metrics over language pairs. Pooling would reward telling the pairs apart."""
    by_group = [sentence_metrics(predicted[rows], gold[rows]) for rows in groups.values()]
    # A correlation with a constant is NaN, which counts as 0 here.
    metrics = {
        f"dev_{key}": float(np.nan_to_num([group[key] for group in by_group]).mean())
        for key in by_group[0]
    }
    if len(groups) > 1:
        metrics |= {
            f"dev_pearson/{name}": float(np.nan_to_num(group["pearson"]))
            for name, group in zip(groups, by_group, strict=True)
        }
    return metrics


def selection_metric(metrics: Mapping[str, float]) -> float:
    """The dev metric that models are selected by: Pearson, or minus the loss. Higher is better."""
    return metrics["dev_pearson"] if "dev_pearson" in metrics else -metrics["dev_loss"]


def _resampled_sums(table: Floats, seed: int) -> Floats:
    """Sum each quantity over bootstrap resamples: [quantities, rows] to [quantities, resamples]."""
    rng, rows = np.random.default_rng(seed), table.shape[1]
    draws = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES))
    return np.array([table @ counts for counts in draws]).T


def bootstrap(predicted: Floats, gold: Floats, seed: int = 0) -> dict[str, Floats]:
    """Each metric on bootstrap resamples, which one seed pairs across different predictions.

    Spearman uses the ranks in the whole set, and does not rank each resample again.
    """
    centred = [
        side - side.mean() for side in (predicted, gold, *stats.rankdata([predicted, gold], axis=1))
    ]
    terms = [term for x, y in (centred[:2], centred[2:]) for term in (x, y, x * x, y * y, x * y)]
    table = np.array([*terms, np.abs(predicted - gold), np.square(predicted - gold)])
    means = _resampled_sums(table, seed) / len(gold)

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


def confidence_interval(resamples: Floats) -> tuple[float, float]:
    """The 95% percentile interval of bootstrap resamples."""
    low, high = np.quantile(resamples, [0.025, 0.975])
    return float(low), float(high)


def bootstrap_p_value(gains: Floats) -> float:
    """The two-sided p-value of no gain, from bootstrap resamples of the gain."""
    rarer = min((gains <= 0).sum(), (gains >= 0).sum())
    return min(1.0, 2 * float(rarer + 1) / (len(gains) + 1))


def williams_p_value(predicted: Floats, baseline: Floats, gold: Floats) -> float:
    """Williams's two-sided test of equal Pearsons with the gold (Graham and Baldwin 2014)."""
    rows = len(gold)
    if rows < 4 or not all(map(np.ptp, (predicted, baseline, gold))):
        return np.nan
    matrix = np.asarray(np.corrcoef([gold, predicted, baseline]))
    first, second, between = matrix[0, 1], matrix[0, 2], matrix[1, 2]
    spread = 2 * np.linalg.det(matrix) * (rows - 1) / (rows - 3)
    spread += (first + second) ** 2 / 4 * (1 - between) ** 3
    t = (first - second) * np.sqrt((rows - 1) * (1 + between) / max(spread, 1e-18))
    return float(2 * stats.t.sf(abs(t), rows - 3))


def pearson_gain_interval(
    predicted: Floats, baseline: Floats, gold: Floats, groups: Groups
) -> tuple[float, float]:
    """The 95% interval of the gain over the baseline in mean Pearson across the groups."""
    gains = [
        bootstrap(predicted[rows], gold[rows], seed)["pearson"]
        - bootstrap(baseline[rows], gold[rows], seed)["pearson"]
        for seed, rows in enumerate(groups.values())
    ]
    return confidence_interval(np.mean(gains, axis=0))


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
    predicted: NDArray[np.bool_], gold: NDArray[np.bool_], rows: ArrayLike
) -> tuple[float, float]:
    """MCC's 95% interval. Errors come in runs, so it resamples the items' `rows` whole."""
    counted = predicted & gold, predicted, gold, np.ones(len(gold))
    table = np.array([np.bincount(rows, flags, minlength=1) for flags in counted], float)
    return confidence_interval(_mcc(*_resampled_sums(table, 0)))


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

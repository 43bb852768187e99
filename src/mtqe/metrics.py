"""How well predicted scores agree with gold ones."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

RESAMPLES = 2000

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
    """Means over the language pairs: pooled, telling the pairs apart would count as skill."""
    each = [sentence_metrics(predicted[rows], gold[rows]) for rows in groups.values()]
    # A constant has no correlation, which here counts as none.
    metrics = {
        f"dev_{key}": float(np.nan_to_num([one[key] for one in each]).mean()) for key in each[0]
    }
    if len(groups) > 1:
        metrics |= {
            f"dev_pearson/{name}": float(np.nan_to_num(one["pearson"]))
            for name, one in zip(groups, each, strict=True)
        }
    return metrics


def selection_metric(metrics: Mapping[str, float]) -> float:
    """The one dev figure that decides between models. Higher is better."""
    return metrics["dev_pearson"] if "dev_pearson" in metrics else -metrics["dev_loss"]


def _resampled_sums(table: Floats, seed: int) -> Floats:
    """From [quantities, rows] to [quantities, resamples]."""
    rng, rows = np.random.default_rng(seed), table.shape[1]
    draws = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES))
    return np.array([table @ counts for counts in draws]).T


def bootstrap(predicted: Floats, gold: Floats, seed: int = 0) -> dict[str, Floats]:
    """Each figure on resamples of the rows. They are the same for any predictions, so are paired.

    Spearman's is on the ranks in the whole set.
    """
    sides = [
        one - one.mean() for one in (predicted, gold, *stats.rankdata([predicted, gold], axis=1))
    ]
    terms = [term for x, y in (sides[:2], sides[2:]) for term in (x, y, x * x, y * y, x * y)]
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
    """The middle 95%."""
    low, high = np.quantile(resamples, [0.025, 0.975])
    return float(low), float(high)


def bootstrap_p_value(gains: Floats) -> float:
    """The p-value of no gain, from its resamples."""
    rarer = min((gains <= 0).sum(), (gains >= 0).sum())
    return min(1.0, 2 * float(rarer + 1) / (len(gains) + 1))


def williams_p_value(ours: Floats, theirs: Floats, gold: Floats) -> float:
    """The two-sided p-value of two equal Pearsons with one gold (Graham and Baldwin 2014)."""
    rows = len(gold)
    if rows < 4 or not all(map(np.ptp, (ours, theirs, gold))):
        return np.nan
    matrix = np.asarray(np.corrcoef([gold, ours, theirs]))
    first, second, between = matrix[0, 1], matrix[0, 2], matrix[1, 2]
    spread = 2 * np.linalg.det(matrix) * (rows - 1) / (rows - 3)
    spread += (first + second) ** 2 / 4 * (1 - between) ** 3
    t = (first - second) * np.sqrt((rows - 1) * (1 + between) / max(spread, 1e-18))
    return float(2 * stats.t.sf(abs(t), rows - 3))


def pearson_gain_interval(
    ours: Floats, theirs: Floats, gold: Floats, groups: Groups
) -> tuple[float, float]:
    """The 95% interval of our mean Pearson over the groups, less theirs."""
    gains = [
        bootstrap(ours[rows], gold[rows], seed)["pearson"]
        - bootstrap(theirs[rows], gold[rows], seed)["pearson"]
        for seed, rows in enumerate(groups.values())
    ]
    return confidence_interval(np.mean(gains, axis=0))


def _mcc(hits: ArrayLike, called: ArrayLike, bad: ArrayLike, total: ArrayLike) -> Floats:
    """From the numbers of items that are called bad, that are bad, and that are both."""
    hits, called, bad, total = (np.asarray(n, np.float64) for n in (hits, called, bad, total))
    spread = np.sqrt(called * (total - called) * bad * (total - bad))
    return (hits * total - called * bad) / np.maximum(spread, 1)


def word_metrics(predicted: ArrayLike, gold: ArrayLike) -> dict[str, float]:
    """Matthews' correlation, and the product of the F1 scores of BAD and OK. True means BAD."""
    predicted, gold = np.asarray(predicted, bool), np.asarray(gold, bool)
    f1_bad, f1_ok = (
        2 * (ours & theirs).sum() / max(1, ours.sum() + theirs.sum())
        for ours, theirs in ((predicted, gold), (~predicted, ~gold))
    )
    mcc = _mcc((predicted & gold).sum(), predicted.sum(), gold.sum(), len(gold))
    return {"mcc": float(mcc), "f1_mult": float(f1_bad * f1_ok)}


def mcc_interval(
    predicted: NDArray[np.bool_], gold: NDArray[np.bool_], rows: ArrayLike
) -> tuple[float, float]:
    """`rows` numbers each item's row. Whole rows are resampled, since errors come in runs."""
    counted = predicted & gold, predicted, gold, np.ones(len(gold))
    table = np.array([np.bincount(rows, one, minlength=1) for one in counted], float)
    return confidence_interval(_mcc(*_resampled_sums(table, 0)))


def best_threshold(logits: ArrayLike, gold: ArrayLike) -> tuple[float, float]:
    """The value above which to call an item bad for the highest MCC, and that MCC."""
    order = np.argsort(np.negative(logits), kind="stable")
    falling, hits = np.asarray(logits)[order], np.cumsum(np.asarray(gold, bool)[order])
    between = np.flatnonzero((falling[:-1] > falling[1:]) & np.isfinite(falling[1:]))
    if not (len(between) and hits[-1]):
        return 0.0, 0.0
    each = _mcc(hits[between], between + 1, hits[-1], len(hits))
    best = between[each.argmax()]
    return float(falling[best : best + 2].mean()), float(each.max())


# Scores that vary by less than this share of the labels' deviation are as good as one constant.
LEAST_SPREAD = 0.001

"""How well predicted scores agree with gold ones."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

RESAMPLES = 2000

Groups = Mapping[str, NDArray[np.integer]]  # The rows of each language pair.


def agreement(predicted: ArrayLike, gold: ArrayLike) -> dict[str, float]:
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


def grouped_agreement(
    predicted: NDArray[np.number], gold: NDArray[np.float64], groups: Groups
) -> dict[str, float]:
    """Means over the language pairs: pooled, telling the pairs apart would count as skill."""
    each = [agreement(predicted[rows], gold[rows]) for rows in groups.values()]
    # A constant has no correlation, which here counts as none.
    figures = {
        f"dev_{key}": float(np.nan_to_num([one[key] for one in each]).mean()) for key in each[0]
    }
    if len(groups) > 1:
        figures |= {
            f"dev_pearson/{name}": float(np.nan_to_num(one["pearson"]))
            for name, one in zip(groups, each, strict=True)
        }
    return figures


def merit(figures: Mapping[str, float]) -> float:
    """The one dev figure that decides between models. Higher is better."""
    return figures["dev_pearson"] if "dev_pearson" in figures else -figures["dev_loss"]


def pearson_gain_interval(
    ours: NDArray[np.float64],
    theirs: NDArray[np.float64],
    gold: NDArray[np.float64],
    groups: Groups,
) -> tuple[float, float]:
    """The 95% interval of our mean Pearson less theirs, from resampling the same rows for both."""
    rng, gains = np.random.default_rng(0), np.zeros(RESAMPLES)
    for rows in groups.values():
        for resample in range(RESAMPLES):
            drawn = rng.choice(rows, len(rows))
            with np.errstate(invalid="ignore", divide="ignore"):
                pearson = np.nan_to_num(np.corrcoef([gold[drawn], ours[drawn], theirs[drawn]])[0])
            gains[resample] += (pearson[1] - pearson[2]) / len(groups)
    low, high = np.quantile(gains, [0.025, 0.975])
    return float(low), float(high)

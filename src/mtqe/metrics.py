"""How well predicted scores agree with gold ones."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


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

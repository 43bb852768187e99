"""The metrics of sentence scores, risks and spans, and their means over language pairs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import scipy  # It loads `stats` on first use, which takes half a second.
from numpy.typing import ArrayLike, NDArray

from mtqe.metric_names import NEEDS, Metric
from mtqe.metrics import pairwise
from mtqe.metrics.inputs import Floats, Gold, Groups, Predictions, Rows, numbered, share

__all__ = ["Floats", "Gold", "Groups", "Predictions", "Rows", "numbered"]

# Scores that vary by less than this share of the labels' standard deviation count as constant.
LEAST_SPREAD = 0.001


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


def span_f1(counts: Floats) -> dict[str, float]:
    """Character F1 from the rows' `span_counts`, with the severities and without."""
    graded, plain, predicted, gold = counts.sum(0)
    names = {"span_f1": graded, "span_f1_any_severity": plain}
    return {name: float(share(2 * hits, predicted + gold)) for name, hits in names.items()}


def _is_binary(gold: Gold) -> bool:
    return len(np.unique(gold.labels)) == 2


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
    return pairwise.within_sources("wins", predicted, gold) if _is_binary(gold) else np.nan


def _auc(predicted: Predictions, gold: Gold) -> float:
    return auc(predicted.scores, gold.labels > gold.labels.min()) if _is_binary(gold) else np.nan


# The metrics beside the `sentence_metrics`. Each is NaN where the rows lack what it `NEEDS`.
MEASURES: dict[Metric, Callable[[Predictions, Gold], float]] = {
    "kendall": _kendall,
    "source_accuracy": partial(pairwise.within_sources, "source_accuracy"),
    "clear_source_accuracy": partial(pairwise.within_sources, "clear_source_accuracy"),
    "tie_calibrated_accuracy": partial(pairwise.within_sources, "tie_calibrated_accuracy"),
    "system_accuracy": pairwise.system_accuracy,
    "soft_pairwise_accuracy": pairwise.soft_pairwise_accuracy,
    "wins": _wins,
    "auc": _auc,
    "risk_auc": _risk_auc,
    "span_f1": _span_f1,
}


def all_metrics(predicted: Predictions, gold: Gold) -> dict[str, float]:
    """The `sentence_metrics`, Kendall's tau-b, and every other metric that the rows allow."""
    values = sentence_metrics(predicted.scores, gold.labels)
    for name, measure in MEASURES.items():
        value = measure(predicted, gold)
        if name not in NEEDS or not np.isnan(value):
            values[name] = value
    return values


def length_baseline(translations: Sequence[str], gold: Gold) -> dict[str, float]:
    """The metrics of the translations' length alone, each in the direction that suits it better."""
    lengths = np.array([len(text) for text in translations], float)
    longer, shorter = (all_metrics(Predictions(one, one), gold) for one in (lengths, -lengths))
    return {
        name: float(np.fmax(longer[name], shorter[name]))
        for name in longer
        if name not in ("mae", "rmse")
    }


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

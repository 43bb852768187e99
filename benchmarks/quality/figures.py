"""A line of a benchmark's table: one figure for each model, with paired bootstrap intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtqe import Estimate, metrics
from mtqe.metric_names import Metric
from mtqe.metrics import Floats, Gold, Groups, Predictions, Rows, significance
from mtqe.metrics.inputs import share
from mtqe.metrics.significance import Resamples
from mtqe.scoring.choices import AT_RISK
from mtqe.scoring.scorer import Scorer

Estimates = Sequence[Sequence[Estimate]]  # Each model's estimates of the same rows.


class Figure(NamedTuple):
    """One measure of several models on the same rows. A model that cannot give it has NaN."""

    title: str
    rows: int
    values: Sequence[float]
    resamples: Sequence[Resamples | None] = ()  # Each model's, from the same draws of sources.
    by_length: float = np.nan  # What the translations' length alone achieves.
    target: str = ""

    def cells(self) -> list[str]:
        """The table's cells. Each later model has the 95% interval of its lead over the first."""
        values = [_number(value) for value in self.values]
        for index, own in enumerate(self.resamples):
            if index and own and (first := self.resamples[0]):
                low, high = own.minus(first).interval
                if not np.isnan(low):
                    values[index] += f" [{low:+.3f}, {high:+.3f}]"
        return [self.title, str(self.rows or ""), _number(self.by_length), *values, self.target]


def header(models: Sequence[str]) -> list[str]:
    return ["", "rows", "length", *models, "target"]


def _number(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return "" if np.isnan(value) else f"{value:.3f}"


def ratio_figure(
    title: str, terms: Sequence[Floats], units: Rows | None = None, target: str = ""
) -> Figure:
    """A ratio of two sums, such as a share. Each model's `terms` are [2, items].

    Items with the same number in `units` are resampled together. By default each is drawn alone.
    """
    units = (
        np.arange(terms[0].shape[1]) if units is None else np.unique(units, return_inverse=True)[1]
    )
    sums = np.array([np.bincount(units, row, 1) for own in terms for row in own])
    drawn, size = significance.resampled_sums(sums), significance.sample_size(units)
    values = share(sums[::2].sum(1), sums[1::2].sum(1))
    resamples = [Resamples(own, size) for own in share(drawn[::2], drawn[1::2])]
    return Figure(title, len(units), values.tolist(), resamples, target=target)


def mean_figure(
    title: str, values: Sequence[Floats], units: Rows | None = None, target: str = ""
) -> Figure:
    """The mean of each model's `values`, such as the share of rows of which something holds."""
    return ratio_figure(
        title, [np.array([own, np.ones(len(own))]) for own in values], units, target
    )


def mean_over_groups(metric: Metric, predicted: Predictions, gold: Gold, groups: Groups) -> float:
    measured = [metrics.all_metrics(predicted.take(r), gold.take(r)) for r in groups.values()]
    return metrics.mean_metrics(measured).get(metric, np.nan)


def metric_figure(
    title: str,
    metric: Metric,
    systems: Sequence[Predictions],
    gold: Gold,
    groups: Groups,
    translations: Sequence[str],
) -> Figure:
    """A metric's mean over the groups of rows, which are language pairs as a rule."""
    values = [mean_over_groups(metric, one, gold, groups) for one in systems]
    resamples = [
        None if np.isnan(value) else significance.resampled_mean(metric, one, gold, groups)
        for one, value in zip(systems, values, strict=True)
        if len(systems) > 1
    ]
    baselines = [
        metrics.length_baseline([translations[row] for row in rows], gold.take(rows))
        for rows in groups.values()
    ]
    by_length = metrics.mean_metrics(baselines).get(metric, np.nan)
    return Figure(title, sum(map(len, groups.values())), values, resamples, by_length)


def estimates_of(
    models: Sequence[Scorer],
    sources: Sequence[str],
    translations: Sequence[str],
    lang_pairs: Sequence[str],
) -> Estimates:
    return [model.score(sources, translations, lang_pair=lang_pairs) for model in models]


def at_risk(estimates: Sequence[Estimate]) -> Floats:
    """1 for each row whose risk would fail `mtqe check`, and else 0. NaN if there is no risk."""
    return np.array(
        [np.nan if one.risk is None else one.risk >= AT_RISK for one in estimates], float
    )


def accepted(estimates: Sequence[Estimate]) -> Floats:
    """1 for each row that is accepted, and else 0. NaN if the model makes no decisions."""
    return np.array(
        [one.decision == "accept" if one.decision else np.nan for one in estimates], float
    )

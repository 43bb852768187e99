"""The names of the metrics, kept apart so that `--help` imports nothing slow."""

from collections.abc import Mapping
from typing import Literal

from mtqe.errors import UserError

# The metrics that models can be compared and selected by. Higher is better in all.
Metric = Literal[
    "pearson",
    "spearman",
    "kendall",
    "source_accuracy",
    "clear_source_accuracy",
    "tie_calibrated_accuracy",
    "system_accuracy",
    "soft_pairwise_accuracy",
    "wins",
    "auc",
    "risk_auc",
    "span_f1",
]
NEEDS: dict[Metric, str] = {
    "source_accuracy": "sources with several translations whose labels differ",
    "clear_source_accuracy": "sources with several translations whose labels differ clearly",
    "tie_calibrated_accuracy": "sources with several translations",
    "system_accuracy": "a `system` column with several systems",
    "soft_pairwise_accuracy": "a `system` column with several systems that share sources",
    "wins": "a right and a wrong translation of each source",
    "auc": "a label with just two values",
    "risk_auc": "a model that gives `risk`, and rows with and without a major error",
    "span_f1": "a model that marks words, and rows with spans or tags",
}
_CAPITALISED = {name.lower(): name for name in ("AUC", "F1", "Pearson", "Spearman", "Kendall")}


def require_metric(metric: Metric, measured: Mapping[str, float], setting: str) -> None:
    if metric not in measured:
        raise UserError(f"{setting} is {metric}, which needs {NEEDS[metric]}.")


def display_name(key: str) -> str:
    """A metric's key as it is written in a sentence, such as `dev Pearson`."""
    return " ".join(_CAPITALISED.get(word, word) for word in key.split("_"))

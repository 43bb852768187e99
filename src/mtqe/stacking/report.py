"""The report of a stack or a sweep: the members, their weights, and the gain over baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mtqe.console import say, table
from mtqe.metrics import Floats
from mtqe.stacking.weights import FOLDS

FILE = "report.txt"


@dataclass(frozen=True)
class Baseline:
    """A simpler alternative to the ensemble, such as its best member."""

    name: str
    pearson: float
    gain: tuple[float, float]  # The 95% interval of the ensemble's lead over it.


@dataclass(frozen=True)
class StackResult:
    """A fitted ensemble: its weights, and its out-of-fold metrics on dev."""

    pearson: dict[str, float]  # The dev Pearson of every usable model.
    weights: dict[str, float]  # The chosen members' weights, in the order of selection.
    intercept: float
    strength: float | None  # The ridge penalty, if ridge regression was used.
    errors: Floats  # Prediction minus gold, as [rows, chosen members].
    metrics: dict[str, float]
    baselines: list[Baseline]
    unusable: dict[str, str]  # Why each of these models could not be a member.


def _baseline_table(result: StackResult) -> str:
    pearson = result.metrics["dev_pearson"]
    rows = [["Dev, out of fold", "Pearson", "Ensemble's lead", "95% interval"]]
    rows.append(["Ensemble", f"{pearson:.4f}", "", ""])
    for base in result.baselines:
        interval = "{:+.4f} to {:+.4f}".format(*base.gain)
        rows.append([base.name, f"{base.pearson:.4f}", f"{pearson - base.pearson:+.4f}", interval])
    note = f"Members and weights were chosen again inside each of {FOLDS} folds."
    return f"{table(rows, range(1, 4))}\n{note}"


def _member_table(result: StackResult, settings: Mapping[str, str]) -> str:
    others = sorted(result.pearson.keys() - result.weights, key=lambda n: -result.pearson[n])
    rows = [["", "Member", "Dev Pearson", "Weight", "Settings" if settings else ""]]
    for position, name in enumerate([*result.weights, *others], 1):
        chosen = name in result.weights
        number, weight = (str(position), f"{result.weights[name]:.3f}") if chosen else ("", "-")
        rows.append([number, name, f"{result.pearson[name]:.4f}", weight, settings.get(name, "")])
    members = table(rows, range(2, 4))
    if result.strength is None:
        return members
    return f"{members}\nRidge strength {result.strength:.3g}, intercept {result.intercept:.3f}."


def _error_correlations(result: StackResult) -> str:
    numbers = [str(position) for position in range(1, len(result.weights) + 1)]
    with np.errstate(invalid="ignore"):
        correlations = np.atleast_2d(np.corrcoef(result.errors.T))
    rows = [["", *numbers[:-1]]]
    for n in range(1, len(numbers)):
        cells = [f"{value:.3f}" for value in correlations[n, :n]]
        rows.append([numbers[n], *cells, *[""] * (len(numbers) - 1 - n)])
    return f"How the members' errors correlate\n{table(rows, range(1, len(numbers)))}"


def listing(title: str, lines: Mapping[str, str]) -> str:
    return f"{title}\n{table([[name, line] for name, line in lines.items()])}"


def text(result: StackResult, settings: Mapping[str, str]) -> str:
    """The whole report. `settings` holds the overrides to show beside each member, if any."""
    parts = [_baseline_table(result), _member_table(result, settings)]
    if len(result.weights) > 1:
        parts.append(_error_correlations(result))
    if result.unusable:
        parts.append(listing("Never chosen", result.unusable))
    return "\n\n".join(parts)


def read(out: Path) -> str:
    """Announce the ensemble's folder, and return the report saved in `out`."""
    say(f"The ensemble is in {out / 'model'}")
    return (out / FILE).read_text(encoding="utf-8").rstrip() if (out / FILE).exists() else ""

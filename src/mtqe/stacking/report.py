"""What a stack or a sweep prints: who is in it, what each adds, and what the whole is worth."""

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
    name: str
    pearson: float
    gain: tuple[float, float]  # The 95% interval of the ensemble's lead over it.


@dataclass(frozen=True)
class StackResult:
    pearson: dict[str, float]  # Of every usable model.
    weights: dict[str, float]  # Of those that were chosen, in that order.
    intercept: float
    strength: float | None
    errors: Floats  # [rows, chosen]
    metrics: dict[str, float]
    baselines: list[Baseline]
    unusable: dict[str, str]


def _worth(result: StackResult) -> str:
    ours = result.metrics["dev_pearson"]
    rows = [["Dev, out of fold", "Pearson", "Ensemble's lead", "95% interval"]]
    rows.append(["Ensemble", f"{ours:.4f}", "", ""])
    for baseline in result.baselines:
        interval = "{:+.4f} to {:+.4f}".format(*baseline.gain)
        rows.append(
            [baseline.name, f"{baseline.pearson:.4f}", f"{ours - baseline.pearson:+.4f}", interval]
        )
    how = f"Members and weights were chosen again inside each of {FOLDS} folds."
    return f"{table(rows, range(1, 4))}\n{how}"


def _members(result: StackResult, about: Mapping[str, str]) -> str:
    others = sorted(result.pearson.keys() - result.weights, key=lambda n: -result.pearson[n])
    rows = [["", "Member", "Dev Pearson", "Weight", "Settings" if about else ""]]
    for place, name in enumerate([*result.weights, *others], 1):
        chosen = name in result.weights
        number, weight = (str(place), f"{result.weights[name]:.3f}") if chosen else ("", "-")
        rows.append([number, name, f"{result.pearson[name]:.4f}", weight, about.get(name, "")])
    members = table(rows, range(2, 4))
    if result.strength is None:
        return members
    return f"{members}\nRidge strength {result.strength:.3g}, intercept {result.intercept:.3f}."


def _errors(result: StackResult) -> str:
    numbers = [str(place) for place in range(1, len(result.weights) + 1)]
    with np.errstate(invalid="ignore"):
        correlations = np.atleast_2d(np.corrcoef(result.errors.T))
    rows = [["", *numbers[:-1]]]
    for n in range(1, len(numbers)):
        cells = [f"{value:.3f}" for value in correlations[n, :n]]
        rows.append([numbers[n], *cells, *[""] * (len(numbers) - 1 - n)])
    return f"How the members' errors correlate\n{table(rows, range(1, len(numbers)))}"


def listing(title: str, lines: Mapping[str, str]) -> str:
    return f"{title}\n{table([[name, line] for name, line in lines.items()])}"


def text(result: StackResult, about: Mapping[str, str]) -> str:
    parts = [_worth(result), _members(result, about)]
    if len(result.weights) > 1:
        parts.append(_errors(result))
    if result.unusable:
        parts.append(listing("Never chosen", result.unusable))
    return "\n\n".join(parts)


def read(out: Path) -> str:
    say(f"The ensemble is in {out / 'model'}")
    return (out / FILE).read_text(encoding="utf-8").rstrip() if (out / FILE).exists() else ""

"""What a stack or a sweep prints: who is in it, what each adds, and what the whole is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mtqe.console import say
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
    figures: dict[str, float]
    rivals: list[Baseline]
    unusable: dict[str, str]


def _table(rows: Sequence[Sequence[str]], numbers: range) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if column in numbers else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def _worth(stacked: StackResult) -> str:
    ours = stacked.figures["dev_pearson"]
    rows = [["Dev, out of fold", "Pearson", "Ensemble's lead", "95% interval"]]
    rows.append(["Ensemble", f"{ours:.4f}", "", ""])
    for rival in stacked.rivals:
        interval = "{:+.4f} to {:+.4f}".format(*rival.gain)
        rows.append([rival.name, f"{rival.pearson:.4f}", f"{ours - rival.pearson:+.4f}", interval])
    how = f"Members and weights were chosen again inside each of {FOLDS} folds."
    return f"{_table(rows, range(1, 4))}\n{how}"


def _members(stacked: StackResult, about: Mapping[str, str]) -> str:
    others = sorted(stacked.pearson.keys() - stacked.weights, key=lambda n: -stacked.pearson[n])
    rows = [["", "Member", "Dev Pearson", "Weight", "Settings" if about else ""]]
    for place, name in enumerate([*stacked.weights, *others], 1):
        chosen = name in stacked.weights
        number, weight = (str(place), f"{stacked.weights[name]:.3f}") if chosen else ("", "-")
        rows.append([number, name, f"{stacked.pearson[name]:.4f}", weight, about.get(name, "")])
    table = _table(rows, range(2, 4))
    if stacked.strength is None:
        return table
    return f"{table}\nRidge strength {stacked.strength:.3g}, intercept {stacked.intercept:.3f}."


def _errors(stacked: StackResult) -> str:
    numbers = [str(place) for place in range(1, len(stacked.weights) + 1)]
    with np.errstate(invalid="ignore"):
        correlations = np.atleast_2d(np.corrcoef(stacked.errors.T))
    rows = [["", *numbers[:-1]]]
    for n in range(1, len(numbers)):
        cells = [f"{value:.3f}" for value in correlations[n, :n]]
        rows.append([numbers[n], *cells, *[""] * (len(numbers) - 1 - n)])
    return f"How the members' errors correlate\n{_table(rows, range(1, len(numbers)))}"


def listing(title: str, lines: Mapping[str, str]) -> str:
    return f"{title}\n{_table([[name, line] for name, line in lines.items()], range(0))}"


def text(stacked: StackResult, about: Mapping[str, str]) -> str:
    parts = [_worth(stacked), _members(stacked, about)]
    if len(stacked.weights) > 1:
        parts.append(_errors(stacked))
    if stacked.unusable:
        parts.append(listing("Never chosen", stacked.unusable))
    return "\n\n".join(parts)


def read(out: Path) -> str:
    say(f"The ensemble is in {out / 'model'}")
    return (out / FILE).read_text(encoding="utf-8").rstrip() if (out / FILE).exists() else ""

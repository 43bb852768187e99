"""Charts as coordinates, which a template draws in SVG."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

LEFT, RIGHT, TOP, BOTTOM = 56, 432, 12, 262  # Of the plot, in a picture of 456 by 306.


class Axis:
    """From one round number to another, around the values."""

    def __init__(self, name: str, values: ArrayLike, percent: bool = False) -> None:
        low, high = float(np.min(values)), float(np.max(values))
        high = high if high - low > 1e-9 else low + 1
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(n * power for n in (1, 2, 5, 10) if (high - low) / (n * power) <= 6)
        steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        self.name, self._ends = name, (steps[0] * step, steps[-1] * step)
        self._ticks = {
            n * step: f"{100 * n * step:g}%" if percent else f"{n * step:g}" for n in steps
        }

    def place(self, values: ArrayLike, start: int, end: int) -> list[float]:
        return np.interp(np.asarray(values, float), self._ends, (start, end)).round(1).tolist()

    def ticks(self, start: int, end: int) -> list[tuple[float, str]]:
        return list(
            zip(self.place(list(self._ticks), start, end), self._ticks.values(), strict=True)
        )


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    caption: str = ""
    series: list[tuple[str, list[tuple[float, float]]]] = field(default_factory=list)
    box = LEFT, RIGHT, TOP, BOTTOM

    def add(
        self, kind: Literal["dots", "line", "guide", "area"], x: ArrayLike, y: ArrayLike
    ) -> None:
        across, up = self.x.place(x, LEFT, RIGHT), self.y.place(y, BOTTOM, TOP)
        self.series.append((kind, list(zip(across, up, strict=True))))


def histogram(title: str, name: str, values: ArrayLike) -> Chart:
    counts, edges = np.histogram(values, bins=30)
    chart = Chart(title, Axis(name, edges), Axis("rows", [0, max(5, counts.max())]))
    chart.add("area", edges.repeat(2), [0, *counts.repeat(2), 0])
    return chart

"""HTML reports and their SVG charts. A report is one file, with nothing to fetch."""

import math
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mtqe.formats.text import open_output
from mtqe.pages.texts import shown

# The edges of the plot area, in an SVG of 456 by 306.
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 432, 12, 262


def _round_step(extent: float, log: bool) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that covers `extent` in at most six steps."""
    power = 1 if log else 10 ** math.floor(math.log10(extent / 5))
    steps = [factor * power for factor in (1, 2, 5, 10)]
    return next(step for step in steps if extent / step <= 6)


class Axis:
    """A chart's axis, which covers the values and has its ends and ticks on round numbers."""

    def __init__(
        self, name: str, values: ArrayLike, percent: bool = False, log: bool = False
    ) -> None:
        self.name, self._log = name, log
        scaled = self._scaled(values)
        low, high = float(scaled.min()), float(scaled.max())
        if high - low <= 1e-9:
            high = low + 1
        step = _round_step(high - low, log)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        self._ends = first * step, last * step
        self._ticks: dict[float, str] = {}
        for number in range(first, last + 1):
            tick = 10.0 ** (number * step) if log else number * step
            self._ticks[tick] = f"{100 * tick:g}%" if percent else f"{tick:g}"

    def _scaled(self, values: ArrayLike) -> NDArray[np.float64]:
        floats = np.asarray(values, float)
        return np.log10(floats) if self._log else floats

    def to_pixels(self, values: ArrayLike, start: int, end: int) -> list[float]:
        """The values' positions, if the axis runs from the pixel `start` to the pixel `end`."""
        return np.interp(self._scaled(values), self._ends, (start, end)).round(1).tolist()

    def ticks(self, start: int, end: int) -> list[tuple[float, str]]:
        """Each tick's position in pixels, and its label."""
        pixels = self.to_pixels(list(self._ticks), start, end)
        return list(zip(pixels, self._ticks.values(), strict=True))


@dataclass
class Chart:
    """Two axes and the series drawn on them, in pixels, for a template to render as SVG."""

    title: str
    x: Axis
    y: Axis
    caption: str = ""
    series: list[tuple[str, list[tuple[float, float]]]] = field(default_factory=list)
    labels: list[tuple[str, float, float]] = field(default_factory=list)
    box = _LEFT, _RIGHT, _TOP, _BOTTOM

    def add(
        self, kind: Literal["dots", "line", "guide", "area"], x: ArrayLike, y: ArrayLike
    ) -> None:
        x_pixels, y_pixels = self.x.to_pixels(x, _LEFT, _RIGHT), self.y.to_pixels(y, _BOTTOM, _TOP)
        self.series.append((kind, list(zip(x_pixels, y_pixels, strict=True))))

    def label(self, text: str, x: float, y: float) -> None:
        (x_pixel,) = self.x.to_pixels([x], _LEFT, _RIGHT)
        (y_pixel,) = self.y.to_pixels([y], _BOTTOM, _TOP)
        self.labels.append((text, x_pixel, y_pixel))


def histogram(title: str, name: str, values: ArrayLike) -> Chart:
    counts, edges = np.histogram(values, bins=30)
    chart = Chart(title, Axis(name, edges), Axis("rows", [0, max(5, counts.max())]))
    chart.add("area", edges.repeat(2), [0, *counts.repeat(2), 0])
    return chart


def write(path: Path, template: str, script: str | None = None, **values: Any) -> None:
    """Render a template with `values` into the file at `path`.

    `script` names a JavaScript file beside the templates. It is the only one that the page may run.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("mtqe.pages")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.globals["shown"] = shown
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    code = loader.get_source(templates, script)[0] if script else ""
    values |= {"script": code, "script_hash": b64encode(sha256(code.encode()).digest()).decode()}
    values["written"] = datetime.now(UTC)
    with open_output(path) as file:
        file.write(templates.get_template(template).render(values).encode(errors="replace"))

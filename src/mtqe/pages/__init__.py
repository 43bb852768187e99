"""HTML reports and their SVG charts. A report is one file, with nothing to fetch."""

import math
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mtqe.formats.text import open_output
from mtqe.texts.spans import Span, Spans

# The edges of the plot area, in an SVG of 456 by 306.
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 432, 12, 262


class Axis:
    """A chart's axis, which covers the values and has its ends and ticks on round numbers."""

    def __init__(
        self, name: str, values: ArrayLike, percent: bool = False, log: bool = False
    ) -> None:
        self.name, self._scaled = name, np.log10 if log else np.positive
        low, high = float(self._scaled(np.min(values))), float(self._scaled(np.max(values)))
        high = high if high - low > 1e-9 else low + 1
        power = 1 if log else 10 ** math.floor(math.log10((high - low) / 5))
        step = next(n * power for n in (1, 2, 5, 10) if (high - low) / (n * power) <= 6)
        steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        self._ends = steps[0] * step, steps[-1] * step
        ticks = (10.0 ** (n * step) if log else n * step for n in steps)
        self._ticks = {tick: f"{100 * tick:g}%" if percent else f"{tick:g}" for tick in ticks}

    def to_pixels(self, values: ArrayLike, start: int, end: int) -> list[float]:
        scaled = self._scaled(np.asarray(values, float))
        return np.interp(scaled, self._ends, (start, end)).round(1).tolist()

    def ticks(self, start: int, end: int) -> list[tuple[float, str]]:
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
        pixels = self.x.to_pixels([x], _LEFT, _RIGHT) + self.y.to_pixels([y], _BOTTOM, _TOP)
        self.labels.append((text, pixels[0], pixels[1]))


def histogram(title: str, name: str, values: ArrayLike) -> Chart:
    counts, edges = np.histogram(values, bins=30)
    chart = Chart(title, Axis(name, edges), Axis("rows", [0, max(5, counts.max())]))
    chart.add("area", edges.repeat(2), [0, *counts.repeat(2), 0])
    return chart


def marked(text: str, spans: Spans | None) -> Iterator[tuple[str, Span | None]]:
    """Split the text into runs, each with its span if it is an error. An empty one marks a gap."""
    offset = 0
    for span in sorted(spans or ()):
        if span.start >= offset:
            yield text[offset : span.start], None
            yield text[span.start : span.end], span
            offset = span.end
    yield text[offset:], None


def write(path: Path, template: str, script: str | None = None, **values: Any) -> None:
    """Render a template. The page may run its `script`, known by its hash, and no other."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("mtqe.pages")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.globals["marked"] = marked
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    code = loader.get_source(templates, script)[0] if script else ""
    values |= {"script": code, "script_hash": b64encode(sha256(code.encode()).digest()).decode()}
    values["written"] = datetime.now(UTC)
    with open_output(path) as file:
        file.write(templates.get_template(template).render(values).encode(errors="replace"))

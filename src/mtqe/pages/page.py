"""Filling a template. Everything that goes in is escaped."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtqe.data import writer
from mtqe.data.spans import Spans


def marked(text: str, spans: Spans | None) -> Iterator[tuple[str, bool]]:
    """The text in stretches, each with whether it is wrong. An empty wrong one is a gap."""
    done = 0
    for start, end in sorted(spans or ()):
        if start >= done:
            yield from ((text[done:start], False), (text[start:end], True))
            done = end
    yield text[done:], False


def write(path: Path, template: str, **values: Any) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("mtqe.pages"), autoescape=True, undefined=StrictUndefined
    )
    templates.globals["marked"] = marked
    with writer.output(path) as file:
        file.write(templates.get_template(template).render(values).encode(errors="replace"))

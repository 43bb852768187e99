"""Parsing word labels as files hold them: OK/BAD tags, lists of spans, and their severities."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mtqe.errors import UserError
from mtqe.files import parse_json
from mtqe.texts.categories import category_named
from mtqe.texts.spans import Severity, Span, Spans, as_text, from_marks, whitespace_words

# A critical error counts as a major one, and a neutral remark as none.
_SEVERITY_NAMES: dict[str, Severity | None] = {
    "minor": "minor",
    "major": "major",
    "critical": "major",
    "neutral": None,
    "no-error": None,
}


def _items(cell: str) -> list[str]:
    """Split a cell into items, whether it is written as `OK BAD` or as `['OK', 'BAD']`."""
    return re.findall(r"""[^\s,'"\[\]]+""", cell)


def _is_binary(items: Sequence[str]) -> bool:
    """Whether the items look like word tags written as 0 and 1.

    At least three are required, since a `tags` column may instead hold a topic number or two.
    """
    return len(items) > 2 and set(items) <= {"0", "1"}


def is_tags(cell: str) -> bool:
    """Whether a cell holds OK and BAD tags, and nothing else."""
    items = set(_items(cell))
    return bool(items) and items <= {"OK", "BAD"}


def holds_tags(cell: str) -> bool:
    """Whether a cell of a `tags` column is meant as word tags, and not as topics or the like."""
    items = _items(cell)
    return items[:1] in (["OK"], ["BAD"]) or _is_binary(items)


def parse_tags(cell: str, location: str) -> list[bool]:
    """Whether each tag of a cell is BAD. `location` names the row in an error message."""
    if _is_binary(_items(cell)):
        raise UserError(
            f"{location} has tags of 0 and 1, and tools differ on which of those is a wrong word. "
            "Write OK and BAD, or rename the column if it does not hold word tags."
        )
    if not is_tags(cell):
        raise UserError(f"{location}: {cell[:40]!r} is not a row of OK and BAD tags.")
    return [tag == "BAD" for tag in _items(cell)]


def from_tags(text: str, cell: str, location: str) -> Spans:
    """Convert the OK and BAD tags in `cell` to error spans in the translation `text`.

    For n words between spaces there are n tags, or 2n + 1 that alternate gap, word, gap and so on.
    Adjacent BAD words form one span, and a BAD gap is an empty span.
    """
    words, is_bad = whitespace_words(text), parse_tags(cell, location)
    if len(is_bad) == len(words):  # The WMT tasks have had no gap tags since 2022.
        is_bad = [mark for bad in is_bad for mark in (False, bad)] + [False]
    if len(is_bad) != 2 * len(words) + 1:
        raise UserError(
            f"{location} has {len(is_bad)} tags, but its translation's {len(words)} words need "
            f"{2 * len(words) + 1} with the gaps, or {len(words)} without."
        )
    return from_marks(words, is_bad)


def graded(spans: Sequence[Span], severities: Sequence[str], location: str) -> Spans:
    """Attach a severity to each span, and drop the spans that are `neutral` or `no-error`.

    `severities` has one of `_SEVERITY_NAMES` for each span, in upper or lower case.
    """
    if len(spans) != len(severities):
        raise UserError(f"{location} has {len(spans)} spans, but {len(severities)} severities.")
    names = [name.strip().lower() for name in severities]
    if unknown := [name for name in names if name not in _SEVERITY_NAMES]:
        raise UserError(
            f"{location}: {unknown[0][:40]!r} is not a severity. "
            f"The choices are {', '.join(_SEVERITY_NAMES)}."
        )
    kinds = map(_SEVERITY_NAMES.get, names)
    return tuple(span.with_severity(kind) for span, kind in zip(spans, kinds, strict=True) if kind)


def fit(spans: Spans, text: str) -> bool:
    """Whether every span lies inside `text`, and does not end before it starts."""
    return all(0 <= start <= end <= len(text) for start, end in spans)


def _category_names(cell: str, spans: int) -> list[str]:
    """The names in a cell of categories for so many `spans`. A name may hold spaces."""
    names = [name.strip(" \t'\"[]") for name in re.split(r"[,;|\n]", cell)]
    return names if len(names) == spans else _items(cell)


def _categorized(spans: Spans, cell: str, location: str) -> Spans:
    """Attach to each span its category from a cell that lists them.

    A cell that names no category of errors is ignored, since it may hold topics or the like.
    """
    categories = [category_named(name) for name in _category_names(cell, len(spans))]
    if not spans or not any(categories):
        return spans
    if len(spans) != len(categories):
        raise UserError(
            f"{location} has {len(spans)} spans, but {len(categories)} categories. "
            "Put commas between categories whose names have spaces."
        )
    pairs = zip(spans, categories, strict=True)
    return tuple(replace(span, category=span.category or category) for span, category in pairs)


def parse(
    text: str | None,
    cell: str,
    location: str,
    severities: str = "",
    categories: str = "",
    *,
    side: str = "translation",
) -> Spans:
    """Parse a cell that lists error spans by their character offsets in `text`.

    `cell` is blank, or holds offsets such as `[0:4] [9:9]`, or a JSON list of objects with `start`,
    `end` and perhaps `severity` and `category`. The cells `severities` and `categories` give those
    where `cell` does not. If `text` is None, the offsets are not checked against it. `location` and
    `side` name the row and the text in an error message.
    """
    names = _items(severities)
    spans: Spans | None
    try:
        if re.fullmatch(r"\s*(?:\[\d+:\d+\]\s*)*+", cell):
            offsets = re.findall(r"(\d+):(\d+)", cell)
            spans = tuple(Span(int(start), int(end)) for start, end in offsets)
        else:
            objects = parse_json(cell)
            spans = tuple(map(_from_object, objects))
            names = [str(span["severity"]) for span in objects if span.get("severity")] or names
    except (ValueError, TypeError, KeyError, OverflowError):
        spans = None
    if spans is None or not (text is None or fit(spans, text)):
        raise UserError(
            f"{location}: {cell[:40]!r} is not a list of spans in its {side}, such as [0:4] [9:9]."
        )
    spans = _categorized(spans, categories, location)
    return graded(spans, names, location) if names else spans


def _from_object(fields: dict[str, Any]) -> Span:
    """The offsets and the category of a span that is written as a JSON object."""
    start, end = int(fields["start"]), int(fields["end"])
    return Span(start, end, category=category_named(str(fields.get("category"))))


def from_lists(
    starts: str, ends: str, severities: str, location: str, categories: str = ""
) -> Spans:
    """Parse error spans from cells with one item for each span, as in the WMT23 QE task.

    A translation without errors has the offsets -1 and the severity `no-error`. The spans are not
    checked against the translation.
    """
    try:
        offsets = zip(_items(starts), _items(ends), strict=True)
        spans = tuple(Span(int(start), int(end)) for start, end in offsets)
    except ValueError:
        raise UserError(
            f"{location}: {starts[:40]!r} and {ends[:40]!r} are not two lists of equally many "
            "offsets."
        ) from None
    return graded(_categorized(spans, categories, location), _items(severities), location)


def require_inside(spans: Spans, text: str, location: str) -> Spans:
    """Return the spans, or refuse them if they do not `fit` the text."""
    if not fit(spans, text):
        raise UserError(
            f"{location}: its spans, {as_text(spans)[:40]}, do not fit its translation of "
            f"{len(text):,} characters."
        )
    return spans

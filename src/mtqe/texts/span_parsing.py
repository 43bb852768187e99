"""Parsing word labels as files hold them: OK/BAD tags, lists of spans, and their severities."""

import re
from collections.abc import Sequence

from mtqe.errors import UserError
from mtqe.files import parse_json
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
    """Split a cell at spaces, or as a list that JSON or Python wrote."""
    return re.findall(r"""[^\s,'"\[\]]+""", cell)


def _is_binary(items: Sequence[str]) -> bool:
    """Whether the items are 0/1 tags. Fewer than three could be topic numbers instead."""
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
    """Spans from a cell of OK/BAD tags, with or without tags for the gaps."""
    units, marks = whitespace_words(text), parse_tags(cell, location)
    if len(marks) == len(units):  # The WMT tasks have had no gap tags since 2022.
        marks = [mark for bad in marks for mark in (False, bad)] + [False]
    if len(marks) != 2 * len(units) + 1:
        raise UserError(
            f"{location} has {len(marks)} tags, but its translation's {len(units)} words need "
            f"{2 * len(units) + 1} with the gaps, or {len(units)} without."
        )
    return from_marks(units, marks)


def graded(spans: Sequence[Span], severities: Sequence[str], location: str) -> Spans:
    """Give each span its severity, by any of the usual names, and drop those that are no error."""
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
    """Whether the offsets are in order, and inside the text."""
    return all(0 <= start <= end <= len(text) for start, end in spans)


def parse(text: str | None, cell: str, location: str, severities: str = "") -> Spans:
    """Parse a cell of spans, as text or as JSON. They must fit the `text`, if that is known."""
    names = _items(severities)
    try:
        if re.fullmatch(r"\s*(?:\[\d+:\d+\]\s*)*+", cell):
            offsets = re.findall(r"(\d+):(\d+)", cell)
        else:
            objects = parse_json(cell)
            offsets = [(span["start"], span["end"]) for span in objects]
            names = [str(span["severity"]) for span in objects if span.get("severity")] or names
        spans = tuple(Span(int(start), int(end)) for start, end in offsets)
        if text is None or fit(spans, text):
            return graded(spans, names, location) if names else spans
    except (ValueError, TypeError, KeyError, OverflowError):
        pass
    raise UserError(
        f"{location}: {cell[:40]!r} is not a list of spans in its translation, such as [0:4] [9:9]."
    )


def from_lists(starts: str, ends: str, severities: str, location: str) -> Spans:
    """Spans in the layout of the WMT23 task: three lists, with -1 and no-error for a right row."""
    try:
        offsets = zip(_items(starts), _items(ends), strict=True)
        spans = [Span(int(start), int(end)) for start, end in offsets]
    except ValueError:
        raise UserError(
            f"{location}: {starts[:40]!r} and {ends[:40]!r} are not two lists of equally many "
            "offsets."
        ) from None
    return graded(spans, _items(severities), location)


def require_inside(spans: Spans, text: str, location: str) -> Spans:
    """Return the spans, or refuse them if they do not `fit` the text."""
    if not fit(spans, text):
        raise UserError(
            f"{location}: its spans, {as_text(spans)[:40]}, do not fit its translation of "
            f"{len(text):,} characters."
        )
    return spans

"""Word-level errors in a translation, as character spans and as the WMT tasks' OK/BAD tags."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress, count
from typing import Any, Literal, Self

import numpy as np
import regex
from numpy.typing import NDArray

from mtqe.errors import UserError
from mtqe.files import parse_json

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--[{_UNSPACED}]]+"
_WORD = regex.compile(rf"(?V1){_LETTERS}(?:[-'’.,_/]{_LETTERS})*|(?!\s)\X")
_UNSPACED_RUN = regex.compile(f"[{_UNSPACED}]+")
_SEGMENTED = regex.compile(f"[{_UNSPACED}] [{_UNSPACED}]")
_LONGEST_UNSPACED_WORD = 12  # characters

Offsets = tuple[int, int]  # The start and the end of a word or another part of a text.
Severity = Literal["minor", "major"]
# The MQM weight of each severity (Freitag et al. 2021). A critical error counts as a major one, and
# a neutral remark as none.
_PENALTIES = {"minor": 1, "major": 5}
_SEVERITY_NAMES: dict[str, Severity | None] = {
    "minor": "minor",
    "major": "major",
    "critical": "major",
    "neutral": None,
    "no-error": None,
}


@dataclass(frozen=True, eq=False)
class Span(tuple[int, int]):
    """An error at `translation[start:end]`. An empty span marks an omission.

    A span is also the tuple `(start, end)`, so it unpacks, indexes and sorts as those offsets, and
    equals that plain tuple. Two spans are equal only if all their fields are.
    """

    start: int
    end: int
    severity: Severity | None = None

    def __new__(cls, start: int, end: int, *_fields: Any, **_named_fields: Any) -> Self:
        return tuple.__new__(cls, (start, end))

    def __getnewargs__(self) -> Offsets:
        return self.start, self.end

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Span):
            return vars(self) == vars(other)
        return tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return tuple.__hash__(self)

    def with_severity(self, severity: Severity | None) -> Self:
        return replace(self, severity=severity)

    def as_dict(self) -> dict[str, int | str]:
        """The span as a JSON object, without the fields that are not known."""
        return {name: value for name, value in vars(self).items() if value is not None}


Spans = tuple[Span, ...]


def words(text: str, start: int = 0, end: int | None = None) -> list[Offsets]:
    """Split text into words. Punctuation marks and characters of unspaced scripts count singly."""
    return [match.span() for match in _WORD.finditer(text, start, end)]


def is_unsegmented(text: str) -> bool:
    """Whether much of the text is in a script without spaces, and no segmenter has added any."""
    runs = [len(run) for run in _UNSPACED_RUN.findall(text)]
    if 4 * sum(runs) <= sum(map(str.isalpha, text)):
        return False
    return max(runs) > _LONGEST_UNSPACED_WORD or not _SEGMENTED.search(text)


def whitespace_words(text: str) -> list[Offsets]:
    """Split text at whitespace, into the words that WMT tags refer to."""
    return [match.span() for match in re.finditer(r"\S+", text)]


def from_marks(units: Sequence[Offsets], marks: Sequence[bool]) -> Spans:
    """Spans from `marks`, which alternate gap, unit, gap. Adjacent bad units become one span."""
    end_of_text = units[-1][1] if units else 0
    spans: list[Span] = []
    for i in compress(count(), marks):
        start, end = units[i // 2] if i // 2 < len(units) else (end_of_text, end_of_text)
        if i % 2 == 0:
            spans.append(Span(start, start))
        elif i > 1 and marks[i - 2] and not marks[i - 1]:
            spans[-1] = Span(spans[-1].start, end)
        else:
            spans.append(Span(start, end))
    return tuple(spans)


def to_marks(units: Sequence[Offsets], spans: Iterable[Span]) -> list[bool]:
    """Mark each gap and unit that a span touches. An omission inside a unit counts as after it."""
    marks = [False] * (2 * len(units) + 1)
    starts, ends = [start for start, _ in units], [end for _, end in units]
    for start, end in spans:
        if start == end:
            marks[2 * bisect_left(starts, start)] = True
        else:
            for i in range(bisect_left(ends, start + 1), bisect_left(starts, end)):
                marks[2 * i + 1] = True
    return marks


def as_tags(text: str, spans: Spans) -> str:
    return " ".join("BAD" if bad else "OK" for bad in to_marks(whitespace_words(text), spans))


def _items(cell: str) -> list[str]:
    """Split a cell at spaces, or as a list that JSON or Python wrote."""
    return re.findall(r"""[^\s,'"\[\]]+""", cell)


def _is_binary(items: Sequence[str]) -> bool:
    """Whether the items are 0/1 tags. Fewer than three could be topic numbers instead."""
    return len(items) > 2 and set(items) <= {"0", "1"}


def is_tags(cell: str) -> bool:
    return bool(items := set(_items(cell))) and items <= {"OK", "BAD"}


def holds_tags(cell: str) -> bool:
    """Whether a cell of a `tags` column is meant as word tags, and not as topics or the like."""
    items = _items(cell)
    return items[:1] in (["OK"], ["BAD"]) or _is_binary(items)


def parse_tags(cell: str, location: str) -> list[bool]:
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


def as_text(spans: Spans) -> str:
    """Format spans as `[0:4] [9:9]`. The brackets keep a spreadsheet from seeing times or dates."""
    return " ".join(f"[{start}:{end}]" for start, end in spans)


def as_objects(spans: Spans) -> list[dict[str, int | str]]:
    return [span.as_dict() for span in spans]


def has_major(spans: Spans) -> bool:
    return any(span.severity == "major" for span in spans)


def shifted(spans: Iterable[Span], by: int) -> Spans:
    return tuple(replace(span, start=span.start + by, end=span.end + by) for span in spans)


def without_repeats(spans: Iterable[Span]) -> Spans:
    """The spans, with only the first of those that have the same offsets."""
    first_at: dict[Offsets, Span] = {}
    for span in spans:
        first_at.setdefault((span.start, span.end), span)
    return tuple(first_at.values())


def _overlap_counts(predicted: Spans, gold: Spans, text: str, gold_text: str) -> list[float]:
    marked = []
    for errors, own in ((predicted, text), (gold, gold_text)):
        numbers = list(accumulate((not c.isspace() for c in own), initial=0))
        # Where spans overlap, a major one counts.
        in_order = sorted(errors, key=lambda span: span.severity == "major")
        marked.append({n: s.severity for s in in_order for n in range(*(numbers[i] for i in s))})
    ours, theirs = marked
    both = ours.keys() & theirs.keys()
    differing = sum({ours[n], theirs[n]} == {"minor", "major"} for n in both)
    return [len(both) - differing / 2, len(both), len(ours), len(theirs)]


def overlap_table(
    predicted: Sequence[Spans | None],
    gold: Sequence[Spans | None],
    texts: Sequence[str],
    gold_texts: Sequence[str],
) -> NDArray[np.float64]:
    """Four counts of characters for each row, which are 0 where the gold has no word labels.

    They count those in both kinds of span, with half credit where the severities differ and with
    full credit, then those in the predicted spans, and those in the gold ones. Spaces do not count,
    since they may differ between the two copies of a text.
    """
    rows = zip(predicted, gold, texts, gold_texts, strict=True)
    return np.array(
        [
            [0.0] * 4 if theirs is None else _overlap_counts(ours or (), theirs, text, gold_text)
            for ours, theirs, text, gold_text in rows
        ]
    )


def mqm_penalty(spans: Spans) -> int:
    """The sum of the errors' MQM weights. An error that is listed twice counts once."""
    return sum(_PENALTIES[span.severity] for span in set(spans) if span.severity)


def severities_as_text(spans: Spans) -> str:
    return " ".join(span.severity for span in spans if span.severity)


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
    if not fit(spans, text):
        raise UserError(
            f"{location}: its spans, {as_text(spans)[:40]}, do not fit its translation of "
            f"{len(text):,} characters."
        )
    return spans

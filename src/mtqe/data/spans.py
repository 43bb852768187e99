"""Word-level errors in a translation, as character spans and as the WMT tasks' OK/BAD tags."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

from mtqe.errors import UserError
from mtqe.files import parse_json

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--[{_UNSPACED}]]+"
_WORD = regex.compile(rf"(?V1){_LETTERS}(?:[-'’.,_/]{_LETTERS})*|(?!\s)\X")
_UNSPACED_RUN = regex.compile(f"[{_UNSPACED}]+")
_SEGMENTED = regex.compile(f"[{_UNSPACED}] [{_UNSPACED}]")
_LONGEST_UNSPACED_WORD = 12  # characters


class Span(NamedTuple):
    """An error at `translation[start:end]`. An empty span marks an omission."""

    start: int
    end: int


Spans = tuple[Span, ...]


def words(text: str) -> list[Span]:
    """Split text into words. Punctuation marks and characters of unspaced scripts count singly."""
    return [Span(*match.span()) for match in _WORD.finditer(text)]


def is_unsegmented(text: str) -> bool:
    """Whether much of the text is in a script without spaces, and no segmenter has added any."""
    runs = [len(run) for run in _UNSPACED_RUN.findall(text)]
    if 4 * sum(runs) <= sum(map(str.isalpha, text)):
        return False
    return max(runs) > _LONGEST_UNSPACED_WORD or not _SEGMENTED.search(text)


def whitespace_words(text: str) -> list[Span]:
    """Split text at whitespace, into the words that WMT tags refer to."""
    return [Span(*match.span()) for match in re.finditer(r"\S+", text)]


def from_marks(units: Sequence[Span], marks: Sequence[bool]) -> Spans:
    """Spans from `marks`, which alternate gap, unit, gap. Adjacent bad units become one span."""
    spans: list[Span] = []
    for i in (i for i, bad in enumerate(marks) if bad):
        if i % 2 == 0:
            offset = units[i // 2].start if i // 2 < len(units) else units[-1].end if units else 0
            spans.append(Span(offset, offset))
        elif i > 1 and marks[i - 2] and not marks[i - 1]:
            spans[-1] = Span(spans[-1].start, units[i // 2].end)
        else:
            spans.append(units[i // 2])
    return tuple(spans)


def to_marks(units: Sequence[Span], spans: Iterable[Span]) -> list[bool]:
    """Mark each gap and unit that a span touches. An omission inside a unit counts as after it."""
    marks = [False] * (2 * len(units) + 1)
    starts, ends = [unit.start for unit in units], [unit.end for unit in units]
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


def parse(text: str, cell: str, location: str) -> Spans:
    """Parse spans as scoring writes them, as text or as JSON, and check that they fit `text`."""
    try:
        if re.fullmatch(r"\s*(?:\[\d+:\d+\]\s*)*+", cell):
            offsets = re.findall(r"(\d+):(\d+)", cell)
        else:
            offsets = [(span["start"], span["end"]) for span in parse_json(cell)]
        spans = tuple(Span(int(start), int(end)) for start, end in offsets)
        if all(0 <= start <= end <= len(text) for start, end in spans):
            return spans
    except (ValueError, TypeError, KeyError, OverflowError):
        pass
    raise UserError(
        f"{location}: {cell[:40]!r} is not a list of spans in its translation, such as [0:4] [9:9]."
    )

"""The wrong words of a translation: as spans of its characters, and as the WMT tasks' tags."""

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
    """`translation[start:end]` is wrong. Where the two are equal, something is missing there."""

    start: int
    end: int


Spans = tuple[Span, ...]


def words(text: str) -> list[Span]:
    """A punctuation mark is a word, and so is each character of a script that has no spaces."""
    return [Span(*match.span()) for match in _WORD.finditer(text)]


def is_unsegmented(text: str) -> bool:
    """Whether much of it is in a script without spaces, and no segmenter has put any in."""
    runs = [len(run) for run in _UNSPACED_RUN.findall(text)]
    if 4 * sum(runs) <= sum(map(str.isalpha, text)):
        return False
    return max(runs) > _LONGEST_UNSPACED_WORD or not _SEGMENTED.search(text)


def at_spaces(text: str) -> list[Span]:
    return [Span(*match.span()) for match in re.finditer(r"\S+", text)]


def from_marks(units: Sequence[Span], marks: Sequence[bool]) -> Spans:
    """`marks` are for a gap, a unit, a gap and so on. Neighbouring bad units become one span."""
    spans: list[Span] = []
    for at in (at for at, bad in enumerate(marks) if bad):
        if at % 2 == 0:
            place = units[at // 2].start if at // 2 < len(units) else units[-1].end if units else 0
            spans.append(Span(place, place))
        elif at > 1 and marks[at - 2] and not marks[at - 1]:
            spans[-1] = Span(spans[-1].start, units[at // 2].end)
        else:
            spans.append(units[at // 2])
    return tuple(spans)


def to_marks(units: Sequence[Span], spans: Iterable[Span]) -> list[bool]:
    """A unit is bad if a span touches it. Something missing inside one counts as after it."""
    marks = [False] * (2 * len(units) + 1)
    starts, ends = [unit.start for unit in units], [unit.end for unit in units]
    for start, end in spans:
        if start == end:
            marks[2 * bisect_left(starts, start)] = True
        else:
            for at in range(bisect_left(ends, start + 1), bisect_left(starts, end)):
                marks[2 * at + 1] = True
    return marks


def as_tags(text: str, spans: Spans) -> str:
    return " ".join("BAD" if bad else "OK" for bad in to_marks(at_spaces(text), spans))


def _items(cell: str) -> list[str]:
    """Those between spaces, or those of a list as JSON or Python writes it."""
    return re.findall(r"""[^\s,'"\[\]]+""", cell)


def _is_binary(items: Sequence[str]) -> bool:
    """Fewer than three could be the numbers of topics."""
    return len(items) > 2 and set(items) <= {"0", "1"}


def is_tags(cell: str) -> bool:
    return bool(items := set(_items(cell))) and items <= {"OK", "BAD"}


def holds_tags(cell: str) -> bool:
    """Whether a cell of a `tags` column is meant as word tags, and not as topics or the like."""
    items = _items(cell)
    return items[:1] in (["OK"], ["BAD"]) or _is_binary(items)


def parse_tags(cell: str, place: str) -> list[bool]:
    if _is_binary(_items(cell)):
        raise UserError(
            f"{place} has tags of 0 and 1, and tools differ on which of those is a wrong word. "
            "Write OK and BAD, or rename the column if it does not hold word tags."
        )
    if not is_tags(cell):
        raise UserError(f"{place}: {cell[:40]!r} is not a row of OK and BAD tags.")
    return [tag == "BAD" for tag in _items(cell)]


def from_tags(text: str, cell: str, place: str) -> Spans:
    units, marks = at_spaces(text), parse_tags(cell, place)
    if len(marks) == len(units):  # No gaps, as from 2022 on.
        marks = [mark for bad in marks for mark in (False, bad)] + [False]
    if len(marks) != 2 * len(units) + 1:
        raise UserError(
            f"{place} has {len(marks)} tags, but its translation's {len(units)} words need "
            f"{2 * len(units) + 1} with the gaps, or {len(units)} without."
        )
    return from_marks(units, marks)


def as_text(spans: Spans) -> str:
    """In brackets, so that a spreadsheet takes none for a date or a time."""
    return " ".join(f"[{start}:{end}]" for start, end in spans)


def parse(text: str, cell: str, place: str) -> Spans:
    """What scoring writes, as text or as JSON."""
    try:
        if re.fullmatch(r"\s*(?:\[\d+:\d+\]\s*)*+", cell):
            found = re.findall(r"(\d+):(\d+)", cell)
        else:
            found = [(span["start"], span["end"]) for span in parse_json(cell)]
        spans = tuple(Span(int(start), int(end)) for start, end in found)
        if all(0 <= start <= end <= len(text) for start, end in spans):
            return spans
    except (ValueError, TypeError, KeyError, OverflowError):
        pass
    raise UserError(f"{place}: {cell[:40]!r} is not spans of its translation, such as [0:4] [9:9].")

"""Cells, rows and records: what every format is read into.

A file's records add up to the file, so it can be written back with few changes.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from mtqe.errors import UserError
from mtqe.formats.options import Column, ReadOptions, describe_columns, plain_name
from mtqe.formats.text import RawLines, shown

LONGEST_SEGMENT = 10_000  # characters


class Typed(str):
    """A cell that was not a string. It keeps its `value`, for formats that have types."""

    value: object

    @classmethod
    def of(cls, value: object, text: str) -> Self:
        cell = cls(text)
        cell.value = value
        return cell


def value_of(cell: str) -> object:
    return cell.value if isinstance(cell, Typed) else cell


def number(value: float) -> Typed:
    return Typed.of(round(value, 6), f"{value:.6f}")


def as_number(cell: str, place: str) -> float:
    """A decimal comma is read as a point: scores have no thousands to separate."""
    try:
        value = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{place}: {cell[:40]!r} is not a number.")
    return value


def check_length(*segments: str, place: str) -> None:
    if (length := max(map(len, segments))) > LONGEST_SEGMENT:
        raise UserError(
            f"{place} has a segment of {length:,} characters, and the limit is "
            f"{LONGEST_SEGMENT:,}. Split it into sentences."
        )


HEADER_WITHIN = 20  # lines
NOTE_MARK = "mtqe: "  # Begins the notes that scoring writes, and replaces when it runs again.

_NOTED = re.compile(
    r"\bscore (?P<score>-?\d+\.\d+)"
    r"(?: \((?P<label>[^)]*?)(?:, (?P<better>higher|lower) is better)?\))?"
)
_name_of = lru_cache(maxsize=256)(Column.among)


class Row(NamedTuple):
    file: Path  # That of the last wanted column.
    line: int
    names: tuple[str, ...]  # What the wanted columns are called here.
    cells: dict[str, str]  # All of the row, wanted or not.
    codes_differ: bool = False  # The inline codes that were stripped from the two sides.
    # As its file writes them, such as `zh_CN` or `sr@latin`.
    source_language: str = ""
    target_language: str = ""

    @property
    def values(self) -> list[str]:
        return [self.cells[name] for name in self.names]

    def get(self, column: Column) -> str:
        """The cell of a column that may be absent."""
        name = _name_of(column, tuple(self.cells))
        return self.cells[name] if name else ""

    @property
    def place(self) -> str:
        return f"{shown(self.file)}, line {self.line}"


class Record(NamedTuple):
    """A line, a record or a unit. A header, and whatever else is not data, has no rows."""

    raw: str | bytes
    rows: Sequence[Row] = ()
    with_notes: Callable[[Sequence[str]], str | bytes] | None = None  # Given one for each row.
    of_another_pair: bool = False  # A translation, but not in the languages that are read.

    def encoded(self, encoding: str) -> "Record":
        """For a file that declares its encoding, and so has to be written back in that."""

        def encode(part: str | bytes) -> bytes:
            return part.encode(encoding, "replace") if isinstance(part, str) else part

        noted = self.with_notes
        return Record(encode(self.raw), self.rows, noted and (lambda notes: encode(noted(notes))))


class NotedScore(str):
    """A score from a note, which goes on to say what it measures."""

    label: str
    higher_is_better: bool | None

    @classmethod
    def of(cls, match: re.Match[str]) -> Self:
        score = cls(match["score"])
        score.label = match["label"] or ""
        score.higher_is_better = {"higher": True, "lower": False}.get(match["better"])
        return score


def noted_scores(notes: Sequence[str], rows: int) -> list[dict[str, str]]:
    """For each row, the score in the note that was written for it, if any."""
    found = [match for note in notes if (match := _NOTED.search(note))]
    return [{"score": NotedScore.of(one)} for one in found] if len(found) == rows else [{}] * rows


def plain_language(language: str) -> str:
    return language.lower().replace("_", "-")


def matching(language: str, among: Collection[str]) -> list[str]:
    """`en` stands for `en-US` and the other kinds of English, unless there is an `en` itself."""
    language = plain_language(language)
    found = [one for one in among if plain_language(one) == language]
    return found or [one for one in among if plain_language(one).startswith(f"{language}-")]


class ColumnFinder:
    """Finds the wanted columns in one file."""

    def __init__(self, path: Path, columns: Sequence[Column], options: ReadOptions) -> None:
        self.path, self.columns, self.options = path, columns, options
        self.by_position = all(column.role.isdigit() for column in columns)
        self._match = lru_cache(maxsize=64)(self._names)
        self._first: tuple[str, ...] = ()

    def _names(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(column.among(names) or "" for column in self.columns)

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{shown(self.path)}, line {line} {problem}")

    def is_header(self, names: Sequence[str]) -> bool:
        return all(self._names(names))

    def no_header(self, first: str) -> UserError:
        cure = self.options.cure(
            "Name the columns with --source-column and --translation-column, by their numbers if "
            "there is no header, or the kind of file with --input-format."
        )
        return UserError(
            f"{shown(self.path)} has no header with {describe_columns(self.columns)}. "
            f"It begins: {first[:80]!r}.{cure if len(self.columns) > 1 else ''}"
        )

    def header(self, line: int, cells: Sequence[str]) -> list[str]:
        """A nameless or repeated column keeps its cells, under a name with its position in it."""
        given = [cell.strip() for cell in cells]
        while not given[-1]:
            given.pop()
        first = {plain_name(name): at for at, name in reversed(list(enumerate(given)))}
        names = [
            name if name and first[plain_name(name)] == at else f"{name}#{at + 1}"
            for at, name in enumerate(given)
        ]
        chosen = set(map(plain_name, self._names(names)))
        for name, written in zip(names, given, strict=True):
            if written and name != written and plain_name(written) in chosen:
                raise self.error(line, f"has two columns called '{written}'. Rename one.")
        return names

    def row(
        self,
        line: int,
        cells: dict[str, str],
        spare: Mapping[str, str] | None = None,
        codes_differ: bool = False,
    ) -> Row:
        """A `spare` cell joins the row only if it is wanted."""
        names = self._match((*cells, *(spare or ())))
        if not all(names):
            missing = describe_columns([self.columns[names.index("")]])
            flag = ("--source-column", "--translation-column", "")[min(names.index(""), 2)]
            cure = self.options.cure(f"Name it with {flag}.") if flag and len(names) > 1 else ""
            raise self.error(line, f"has no column for {missing}.{cure}")
        self._first = self._first or names
        for name, above in zip(names, self._first, strict=True):
            if name != above and plain_name(name) != plain_name(above):
                raise self.error(line, f"has '{name}' where the rows above it have '{above}'.")
        if spare:
            cells = cells | {name: spare[name] for name in names if name not in cells}
        for name in names:
            if isinstance(value_of(cells[name]), list | dict):
                raise self.error(line, f"has a list or an object as its '{name}'.")
        return Row(self.path, line, names, cells, codes_differ)


def read_lines(
    finder: ColumnFinder,
    parse: Callable[[Iterator[str], ColumnFinder], Iterator[Record]],
) -> Iterator[Record]:
    """The records of a format that is made of lines."""
    lines = RawLines(finder.path, finder.options)
    return in_own_encoding(parse(iter(lines), finder), lines, finder.options)


def in_own_encoding(
    records: Iterator[Record], lines: RawLines, options: ReadOptions
) -> Iterator[Record]:
    """A file that declares its encoding, as by a byte-order mark, is written back in that one."""
    return (
        one if lines.encoding == options.encoding else one.encoded(lines.encoding)
        for one in records
    )


def under_a_header(rows: Iterable[dict[str, str]]) -> Iterator[list[str]]:
    """The first row's column names, and then each row's cells in that order."""
    names: dict[str, None] = {}
    for cells in rows:
        if not names:
            names = dict.fromkeys(cells)
            yield list(names)
        if extra := [name for name in cells if name not in names]:
            raise UserError(f"Only some rows have '{extra[0]}', so write JSON Lines instead.")
        yield [cells.get(name, "") for name in names]

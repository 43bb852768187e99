"""TSV and CSV as people save them: finding the header, the separator and the cells."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from mtqe.console import say
from mtqe.data.cells import as_typed
from mtqe.data.formats.pieces import HEADER_WITHIN, Piece, Wanted
from mtqe.data.text import content, is_stream, shown

SEPARATORS = "\t,;"
MOST_LINES = 1000  # Of one row. A quotation mark that is open for longer is a stray one.

_QUOTED = r'"((?:[^"]++|"")*+)"'


class _Lines:
    """Lines that can be looked at before they are taken."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._rest = lines
        self._ahead: deque[str] = deque()
        self.number = 1  # Of the next one.

    def ahead(self) -> Iterator[str]:
        for at in count():
            if at == len(self._ahead):
                if (line := next(self._rest, None)) is None:
                    return
                self._ahead.append(line)
            yield content(self._ahead[at])

    def take(self, lines: int) -> str:
        self.number += lines
        return "".join(self._ahead.popleft() for _ in range(lines))


@dataclass(frozen=True)
class _Dialect:
    separator: str
    all_quoted: bool = False
    spaced: bool = False  # A space follows each separator.

    def alone(self, line: str) -> list[str]:
        """A line's cells, where a quotation mark that closes no cell is text."""
        if '"' not in line and not self.spaced:
            return line.split(self.separator)
        if self.separator == "\t":
            return [self._unquoted(cell) for cell in line.split("\t")]
        gap, end = " *" * self.spaced, self.separator
        cell = rf"{gap}(?:{_QUOTED}{gap}|([^{end}]*)){end}"
        return [
            quoted.replace('""', '"') or plain for quoted, plain in re.findall(cell, line + end)
        ]

    def _unquoted(self, cell: str) -> str:
        """Between tabs, quotation marks are syntax only if the header or a doubled one says so."""
        match = re.fullmatch(_QUOTED, cell)
        syntax = match and (self.all_quoted or '"' in match[1])
        return match[1].replace('""', '"') if match and syntax else cell

    def standard(self, lines: _Lines) -> tuple[list[str], int]:
        """The next row by RFC 4180 and its number of lines, or no cells if it is not valid."""
        ended = (f"{line}\n" for line in islice(lines.ahead(), MOST_LINES))
        rows = csv.reader(
            ended, delimiter=self.separator, strict=True, skipinitialspace=self.spaced
        )
        try:
            return next(rows), rows.line_num
        except csv.Error:
            return [], 1

    def next_row(self, lines: _Lines, line: str, width: int, path: Path) -> tuple[list[str], int]:
        cells = self.alone(line)
        seldom_quoted = self.separator == "\t" and not self.all_quoted
        # A pipe's writer may send no next line until it has its answer.
        if '"' not in line or (seldom_quoted and _fits(cells, width) and is_stream(path)):
            return cells, 1
        standard, spanned = self.standard(lines)
        if not _fits(standard, width):
            return cells, 1
        each = (self.alone(one) for one in islice(lines.ahead(), spanned) if one.strip())
        if (seldom_quoted or spanned > 1) and all(_fits(row, width) for row in each):
            if seldom_quoted:  # Two stray marks must not join rows.
                return cells, 1
            say(
                f"Warning: {shown(path)}, line {lines.number}: quotation marks make one row of "
                f"{spanned} lines that would each fit as a row. If they are text, double them."
            )
        return standard, spanned


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not "".join(cells[width:]).strip()


def _find_header(lines: _Lines, wanted: Wanted) -> tuple[int, _Dialect, list[str]] | None:
    """How many lines are above it, how it is written, and its names."""
    first = ""
    for above, line in enumerate(islice(lines.ahead(), HEADER_WITHIN)):
        first = first or line.strip()
        for separator in SEPARATORS:
            spaced = separator != "\t" and f"{separator} " in line
            dialect = _Dialect(separator, line.lstrip(separator).startswith('"'), spaced)
            if wanted.is_header(cells := dialect.alone(line)):
                return above, dialect, wanted.header(above + 1, [c.strip('" ') for c in cells])
    if first:
        raise wanted.no_header(first)
    return None


def _without_header(lines: _Lines, wanted: Wanted) -> tuple[_Dialect, list[str]]:
    """Its columns are called 1, 2, 3 and so on."""
    first = next((line for line in lines.ahead() if line.strip()), "")
    possible = [separator for separator in ("\t" if "\t" in first else ",;") if separator in first]
    if len(possible) > 1:
        head = [line for line in islice(lines.ahead(), HEADER_WITHIN) if line.strip()]
        widths = {one: {len(_Dialect(one).alone(line)) for line in head} for one in possible}
        possible = [one for one in possible if len(widths[one]) == 1 and widths[one] != {1}]
        if len(possible) != 1:
            raise wanted.error(1, "may be separated by commas or by semicolons. Add a header.")
    dialect = _Dialect(possible[0] if possible else "\t")
    return dialect, [str(at + 1) for at in range(len(dialect.alone(first)))]


def pieces(raw_lines: Iterator[str], wanted: Wanted) -> Iterator[Piece]:
    lines = _Lines(raw_lines)
    if wanted.by_position:
        dialect, names = _without_header(lines, wanted)
    elif found := _find_header(lines, wanted):
        above, dialect, names = found
        yield Piece(lines.take(above + 1))
    else:
        dialect, names = _Dialect("\t"), []
    while (line := next(lines.ahead(), None)) is not None:
        number = lines.number
        cells, spanned = dialect.next_row(lines, line, len(names), wanted.path)
        raw = lines.take(spanned)
        if not "".join(cells).strip():
            yield Piece(raw)
        elif _fits(cells, len(names)):
            named = dict(zip(names, map(as_typed, cells), strict=False))
            yield Piece(raw, [wanted.row(number, named)])
        else:
            raise wanted.error(
                number,
                f"has {len(cells)} cells, but the table has {len(names)} columns. "
                "Does a cell hold the separator or a line break?",
            )

"""TSV and CSV as people save them: finding the header, the separator and the cells."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import BinaryIO

from mtqe.console import say
from mtqe.formats.rows import HEADER_WITHIN, ColumnFinder, Record, read_lines, under_a_header
from mtqe.formats.text import BYTE_ORDER_MARK, content, is_stream, shown
from mtqe.prefetch import Prefetcher

SEPARATORS = "\t,;"
MOST_LINES = 1000  # Of one row. A quotation mark that is open for longer is a stray one.
LONGEST_WAIT = 1.0  # Seconds. A pipe's writer may send no next line until it has its answer.

_QUOTED = r'"((?:[^"]++|"")*+)"'
QUOTED_IN_TSV = re.compile(r"[\t\n\r]|^\ufeff")  # What would be lost from a bare cell.

_NUMERIC = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_LETTER = r"[0-9A-Za-z\u00c0-\u052f]"  # Of the alphabets that have apostrophes within words.
_OUTSIDE_A_WORD = re.compile(rf"(?<!{_LETTER})'|'(?!{_LETTER})")
# A row with one of these has all of its cells quoted. Bare, a spreadsheet may begin a row or a
# cell there, and a reader may take a TSV's quotation marks for text.
_RISKY = {"csv": re.compile(r"\r|;[-=+@]|^\ufeff"), "tsv": QUOTED_IN_TSV}


def _is_formula(cell: str) -> bool:
    """Whether it begins like one, after any apostrophes."""
    bare = cell.lstrip("'")
    return bare.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMERIC.fullmatch(bare)


def _is_unpaired(cell: str) -> bool:
    """Whether an apostrophe is left over, once the others are taken as quotation marks."""
    return len(_OUTSIDE_A_WORD.findall(cell)) % 2 == 1


def inert(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.

    What is added leaves one unpaired. That tells it from the text `'-' is a dash`.
    """
    if not _is_formula(cell):
        return cell
    if _is_unpaired(cell):
        return f"''{cell}"
    return cell if cell.startswith("'") else f"'{cell}"


def as_typed(cell: str) -> str:
    """A cell less the apostrophes that keep it from being a formula."""
    if cell.startswith("'") and _is_formula(cell) and _is_unpaired(cell):
        return cell[1:].removeprefix("'")
    return cell


class _Lines:
    """Lines that can be looked at before they are taken."""

    def __init__(self, lines: Iterator[str], piped: bool) -> None:
        self._rest, self._piped = lines, piped
        self._ahead: deque[str] = deque()
        self._keeps_cr: bool | None = None
        self.number = 1  # Of the next one.

    def _is_coming(self) -> bool:
        if self._piped and not isinstance(self._rest, Prefetcher):
            self._rest = Prefetcher(self._rest, MOST_LINES)
        return not isinstance(self._rest, Prefetcher) or self._rest.is_ready(LONGEST_WAIT)

    def _raw(self, patient: bool) -> Iterator[str]:
        for at in count():
            if at == len(self._ahead):
                if not (patient or self._is_coming()) or (line := next(self._rest, None)) is None:
                    return
                self._ahead.append(line)
            yield self._ahead[at]

    def ahead(self, patient: bool = True) -> Iterator[str]:
        """Unless `patient`, they end where a pipe pauses."""
        return map(content, self._raw(patient))

    def of_a_row(self, skip: int, patient: bool) -> Iterator[str]:
        """A line break in a cell is read as LF, but a CR is text where lines end without one."""
        for at, line in enumerate(islice(self._raw(patient), skip, skip + MOST_LINES)):
            line = line if at else line.removeprefix(BYTE_ORDER_MARK)
            yield line if self._keeps_cr else line.rstrip("\r\n") + "\n"

    def take(self, lines: int) -> str:
        self.number += lines
        taken = "".join(self._ahead.popleft() for _ in range(lines))
        if self._keeps_cr is None:
            self._keeps_cr = not taken.endswith(("\r", "\r\n"))
        return taken


@dataclass
class _Habits:
    """What a TSV has shown of its quoting. Spreadsheets quote cells, and most programs do not."""

    stray: bool = False  # A quotation mark inside a cell was not doubled.
    doubled: bool = False
    bare: set[str] = field(default_factory=set)  # The separators that unquoted cells have held.
    looked_ahead: bool = False

    def note(self, line: str, width: int) -> None:
        if self.stray:
            return
        if '"' in line:
            self.stray = bool(re.search(r'[^\t]"[^\t]', line.replace('""', "")))
            quoted = (re.fullmatch(_QUOTED, cell) for cell in line.split("\t"))
            self.doubled |= any('"' in match[1] for match in quoted if match)
        if line.count("\t") + 1 >= width:
            unquoted = re.sub(r'[^\t"]*+"[^\t]*+|([^\t]*+)', r"\1", line) if '"' in line else line
            self.bare.update(one for one in ",;" if one in unquoted)

    @property
    def quotes(self) -> bool:
        return self.doubled and not self.stray

    def would_quote(self, text: str, lines: _Lines, width: int) -> bool:
        """Whether the marks around a plain text are syntax. Excel adds them for a comma."""
        if not (self.stray or self.doubled or self.looked_ahead):
            self.looked_ahead = True
            for line in islice(lines.ahead(patient=False), MOST_LINES):
                self.note(line, width)
        for_a_comma = any(one in text and one not in self.bare for one in ",;")
        return not self.stray and (self.doubled or for_a_comma)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    all_quoted: bool = False
    spaced: bool = False  # A space follows each separator.
    habits: _Habits = field(default_factory=_Habits)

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
        """Between tabs, a cell alone shows that its marks are syntax only by a doubled one."""
        match = re.fullmatch(_QUOTED, cell)
        syntax = match and (self.all_quoted or '"' in match[1])
        return match[1].replace('""', '"') if match and syntax else cell

    def standard(self, lines: _Lines, skip: int = 0, patient: bool = True) -> tuple[list[str], int]:
        """The next row by RFC 4180 and its number of lines, or no cells if it is not valid."""
        rows = csv.reader(
            lines.of_a_row(skip, patient),
            delimiter=self.separator,
            strict=True,
            skipinitialspace=self.spaced,
        )
        try:
            return next(rows), rows.line_num
        except csv.Error:
            return [], 1

    def _is_syntax(self, standard: list[str], spanned: int, lines: _Lines, width: int) -> bool:
        """Of the marks in a TSV's row, which would fit with them as text too."""
        written = "\n".join(islice(lines.ahead(), spanned))
        if any(QUOTED_IN_TSV.search(cell) for cell in standard):
            # Two stray marks must not join cells or rows. The writer quotes all of such a row.
            return bool(re.fullmatch(rf"{_QUOTED}(?:\t{_QUOTED})*+", written))
        plain = re.findall(r'(?:^|\t)"([^"\t]*+)"(?=\t|$)', written)
        return bool(plain) and all(self.habits.would_quote(one, lines, width) for one in plain)

    def next_row(self, lines: _Lines, line: str, width: int, name: str) -> tuple[list[str], int]:
        cells = self.alone(line)
        seldom_quoted = self.separator == "\t" and not self.all_quoted
        if seldom_quoted:
            self.habits.note(line, width)
        if '"' not in line:
            return cells, 1
        patient = not (seldom_quoted and _fits(cells, width)) or self.habits.quotes
        standard, spanned = self.standard(lines, patient=patient)
        if not _fits(standard, width):
            return cells, 1
        each = (self.alone(one) for one in islice(lines.ahead(), spanned) if one.strip())
        if (seldom_quoted or spanned > 1) and all(_fits(row, width) for row in each):
            if not seldom_quoted:
                say(
                    f"Warning: {name}, line {lines.number}: quotation marks make one row of "
                    f"{spanned} lines that would each fit as a row. If they are text, double them."
                )
            elif not self._is_syntax(standard, spanned, lines, width):
                return cells, 1
        return standard, spanned


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not "".join(cells[width:]).strip()


def _find_header(lines: _Lines, finder: ColumnFinder) -> tuple[int, _Dialect, list[str]] | None:
    """How many lines there are up to its end, how it is written, and its names."""
    first = ""
    for above, line in enumerate(islice(lines.ahead(), HEADER_WITHIN)):
        first, outside_quotes = first or line.strip(), re.sub(r'"[^"]*+"?', '"', line)
        for separator in SEPARATORS:
            spaced = separator != "\t" and f"{separator} " in outside_quotes
            dialect = _Dialect(separator, line.lstrip(separator).startswith('"'), spaced)
            cells, spanned = dialect.standard(lines, above) if '"' in line else ([], 1)
            if not finder.is_header(cells):
                cells, spanned = [cell.strip('" ') for cell in dialect.alone(line)], 1
            if finder.is_header(cells):
                if "\r" in outside_quotes:
                    problem = "ends with CR, and other lines with LF. Save it with one kind of end."
                    raise finder.error(above + 1, problem)
                names = finder.header(above + 1, list(map(as_typed, cells)))
                return above + spanned, dialect, names
    if first:
        raise finder.no_header(first)
    return None


def _without_header(lines: _Lines, finder: ColumnFinder) -> tuple[_Dialect, list[str]]:
    """Its columns are called 1, 2, 3 and so on."""
    first = next((line for line in lines.ahead() if line.strip()), "")
    possible = [separator for separator in ("\t" if "\t" in first else ",;") if separator in first]
    if len(possible) > 1:
        head = [line for line in islice(lines.ahead(), HEADER_WITHIN) if line.strip()]
        widths = {one: {len(_Dialect(one).alone(line)) for line in head} for one in possible}
        possible = [one for one in possible if len(widths[one]) == 1 and widths[one] != {1}]
        if len(possible) != 1:
            raise finder.error(1, "may be separated by commas or by semicolons. Add a header.")
    dialect = _Dialect(possible[0] if possible else "\t")
    return dialect, [str(at + 1) for at in range(len(dialect.alone(first)))]


def parse(raw_lines: Iterator[str], finder: ColumnFinder) -> Iterator[Record]:
    lines, name = _Lines(raw_lines, is_stream(finder.path)), shown(finder.path)
    if finder.by_position:
        dialect, names = _without_header(lines, finder)
    elif found := _find_header(lines, finder):
        head, dialect, names = found
        yield Record(lines.take(head))
    else:
        dialect, names = _Dialect("\t"), []
    while (line := next(lines.ahead(), None)) is not None:
        number = lines.number
        cells, spanned = dialect.next_row(lines, line, len(names), name)
        raw = lines.take(spanned)
        if not "".join(cells).strip():
            yield Record(raw)
        elif _fits(cells, len(names)):
            named = dict(zip(names, map(as_typed, cells), strict=False))
            yield Record(raw, [finder.row(number, named)])
        else:
            raise finder.error(
                number,
                f"has {len(cells)} cells, but the table has {len(names)} columns. "
                "Does a cell hold the separator or a line break?",
            )


def read(finder: ColumnFinder) -> Iterator[Record]:
    return read_lines(finder, parse)


def write(rows: Iterable[dict[str, str]], file: BinaryIO, form: str) -> None:
    stream, separator = codecs.getwriter("utf-8")(file), "\t" if form == "tsv" else ","
    table = partial(csv.writer, stream, delimiter=separator, lineterminator="\n")
    minimal, quoting = table(), table(quoting=csv.QUOTE_ALL)
    for given in under_a_header(rows):
        written = list(map(inert, given))
        (quoting if any(map(_RISKY[form].search, written)) else minimal).writerow(written)

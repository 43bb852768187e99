"""Reading and writing TSV and CSV, with detection of the header, separator and quoting style."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import BinaryIO

from mtqe.console import say
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.options import WMT_SPAN_HEADER
from mtqe.formats.rows import HEADER_WITHIN, Record, under_a_header
from mtqe.formats.text import BYTE_ORDER_MARK, content, display_name, is_stream
from mtqe.prefetch import Prefetcher

_SEPARATORS = "\t,;"
_MAX_ROW_LINES = 1000  # A quotation mark that stays open for longer is taken for a stray one.
LONGEST_WAIT = 1.0  # Seconds. A pipe's writer may wait for our output before it sends more.

_QUOTED = r'"((?:[^"]++|"")*+)"'
_QUOTED_IN_TSV = re.compile(r"[\t\n\r]|^\ufeff")  # An unquoted cell would lose these.

_WMT_SPAN_ROW = re.compile(
    r"(?:[^\t]*+\t){6}(?:[-\d ]++\t){2}(?:(?:minor|major|critical|neutral|no-error) *+)++\s*+",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_LETTER = r"[0-9A-Za-z\u00c0-\u052f]"  # In alphabets that use apostrophes within words.
_OUTSIDE_A_WORD = re.compile(rf"(?<!{_LETTER})'|'(?!{_LETTER})")
# A row with one of these has all of its cells quoted. Otherwise a spreadsheet may begin a row
# or a cell there, and a reader may take a TSV's quotation marks for text.
_NEEDS_FULL_QUOTING = {"csv": re.compile(r"\r|;[-=+@]|^\ufeff"), "tsv": _QUOTED_IN_TSV}


def _is_formula(cell: str) -> bool:
    """Whether a cell begins like a spreadsheet formula, after any apostrophes."""
    bare = cell.lstrip("'")
    return bare.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMERIC.fullmatch(bare)


def _has_unpaired_apostrophe(cell: str) -> bool:
    """Whether an apostrophe is left over, once the others are taken as quotation marks."""
    return len(_OUTSIDE_A_WORD.findall(cell)) % 2 == 1


def escape_formula(cell: str) -> str:
    """Escape a cell that a spreadsheet would run as a formula, by putting an apostrophe first.

    The result has an unpaired apostrophe, which tells it from text such as `'-' is a dash`.
    """
    if not _is_formula(cell):
        return cell
    if _has_unpaired_apostrophe(cell):
        return f"''{cell}"
    return cell if cell.startswith("'") else f"'{cell}"


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`: remove the apostrophes that keep a cell from being a formula."""
    if cell.startswith("'") and _is_formula(cell) and _has_unpaired_apostrophe(cell):
        return cell[1:].removeprefix("'")
    return cell


class _Lines:
    """A file's lines, with lookahead."""

    def __init__(self, lines: Iterator[str], piped: bool) -> None:
        self._rest, self._piped = lines, piped
        self._ahead: deque[str] = deque()
        self._keeps_cr: bool | None = None
        self.number = 1  # The next line's number.

    def _is_ready(self) -> bool:
        if self._piped and not isinstance(self._rest, Prefetcher):
            self._rest = Prefetcher(self._rest, _MAX_ROW_LINES)
        return not isinstance(self._rest, Prefetcher) or self._rest.is_ready(LONGEST_WAIT)

    def _raw(self, block: bool) -> Iterator[str]:
        for index in count():
            if index == len(self._ahead):
                if not (block or self._is_ready()) or (line := next(self._rest, None)) is None:
                    return
                self._ahead.append(line)
            yield self._ahead[index]

    def ahead(self, block: bool = True) -> Iterator[str]:
        """Peek at the coming lines. Without `block`, stop where a pipe pauses."""
        return map(content, self._raw(block))

    def row_lines(self, skip: int, block: bool) -> Iterator[str]:
        """Lines for the csv module. Their ends become LF, but an LF file's CRs are kept as text."""
        for index, line in enumerate(islice(self._raw(block), skip, skip + _MAX_ROW_LINES)):
            line = line if index else line.removeprefix(BYTE_ORDER_MARK)
            yield line if self._keeps_cr else line.rstrip("\r\n") + "\n"

    def take(self, lines: int) -> str:
        """Consume this many of the lines that were peeked at, and return them as written."""
        self.number += lines
        taken = "".join(self._ahead.popleft() for _ in range(lines))
        if self._keeps_cr is None:
            self._keeps_cr = not taken.endswith(("\r", "\r\n"))
        return taken


@dataclass
class _QuotingEvidence:
    """Evidence of whether a TSV quotes its cells. Spreadsheets do, and most programs do not."""

    stray: bool = False  # A quotation mark inside a cell was not doubled.
    doubled: bool = False  # A quoted cell held a doubled quotation mark.
    unquoted_separators: set[str] = field(default_factory=set)  # Commas and semicolons in cells.
    looked_ahead: bool = False

    def add_line(self, line: str, width: int) -> None:
        """Add the evidence of one line of a table that has `width` columns."""
        if self.stray:
            return
        if '"' in line:
            self.stray = bool(re.search(r'[^\t]"[^\t]', line.replace('""', "")))
            quoted = (re.fullmatch(_QUOTED, cell) for cell in line.split("\t"))
            self.doubled |= any('"' in match[1] for match in quoted if match)
        if line.count("\t") + 1 >= width:
            unquoted = line
            if '"' in line:
                unquoted = "".join(cell for cell in line.split("\t") if '"' not in cell)
            self.unquoted_separators.update(char for char in ",;" if char in unquoted)

    def would_quote(self, text: str, lines: _Lines, width: int) -> bool:
        """Whether the file's writer would have quoted this text, as Excel does for a comma."""
        if not (self.stray or self.doubled or self.looked_ahead):
            self.looked_ahead = True
            for line in islice(lines.ahead(block=False), _MAX_ROW_LINES):
                self.add_line(line, width)
        for_a_comma = any(char in text and char not in self.unquoted_separators for char in ",;")
        return not self.stray and (self.doubled or for_a_comma)


def _fits(cells: list[str], width: int) -> bool:
    """Whether a row has `width` cells, apart from blank ones at its end."""
    return len(cells) >= width and not "".join(cells[width:]).strip()


@dataclass(frozen=True)
class _Dialect:
    """How a table is written: its separator and its quoting."""

    separator: str
    all_quoted: bool = False
    spaced: bool = False  # A space follows each separator.
    evidence: _QuotingEvidence = field(default_factory=_QuotingEvidence)

    def split_line(self, line: str) -> list[str]:
        """Split a single line into cells. A quotation mark that closes no cell is text."""
        if '"' not in line and not self.spaced:
            return line.split(self.separator)
        if self.separator == "\t":
            return [self._unquoted(cell) for cell in line.split("\t")]
        gap, end = " *" if self.spaced else "", self.separator
        cells = re.findall(rf"{gap}(?:{_QUOTED}{gap}|([^{end}]*)){end}", line + end)
        return [quoted.replace('""', '"') or plain for quoted, plain in cells]

    def _unquoted(self, cell: str) -> str:
        """Unquote a TSV cell if it holds a doubled quotation mark or the file quotes all cells."""
        match = re.fullmatch(_QUOTED, cell)
        if match and (self.all_quoted or '"' in match[1]):
            return match[1].replace('""', '"')
        return cell

    def parse_strictly(
        self, lines: _Lines, skip: int = 0, block: bool = True
    ) -> tuple[list[str], int]:
        """The next row by RFC 4180 and its number of lines, or no cells if it is not valid."""
        rows = csv.reader(
            lines.row_lines(skip, block),
            delimiter=self.separator,
            strict=True,
            skipinitialspace=self.spaced,
        )
        try:
            return next(rows), rows.line_num
        except csv.Error:
            return [], 1

    def _quotes_are_syntax(
        self, cells: list[str], line_count: int, lines: _Lines, width: int
    ) -> bool:
        """Whether a TSV row's quotation marks quote its cells, when the row fits either way."""
        written = "\n".join(islice(lines.ahead(), line_count))
        if any(_QUOTED_IN_TSV.search(cell) for cell in cells):
            # Two stray marks must not join cells or rows. The writer quotes all of such a row.
            return bool(re.fullmatch(rf"{_QUOTED}(?:\t{_QUOTED})*+", written))
        plain = re.findall(r'(?:^|\t)"([^"\t]*+)"(?=\t|$)', written)
        return bool(plain) and all(self.evidence.would_quote(text, lines, width) for text in plain)

    def next_row(self, lines: _Lines, line: str, width: int, name: str) -> tuple[list[str], int]:
        """The next row's cells and its number of lines, whether or not it follows RFC 4180."""
        cells = self.split_line(line)
        # Most programs never quote a TSV's cells, so its quotation marks may well be text.
        seldom_quoted = self.separator == "\t" and not self.all_quoted
        if seldom_quoted:
            self.evidence.add_line(line, width)
        if '"' not in line:
            return cells, 1
        seen_to_quote = self.evidence.doubled and not self.evidence.stray
        # Wait for a pipe's further lines only if the row is likely to go on in them.
        block = not (seldom_quoted and _fits(cells, width)) or seen_to_quote
        strict_cells, line_count = self.parse_strictly(lines, block=block)
        if not _fits(strict_cells, width):
            return cells, 1
        rows_by_line = map(self.split_line, filter(str.strip, islice(lines.ahead(), line_count)))
        if (seldom_quoted or line_count > 1) and all(_fits(row, width) for row in rows_by_line):
            if not seldom_quoted:
                say(
                    f"Warning: {name}, line {lines.number}: quotation marks make one row of "
                    f"{line_count} lines that would each fit as a row. "
                    "If they are text, double them."
                )
            elif not self._quotes_are_syntax(strict_cells, line_count, lines, width):
                return cells, 1
        return strict_cells, line_count


def _find_header(lines: _Lines, finder: ColumnFinder) -> tuple[int, _Dialect, list[str]] | None:
    """The number of lines up to the header's end, the dialect and the column names."""
    first = ""
    for above, line in enumerate(islice(lines.ahead(), HEADER_WITHIN)):
        first = first or line.strip()
        outside_quotes = re.sub(r'"[^"]*+"?', '"', line)
        for separator in _SEPARATORS:
            spaced = separator != "\t" and f"{separator} " in outside_quotes
            all_quoted = line.lstrip(separator).startswith('"')
            dialect = _Dialect(separator, all_quoted, spaced)
            cells, line_count = dialect.parse_strictly(lines, above) if '"' in line else ([], 1)
            if not finder.is_header(cells):
                cells, line_count = [cell.strip('" ') for cell in dialect.split_line(line)], 1
            if finder.is_header(cells):
                if "\r" in outside_quotes:
                    problem = "ends with CR, and other lines with LF. Save it with one kind of end."
                    raise finder.error(above + 1, problem)
                names = finder.header(above + 1, list(map(unescape_formula, cells)))
                return above + line_count, dialect, names
    if first:
        raise finder.no_header(first)
    return None


def _without_header(lines: _Lines, finder: ColumnFinder) -> tuple[_Dialect, list[str]]:
    """The dialect and column names (1, 2, 3 and so on) of a table that has no header."""
    first = next((line for line in lines.ahead() if line.strip()), "")
    possible = ["\t"] if "\t" in first else [separator for separator in ",;" if separator in first]
    if len(possible) > 1:  # The separator is the one that gives all rows the same width.
        head = [line for line in islice(lines.ahead(), HEADER_WITHIN) if line.strip()]
        widths = {sep: {len(_Dialect(sep).split_line(line)) for line in head} for sep in possible}
        possible = [sep for sep in possible if len(widths[sep]) == 1 and widths[sep] != {1}]
        if len(possible) != 1:
            raise finder.error(1, "may be separated by commas or by semicolons. Add a header.")
    dialect = _Dialect(possible[0] if possible else "\t")
    return dialect, [str(index + 1) for index in range(len(dialect.split_line(first)))]


def parse(raw_lines: Iterator[str], finder: ColumnFinder) -> Iterator[Record]:
    lines, name = _Lines(raw_lines, is_stream(finder.path)), display_name(finder.path)
    if finder.by_position:
        dialect, names = _without_header(lines, finder)
    elif _WMT_SPAN_ROW.fullmatch(next(lines.ahead(), "")):
        dialect, names = _Dialect("\t"), WMT_SPAN_HEADER
    elif header := _find_header(lines, finder):
        header_lines, dialect, names = header
        yield Record(lines.take(header_lines))
    else:
        dialect, names = _Dialect("\t"), []
    while (line := next(lines.ahead(), None)) is not None:
        number = lines.number
        cells, line_count = dialect.next_row(lines, line, len(names), name)
        raw = lines.take(line_count)
        if not "".join(cells).strip():
            yield Record(raw)
        elif _fits(cells, len(names)):
            named = dict(zip(names, map(unescape_formula, cells), strict=False))
            yield Record(raw, finder.rows(number, named))
        else:
            problem = (
                f"has {len(cells)} cells, but the table has {len(names)} columns. "
                "Does a cell hold the separator or a line break?"
            )
            yield finder.malformed(raw, number, finder.error(number, problem))


def write(
    rows: Iterable[dict[str, str]], file: BinaryIO, form: str, names: Sequence[str] = ()
) -> None:
    stream = codecs.getwriter("utf-8")(file)
    separator = "\t" if form == "tsv" else ","
    table = partial(csv.writer, stream, delimiter=separator, lineterminator="\n")
    minimal, quoting = table(), table(quoting=csv.QUOTE_ALL)
    for cells in under_a_header(rows, names):
        written = list(map(escape_formula, cells))
        writer = quoting if any(map(_NEEDS_FULL_QUOTING[form].search, written)) else minimal
        writer.writerow(written)

"""Reading and writing Excel workbooks, a row at a time."""

import io
import math
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import ARC_WORKBOOK, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from mtqe.errors import UserError
from mtqe.formats import text
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.options import POST_EDIT, SOURCE, TRANSLATION
from mtqe.formats.rows import HEADER_WITHIN, MarkedText, Record, TypedCell, under_a_header, value_of

MAX_UNPACKED_BYTES = 2**30
_MAX_ROWS, _MAX_CHARS = 2**20, 32_767  # Excel's own limits
_MAX_DIGITS = 15  # A spreadsheet rounds a longer number, such as an id.

_TEXT_WIDTH = 60  # The width in characters of a source, translation or post-edit column.
_FONTS = dict.fromkeys(("major", "error"), InlineFont(color="FFC00000", b=True))
_FONTS["minor"] = InlineFont(color="FFB86E00", u="single")

_MAIN = f"{{{SHEET_MAIN_NS}}}"  # The namespace prefix of the tags in a sheet's XML.

# Excel writes a character that XML cannot hold as `_xHHHH_`, with its code in hexadecimal. This
# matches those characters, and an underscore that would be misread as the start of such an escape.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _cell(value: object) -> str:
    """Convert a value from openpyxl to text. A value that is not a string gives a `TypedCell`."""
    if isinstance(value, str):
        # Each `_xHHHH_` escape is a UTF-16 code unit. Re-encoding joins the surrogate pairs.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16")
    if isinstance(value, datetime) and value.time() == time():
        return TypedCell.of(value, value.date().isoformat())
    if isinstance(value, bool):
        return TypedCell.of(value, str(value).upper())
    return TypedCell.of(value, "" if value is None else str(value))


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs write wrong dimensions.
    return ([_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))


def _head(sheet: Any) -> list[list[str]]:
    """The rows that may be a sheet's header: those near its top that are not blank."""
    return [row for row in islice(_rows(sheet), HEADER_WITHIN) if "".join(row).strip()]


def _sheet(book: Any, finder: ColumnFinder) -> Any:
    """The worksheet that the options name, or else the only one with the wanted columns.

    If none has them, it is the first that has text near its top, or else the very first.
    """

    def refusal(problem: str, choices: Iterable[Any]) -> UserError:
        titles = ", ".join(sheet.title for sheet in choices)
        advice = finder.options.advice("Choose one with --sheet.", "Choose one with `sheet`.")
        file = text.display_name(finder.path)
        return UserError(f"{file} {problem}. There are: {titles}.{advice}")

    if (name := finder.options.sheet) is not None:
        named = [sheet for sheet in book.worksheets if sheet.title.lower() == str(name).lower()]
        if len(named) != 1:
            raise refusal(f"has no sheet called '{name}'", book.worksheets)
        return named[0]
    candidates = [sheet for sheet in book.worksheets if _head(sheet)] or book.worksheets[:1]
    if not finder.by_position:
        with_header = [sheet for sheet in candidates if any(map(finder.is_header, _head(sheet)))]
        candidates = with_header or candidates[:1]
    if len(candidates) != 1:
        raise refusal("has several sheets with such columns", candidates)
    return candidates[0]


def _open(finder: ColumnFinder) -> Any:
    with text.opened(finder.path) as file:
        packed = io.BytesIO(file.read(MAX_UNPACKED_BYTES + 1))
    name = text.display_name(finder.path)
    if not zipfile.is_zipfile(packed):
        raise UserError(f"{name} is not an xlsx workbook, or is cut short or has a password.")
    if sum(part.file_size for part in zipfile.ZipFile(packed).infolist()) > MAX_UNPACKED_BYTES:
        raise UserError(f"{name} is over the limit of 1 GB, unpacked. Save it as CSV.")
    return openpyxl.load_workbook(packed, read_only=True, data_only=True, keep_links=False)


def _scan_xml(sheet: Any) -> tuple[list[CellRange], dict[int, str]]:
    """Read from a sheet's XML what openpyxl's read-only mode does not show.

    Returns the merged ranges and, by row number, the reference of the row's first formula that has
    no calculated value, such as `B7`.
    """
    # A program that does not evaluate formulas may store 0 as their value and set `fullCalcOnLoad`.
    # In such a workbook, a formula whose value is 0 counts as uncalculated.
    archive = sheet.parent._archive
    settings = archive.read(ARC_WORKBOOK) if ARC_WORKBOOK in archive.namelist() else b""
    placeholders = ("", "0") if re.search(rb'fullCalcOnLoad="(1|true)"', settings) else ("",)
    uncalculated: dict[int, str] = {}
    merged, number = [], 0
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{_MAIN}mergeCell":
                merged.append(CellRange(element.get("ref")))
            elif element.tag == f"{_MAIN}row":
                number = int(float(element.get("r", number + 1)))
                for column, cell in enumerate(element, 1):
                    # <v> is the value and <f> the formula; t="str" marks a result that is text.
                    value = cell.findtext(f"{_MAIN}v")
                    lacks_value = value is None or (
                        value in placeholders and cell.get("t") != "str"
                    )
                    if lacks_value and cell.find(f"{_MAIN}f") is not None:
                        uncalculated.setdefault(number, cell.get("r", f"number {column}"))
                element.clear()
    return merged, uncalculated


class _MergedCells:
    """Repeats a cell that is merged over several rows in each of them."""

    def __init__(self, ranges: Iterable[CellRange]) -> None:
        self._by_first_row: dict[int, list[CellRange]] = defaultdict(list)
        for merged in ranges:
            self._by_first_row[merged.min_row].append(merged)
        # For each column index, the last row number and the text of its latest merged range.
        self._open: dict[int, tuple[int, str]] = {}

    def filled(self, number: int, cells: list[str]) -> list[str]:
        """The cells of row `number`, with those that reach into it from the rows above."""
        for merged in self._by_first_row.pop(number, ()):
            if merged.min_col <= len(cells):
                self._open[merged.min_col - 1] = merged.max_row, cells[merged.min_col - 1]
        above = {column: cell for column, (last, cell) in self._open.items() if last >= number}
        return [above.get(column, cell) for column, cell in enumerate(cells)]


def _records(sheet: Any, finder: ColumnFinder) -> Iterator[Record]:
    """Yield a record for each data row that is not blank. A workbook's have no raw text."""
    head, rows = _head(sheet), enumerate(_rows(sheet), 1)
    if finder.by_position or not head:
        names = [str(at + 1) for at in range(max(map(len, head), default=0))]
    elif any(map(finder.is_header, head)):
        names = finder.header(*next(row for row in rows if finder.is_header(row[1])))
    else:
        raise finder.no_header(", ".join(head[0]))
    ranges, uncalculated = _scan_xml(sheet)
    merged = _MergedCells(ranges)
    for number, cells in rows:
        if number > _MAX_ROWS:
            raise finder.error(number, "is past the end of a sheet.")
        if number in uncalculated:
            raise finder.error(
                number,
                f"has a formula with no value, in cell {uncalculated[number]}. "
                "Open the workbook in a spreadsheet program and save it, to calculate that.",
            )
        if "".join(cells[len(names) :]).strip():
            raise finder.error(number, "has a cell in a column with no name. Give it one.")
        if "".join(cells).strip():
            cells = merged.filled(number, cells + [_cell(None)] * (len(names) - len(cells)))
            yield Record("", finder.rows(number, dict(zip(names, cells, strict=False))))


def read(finder: ColumnFinder) -> Iterator[Record]:
    """Read one sheet of a workbook, with a record for each data row that is not blank."""
    with text.reading(finder.path):
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles.
            sheet = _sheet(_open(finder), finder)
        yield from _records(sheet, finder)


def _fits_typed_cell(value: object) -> bool:
    """Whether a cell can hold this value as a number, a date or the like, rather than as text."""
    if isinstance(value, int):
        return abs(value) < 10**_MAX_DIGITS
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, datetime | time):
        return value.tzinfo is None
    return value is None or isinstance(value, date | timedelta)


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _coloured(marked: MarkedText) -> CellRichText:
    """Return Excel rich text in which each error span has the colour of its severity.

    A run is a stretch of text in one font. A run of whitespace alone is joined to its neighbour, as
    Excel requires.
    """
    runs: list[tuple[str, str | None]] = []
    for run, severity in marked.runs:
        if runs and not runs[-1][0].strip():
            run = runs.pop()[0] + run
        elif runs and not run.strip():
            previous, severity = runs.pop()
            run = previous + run
        runs.append((run, severity))
    return CellRichText(
        [TextBlock(_FONTS[kind], _escaped(run)) if kind else _escaped(run) for run, kind in runs]
    )


def _output_cell(sheet: Any, cell: str) -> object:
    """Return what openpyxl should write for `cell`: a typed value, rich text, text or None."""
    if _fits_typed_cell(value := value_of(cell)):
        return value
    escaped = _escaped(cell)
    if len(escaped) > _MAX_CHARS:
        raise UserError(f"A workbook's cell holds {_MAX_CHARS:,} characters. Write CSV instead.")
    # Text that contains "_x" is not coloured: each run is escaped separately, so a literal
    # `_xHHHH_` that is split between two runs would go unescaped and be read back wrongly.
    if isinstance(value, MarkedText) and cell.strip() and "_x" not in cell:
        return WriteOnlyCell(sheet, _coloured(value))
    written = WriteOnlyCell(sheet, escaped)
    written.data_type = "s"  # Otherwise "=1+1" would be a formula, and "#N/A" an error.
    return written if cell else None


def write(
    rows: Iterable[dict[str, str]], file: BinaryIO, form: str, names: Sequence[str] = ()
) -> None:
    """Write rows as a workbook of one sheet, with a frozen header and column filters."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    try:
        for number, cells in enumerate(under_a_header(rows, names), 1):
            if number > _MAX_ROWS:
                raise UserError(f"A sheet holds {_MAX_ROWS:,} rows. Write CSV instead.")
            if number == 1:
                for column, name in enumerate(cells, 1):
                    if any(role.among([name]) for role in (SOURCE, TRANSLATION, POST_EDIT)):
                        sheet.column_dimensions[get_column_letter(column)].width = _TEXT_WIDTH
            sheet.append([_output_cell(sheet, cell) for cell in cells])
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(cells))}{number}"
    except BaseException:
        sheet.close()
        raise
    packed = io.BytesIO()  # A zip file is written with seeks, which a pipe does not have.
    book.save(packed)
    file.write(packed.getbuffer())

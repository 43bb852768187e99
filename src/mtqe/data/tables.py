"""TSV, CSV and JSON Lines as people save them: finding the header, the separator and the cells."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Self

from mtqe.data.text import lines, plain_suffix
from mtqe.errors import UserError

HEADER_WITHIN = 20  # lines

Record = tuple[int, dict[str, str]]  # A line number, and the cells by column name.
_Cells = Iterator[tuple[int, list[str]]]

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def _tab_cells(text: Iterable[str], all_quoted: bool) -> _Cells:
    """Quotation marks in a TSV are mostly just text, and a stray one must not swallow rows.

    They are syntax only where the header is quoted too, or where a spreadsheet has doubled them.
    """

    def unquote(cell: str) -> str:
        match = _QUOTED.fullmatch(cell)
        return match[1].replace('""', '"') if match and (all_quoted or '"' in match[1]) else cell

    for number, line in enumerate(text, 1):
        cells = line.split("\t")
        yield number, [unquote(cell) for cell in cells] if '"' in line else cells


def _csv_cells(text: Iterable[str], separator: str, path: Path, spaced: bool = False) -> _Cells:
    ended = (f"{line}\n" for line in text)
    reader = csv.reader(ended, delimiter=separator, strict=True, skipinitialspace=spaced)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number}: {error}. Put a cell that holds a quotation mark in quotation "
            "marks, with the inner ones doubled, or save the table as TSV."
        ) from None


def _names(line: str, separator: str) -> list[str]:
    return [name.strip().strip('"').strip() for name in line.split(separator)]


def _distinct(names: list[str]) -> list[str]:
    """A nameless or repeated column keeps its cells, under a name with its position in it."""
    return [
        name if name and name not in names[:at] else f"{name}#{at + 1}"
        for at, name in enumerate(names)
    ]


def _delimited(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record]:
    text = lines(path)
    head = list(islice(text, HEADER_WITHIN))
    candidates = ((at, separator) for at in range(len(head)) for separator in "\t,;")
    found = next(((at, sep) for at, sep in candidates if is_header(_names(head[at], sep))), None)
    if found is None:
        if first := next((line for line in head if line.strip()), None):
            raise NoHeader(first)
        return
    at, separator = found
    # Blanked, not dropped, so that line numbers stay true.
    body = chain([""] * (at + 1), head[at + 1 :], text)
    if separator == "\t":
        header = _names(head[at], separator)
        rows = _tab_cells(body, all_quoted=head[at].startswith('"'))
    else:
        header = [name.strip() for name in next(_csv_cells([head[at]], separator, path, True))[1]]
        rows = _csv_cells(body, separator, path, spaced=f"{separator} " in head[at])
    while not header[-1]:
        header.pop()
    names = _distinct(header)
    for number, cells in rows:
        if not "".join(cells).strip():
            continue
        if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
            raise UserError(
                f"{path}, line {number} has {len(cells)} cells, but the header has {len(names)}. "
                "Does a cell hold the separator or a line break?"
            )
        yield number, dict(zip(names, cells, strict=False))


def _json_lines(path: Path) -> Iterator[Record]:
    for number, line in enumerate(lines(path), 1):
        if not line.strip():
            continue
        try:
            cells = {key: _as_text(value) for key, value in json.loads(line).items()}
            "".join(chain(cells, cells.values())).encode()  # Half a surrogate pair is not text.
        except (ValueError, AttributeError):
            raise UserError(f"{path}, line {number} is not a valid JSON object.") from None
        yield number, cells


class JsonValue(str):
    """A cell that was not a string. It keeps its `value`, for writing JSON again."""

    value: object

    @classmethod
    def of(cls, value: object, text: str) -> Self:
        cell = cls(text)
        cell.value = value
        return cell


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return JsonValue.of(value, "" if value is None else json.dumps(value, ensure_ascii=False))


class NoHeader(Exception):
    """No line near the top names the wanted columns. The argument is the first line."""


def records(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record]:
    """The rows under the first line whose names satisfy `is_header`, less the empty ones."""
    if plain_suffix(path) in (".jsonl", ".ndjson", ".json"):
        return _json_lines(path)
    return _delimited(path, is_header)


def headless_records(path: Path) -> Iterator[Record]:
    """The rows of a table with no header. Its columns are called 1, 2, 3 and so on."""
    if plain_suffix(path) == ".csv":
        rows = _csv_cells(lines(path), ",", path)
    else:
        rows = _tab_cells(lines(path), all_quoted=False)
    for number, cells in rows:
        if "".join(cells).strip():
            yield number, {str(at): cell for at, cell in enumerate(cells, 1)}

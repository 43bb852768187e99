"""Reading and writing JSON Lines, which has an object on each line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import BinaryIO

from mtqe.errors import UserError
from mtqe.files import DEEPEST_JSON, parse_json
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.objects import cell_of, row_of
from mtqe.formats.rows import Record, Row, value_of
from mtqe.formats.text import content, write_lines


def _row(line: str, number: int, finder: ColumnFinder) -> Row:
    try:
        cells = {key: cell_of(value) for key, value in parse_json(line, strict=False).items()}
        "".join(chain(cells, cells.values())).encode()  # Half a surrogate pair is not text.
    except (ValueError, AttributeError):
        raise finder.error(
            number,
            "is not a valid JSON object. JSON Lines has a whole one on each line, "
            f"nested at most {DEEPEST_JSON} deep.",
        ) from None
    return row_of(cells, number, finder)


def parse(raw_lines: Iterator[str], finder: ColumnFinder) -> Iterator[Record]:
    for number, raw in enumerate(raw_lines, 1):
        try:
            line = content(raw).strip()
            yield Record(raw, [_row(line, number, finder)] if line else ())
        except UserError as error:
            yield finder.malformed(raw, number, error)


def write(
    rows: Iterable[dict[str, str]], file: BinaryIO, form: str, names: Sequence[str] = ()
) -> None:
    objects = ({name: value_of(cell) for name, cell in cells.items()} for cells in rows)
    write_lines((json.dumps(fields, ensure_ascii=False, default=str) for fields in objects), file)

"""Rows of cells as a table. What is written can be read again, and stays text in a spreadsheet."""

import codecs
import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from mtqe.data.cells import QUOTED_IN_TSV, inert, value_of
from mtqe.errors import UserError
from mtqe.files import atomically

TABLE_FORMATS = ("tsv", "csv", "jsonl", "xlsx")

# A row with one of these has all of its cells quoted. Bare, a spreadsheet may begin a row or a
# cell there, and a reader may take a TSV's quotation marks for text.
_RISKY = {"csv": re.compile(r"\r|;[-=+@]|^\ufeff"), "tsv": QUOTED_IN_TSV}


def _under_a_header(rows: Iterable[dict[str, str]]) -> Iterator[list[str]]:
    names: dict[str, None] = {}
    for cells in rows:
        if not names:
            names = dict.fromkeys(cells)
            yield list(names)
        if extra := [name for name in cells if name not in names]:
            raise UserError(f"Only some rows have '{extra[0]}', so write JSON Lines instead.")
        yield [cells.get(name, "") for name in names]


def write_table(rows: Iterable[dict[str, str]], file: BinaryIO, form: str) -> None:
    if form == "jsonl":
        for cells in rows:
            row = {name: value_of(cell) for name, cell in cells.items()}
            write_lines([json.dumps(row, ensure_ascii=False, default=str)], file)
    elif form == "xlsx":
        from mtqe.data.formats import workbook  # It is slow to import.

        workbook.write(_under_a_header(rows), file)
    else:
        stream, separator = codecs.getwriter("utf-8")(file), "\t" if form == "tsv" else ","
        table = partial(csv.writer, stream, delimiter=separator, lineterminator="\n")
        minimal, quoting = table(), table(quoting=csv.QUOTE_ALL)
        for given in _under_a_header(rows):
            written = list(map(inert, given))
            (quoting if any(map(_RISKY[form].search, written)) else minimal).writerow(written)


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def is_replaceable(path: Path | None) -> bool:
    """/dev/stdout and pipes can only be written to."""
    if path is None or re.match("/dev/(std|fd/)", str(path)):
        return False
    return path.is_file() or not path.exists()


@contextmanager
def output(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that is compressed if its name says so and survives a failure."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with (
        atomically(path.resolve()) if is_replaceable(path) else nullcontext(path) as target,
        xopen(target, "wb", threads=0) as file,
    ):
        try:
            yield file
        except UnicodeEncodeError as error:
            text = error.object[error.start : error.end][:20]
            raise UserError(f"{path} cannot hold {text!r} in the encoding asked for.") from None

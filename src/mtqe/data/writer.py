"""Rows of cells as text. What is written can be read again, and stays text in a spreadsheet."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Literal, TextIO

from xopen import xopen

from mtqe.data.tables import JsonValue
from mtqe.data.text import plain_suffix
from mtqe.errors import UserError
from mtqe.files import atomically

TableFormat = Literal["tsv", "csv", "jsonl"]

_BY_SUFFIX: dict[str, TableFormat] = {".tsv": "tsv", ".csv": "csv", ".jsonl": "jsonl"}
_ON_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def format_of(path: Path | None) -> TableFormat | None:
    return _BY_SUFFIX.get(plain_suffix(path)) if path else None


def number(value: float) -> JsonValue:
    return JsonValue.of(round(value, 6), f"{value:.6f}")


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell


def as_typed(cell: str) -> str:
    """A cell that was written here, less the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _inert(cell[1:]) == cell else cell


def write_table(rows: Iterable[dict[str, str]], file: TextIO, form: TableFormat) -> None:
    if form == "jsonl":
        for cells in rows:
            row = {
                k: cell.value if isinstance(cell, JsonValue) else cell for k, cell in cells.items()
            }
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
        return
    writer = csv.writer(file, delimiter="\t" if form == "tsv" else ",", lineterminator="\n")
    escapes = _ON_ONE_LINE if form == "tsv" else {}
    names: list[str] = []
    for cells in rows:
        if not names:
            names = list(cells)
            writer.writerow(_inert(name).translate(escapes) for name in names)
        if extra := [name for name in cells if name not in names]:
            raise UserError(f"Only some rows have '{extra[0]}', so use --format jsonl.")
        writer.writerow(_inert(cells.get(name, "")).translate(escapes) for name in names)


@contextmanager
def output(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that is compressed if its name says so and survives a failure."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # Whatever the locale.
        yield sys.stdout
        return
    # /dev/stdout and pipes cannot be replaced, only written to.
    special = (path.exists() and not path.is_file()) or path.is_relative_to("/dev")
    with (
        nullcontext(path) if special else atomically(path.resolve()) as target,
        xopen(target, "wt", encoding="utf-8", newline="", threads=0) as file,
    ):
        yield file

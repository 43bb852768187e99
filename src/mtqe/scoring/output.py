"""Scored rows as text: one out for each in, with the user's own columns kept."""

import csv
import json
import re
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, TextIO

from xopen import xopen

from mtqe.data.tables import JsonValue
from mtqe.data.text import plain_suffix
from mtqe.errors import UserError
from mtqe.files import atomically
from mtqe.scoring.estimate import Estimate

Format = Literal["scores", "tsv", "csv", "jsonl"]
Scored = Iterable[tuple[dict[str, str], Estimate]]

_BY_SUFFIX: dict[str, Format] = {".tsv": "tsv", ".csv": "csv", ".jsonl": "jsonl"}
_ON_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def format_of(path: Path | None) -> Format | None:
    return _BY_SUFFIX.get(plain_suffix(path)) if path else None


def _own_columns(cells: dict[str, str]) -> dict[str, str]:
    """The user's cells, under names that leave `score` and `flags` free."""
    renamed = {}
    for name, cell in cells.items():
        if name.lower() in ("score", "flags"):
            while name in cells:
                name = f"input_{name}"
        renamed[name] = cell
    return renamed


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell


def _write_table(rows: Scored, file: TextIO, separator: str) -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    names: list[str] = []
    for cells, estimate in rows:
        cells = _own_columns(cells)
        if not names:
            names = list(cells)
            writer.writerow([*map(_inert, names), "score", "flags"])
        if extra := [name for name in cells if name not in names]:
            raise UserError(f"Only some rows have '{extra[0]}', so use --format jsonl.")
        own = [_inert(cells.get(name, "")) for name in names]
        if separator == "\t":
            own = [cell.translate(_ON_ONE_LINE) for cell in own]
        writer.writerow([*own, f"{estimate.score:.6f}", " ".join(estimate.flags)])


def write(rows: Scored, file: TextIO, form: Format) -> None:
    if form == "scores":
        file.writelines(f"{estimate.score:.6f}\n" for _, estimate in rows)
    elif form == "jsonl":
        for cells, estimate in rows:
            own = {
                name: cell.value if isinstance(cell, JsonValue) else cell
                for name, cell in _own_columns(cells).items()
            }
            row = {**own, "score": round(estimate.score, 6), "flags": estimate.flags}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    else:
        _write_table(rows, file, "\t" if form == "tsv" else ",")


def write_file(rows: Scored, path: Path, form: Format) -> None:
    """Compressed if its name says so. A failure leaves what was there before."""
    # /dev/stdout and pipes cannot be replaced, only written to.
    special = (path.exists() and not path.is_file()) or path.is_relative_to("/dev")
    with (
        nullcontext(path) if special else atomically(path.resolve()) as target,
        xopen(target, "wt", encoding="utf-8", newline="", threads=0) as file,
    ):
        write(rows, file, form)

"""Scored rows as text: one out for each in, with the user's own columns kept."""

from collections.abc import Iterable
from typing import Literal, TextIO

from mtqe.data.tables import JsonValue
from mtqe.data.writer import number, write_table
from mtqe.scoring.estimate import Estimate

Format = Literal["scores", "tsv", "csv", "jsonl"]
Scored = Iterable[tuple[dict[str, str], Estimate]]


def _with_estimate(cells: dict[str, str], estimate: Estimate) -> dict[str, str]:
    """The user's own columns are renamed to leave `score` and `flags` free."""
    row = {}
    for name, cell in cells.items():
        if name.lower() in ("score", "flags"):
            while name in cells:
                name = f"input_{name}"
        row[name] = cell
    flags = JsonValue.of(estimate.flags, " ".join(estimate.flags))
    return row | {"score": number(estimate.score), "flags": flags}


def write(rows: Scored, file: TextIO, form: Format) -> None:
    if form == "scores":
        file.writelines(f"{number(estimate.score)}\n" for _, estimate in rows)
    else:
        write_table((_with_estimate(*row) for row in rows), file, form)

"""Telling the columns that mtqe added to a table from those that people wrote."""

import re
from collections.abc import Mapping, Sequence

from mtqe.estimate import PROBABILITIES
from mtqe.formats.options import DRAFT, REVIEW, Column, plain_name
from mtqe.formats.rows import RENAMED, Row
from mtqe.formats.rule_names import FLAGS

# `score` renames an input's columns of these names even if the model gives no such thing. Otherwise
# gold spans or an earlier model's decisions could be mistaken for this model's output.
_OF_SPANS = ("spans", "severities", "categories", "source_spans", "source_severities")
RESERVED = (*_OF_SPANS, *PROBABILITIES, "decision")
_ADDED = ("score", *RESERVED)
_OF_REJECTED_ROWS = ["line", "reason", "score"]


def _versions(name: str, cells: Mapping[str, str]) -> list[str]:
    """The columns called `name`, or renamed from it by scoring, such as `input_score`."""
    pattern = f"(?:{plain_name(RENAMED)})*{plain_name(name)}"
    return [column for column in cells if re.fullmatch(pattern, plain_name(column))]


def _holds_flags(name: str, rows: Sequence[Row]) -> bool:
    """Whether a column is mtqe's `flags`: at least half of its filled cells name a flag."""
    cells = [cell for row in rows if (cell := row.cells.get(name, "").strip())]
    flagged = sum(any(flag in cell for flag in FLAGS) or cell == "[]" for cell in cells)
    return 2 * flagged >= len(cells)  # A reviewer may have written in some.


def times_scored(rows: Sequence[Row]) -> int:
    """How often mtqe has added its columns to the table that these rows are from.

    Each scoring adds a `flags` column. Other columns can only show that it was scored once.
    """
    cells = rows[0].cells
    if REVIEW.among(cells) or DRAFT.among(cells) or list(cells)[-3:] == _OF_REJECTED_ROWS:
        least = 1
    elif _versions("score", cells) or _versions("risk", cells):
        least = 0
    else:
        return 0
    return max(least, sum(_holds_flags(name, rows) for name in _versions("flags", cells)))


def without_own_columns(rows: Sequence[Row], times: int) -> list[Row]:
    """Remove the columns that mtqe added to a table, which it has scored so many `times`.

    People's columns that scoring renamed, such as `input_spans`, get their names back.
    """
    cells = {name: "" for row in rows for name in row.cells}
    renamed: dict[str, str | None] = {}
    for name in _ADDED:
        versions = _versions(name, cells)
        renamed |= dict.fromkeys(versions)
        oldest = Column.named(RENAMED + name).among(cells)  # Later ones got a longer prefix.
        if oldest and (times == 1 or len(versions) > times):
            renamed[oldest] = name
    return [
        row._replace(
            cells={new: cell for old, cell in row.cells.items() if (new := renamed.get(old, old))}
        )
        for row in rows
    ]

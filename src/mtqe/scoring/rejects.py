"""The rows that `mtqe filter` drops: their counts by reason, and the table that lists them."""

import math
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, BinaryIO

from mtqe.datasets.job_input import Input
from mtqe.formats import Format
from mtqe.formats.objects import cell_of
from mtqe.formats.rows import Record, Rejection, Row, number, with_added_cells
from mtqe.formats.text import content
from mtqe.scoring.assessment import Assessment

_NOTHING = cell_of(None)
_ADDED = "line", "reason", "score"


def _shown(cell: str) -> str:
    """A cell with any invalid bytes spelt out, as in `\\xe9`."""
    shown = cell.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return cell if shown == cell else shown  # The cell itself may have a typed value.


class Rejects:
    """Counts the dropped rows and, given a temporary file as `spool`, keeps them there.

    They are written as a table only at the end, when all their columns are known.
    """

    def __init__(self, job_input: Input, spool: IO[bytes] | None) -> None:
        self._input = job_input
        self.input_columns: list[str] = []  # Known once a row has been dropped.
        self.counts: Counter[str] = Counter()
        self.first_unreadable = ""
        self._spool = spool
        self._columns: dict[str, None] = {}  # The dropped rows' own, in the order first seen.

    def add(self, record: Record, rejection: Rejection, assessments: Sequence[Assessment]) -> None:
        self.counts[rejection.reason] += len(record.rows) or 1
        self.first_unreadable = self.first_unreadable or rejection.message
        if record.rows and not self.input_columns:
            self.input_columns = list(record.rows[0].cells)
        if not self._spool:
            return
        raw = record.raw if isinstance(record.raw, str) else record.raw.decode(errors="replace")
        rows = record.rows or [Row(self._input.paths[0], rejection.line, (), {})]
        for index, row in enumerate(rows):
            score = assessments[index].estimate.score if assessments else math.nan
            added = {
                "line": cell_of(row.line or None),
                "reason": rejection.reason,
                "score": _NOTHING if math.isnan(score) else number(score),
            }
            shown = {name: _shown(cell) for name, cell in row.cells.items()}
            own = with_added_cells(shown or {"raw": _shown(content(raw))}, added)
            self._columns |= dict.fromkeys(name for name in own if name not in added)
            pickle.dump((row, own), self._spool)

    def _rows(self, spool: IO[bytes]) -> Iterator[tuple[Row, dict[str, str]]]:
        names = [*sorted(self._columns, key=lambda name: name == "raw"), *_ADDED]  # `raw` last
        spool.seek(0)
        for _ in range(self.counts.total()):
            row, cells = pickle.load(spool)
            yield row, {name: cells.get(name, _NOTHING) for name in names}

    def write(self, file: BinaryIO, table: Format) -> None:
        assert self._spool
        if self.counts:
            self._input.write_rows(self._rows(self._spool), file, table)
        else:
            table.write([], file, _ADDED)

"""What `mtqe score` does for a reviewer: which rows it marks, and where its page says they are."""

from collections.abc import Mapping
from pathlib import Path

from mtqe.checks.rows import RowChecker
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.estimate import Estimate
from mtqe.formats import Format
from mtqe.formats.rows import Row
from mtqe.pages.review import Assessment, ReviewPage
from mtqe.scoring.backend import ModelInfo
from mtqe.scoring.choices import Marking
from mtqe.scoring.reasons import assessed, evidence_of_errors


class ReviewMarks:
    """Decides which rows are marked for review, counts them, and lists rows on the page."""

    def __init__(
        self,
        checker: RowChecker,
        marking: Marking | None,
        page: ReviewPage | None,
        output: Path | None,
    ) -> None:
        """With no `marking`, no row is marked. If the reviewer gets an `output` in place of the
        input, the page gives the rows' places in that."""
        self._checker, self._marking, self._page, self._output = checker, marking, page, output
        self._rows = self._marked = 0

    def require_suitable(self, info: ModelInfo) -> None:
        if self._marking == "unaccepted" and not info.guarantee:
            raise UserError("This model makes no decisions. Run `mtqe calibrate` on it first.")
        if self._marking == "errors" and "risk" not in info.heads:
            wider = "unaccepted" if info.guarantee else "all"
            say(f"This model gives no risk, so only flags mark a row. --mark {wider} marks more.")

    def assess(self, row: Row, estimate: Estimate) -> Assessment | None:
        """The row with the reasons that count here, or None if neither marks nor page need them."""
        if not (self._marking or self._page):
            return None
        found = assessed(row, estimate, self._checker)
        if self._marking != "errors":
            return found
        is_accepted = estimate.decision == "accept"
        return found._replace(reasons=evidence_of_errors(found.reasons), is_decided=is_accepted)

    def is_wanted(self, row: Row, found: Assessment | None) -> bool:
        """Whether the row is one of those that were asked to be marked."""
        if not (self._marking and found and row.values[0].strip()):
            return False
        return self._marking == "all" or bool(found.reasons)

    def written(
        self, row: Row, found: Assessment | None, line: int | None = None, is_marked: bool = False
    ) -> None:
        """Take note of a row that has been written, at this `line` of the output."""
        self._rows += 1
        self._marked += is_marked
        if self._page and found:
            if self._output and line:
                row = row._replace(file=self._output, line=line)
            self._page.add(row, found)

    def say_count(self) -> None:
        if self._marking:
            say(f"{self._marked:,} of {self._rows:,} rows are marked for review.")


class TableLines:
    """The line that each row of a table is written at, as reading that table would give it."""

    def __init__(self, table: Format) -> None:
        self._has_multiline_rows = table.has_multiline_rows
        self._needs_header = table.has_header
        self._next = 1

    def _take(self, text: str) -> int:
        line = self._next
        self._next += 1 + (text.count("\n") if self._has_multiline_rows else 0)
        return line

    def of_next(self, cells: Mapping[str, str]) -> int:
        if self._needs_header:
            self._take("".join(cells))
            self._needs_header = False
        return self._take("".join(cells.values()))

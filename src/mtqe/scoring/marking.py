"""What `mtqe score` does for a reviewer: which rows it marks, and where its page says they are."""

from collections.abc import Mapping
from pathlib import Path

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats import Format
from mtqe.formats.rule_names import level_of
from mtqe.scoring.assessment import Assessment
from mtqe.scoring.backend import ModelInfo
from mtqe.scoring.choices import Marking
from mtqe.scoring.review_page import ReviewPage
from mtqe.scoring.verdicts import Verdicts


class ReviewMarks:
    """Decides which rows are marked for review, counts them, and lists rows on any `page`.

    With no `marking`, no row is marked. `output` is the file that the reviewer will work on, if
    that is not the input. The page then gives that file's name and line numbers. A row that the
    `verdicts` pass is marked only where all rows are.
    """

    def __init__(
        self,
        marking: Marking | None,
        page: ReviewPage | None,
        output: Path | None,
        verdicts: Verdicts | None,
    ) -> None:
        self._marking, self._page, self._output = marking, page, output
        self._verdicts = verdicts
        self._rows = self._marked = 0

    def require_suitable(self, info: ModelInfo) -> None:
        """Refuse a model that cannot give this marking, and warn of one that marks few rows."""
        if self._marking == "unaccepted" and not info.guarantee:
            raise UserError("This model makes no decisions. Run `mtqe calibrate` on it first.")
        if self._marking == "errors" and "risk" not in info.heads:
            wider = "unaccepted" if info.guarantee else "all"
            say(f"This model gives no risk, so only flags mark a row. --mark {wider} marks more.")

    def _relevant(self, assessment: Assessment) -> Assessment:
        """The assessment with only the reasons that this marking goes by."""
        reasons = assessment.reasons
        if reasons and self._verdicts and self._verdicts.passing(assessment.segment):
            return assessment.without(reasons)
        if self._marking != "errors":
            return assessment
        weak = [rule for rule, reason in reasons.items() if not level_of(rule, reason)]
        return assessment.without_limits_of_the_model().without(weak)

    def is_wanted(self, assessment: Assessment) -> bool:
        """Whether the row is one of those that were asked to be marked."""
        if not (self._marking and assessment.segment.source.strip()):
            return False
        return self._marking == "all" or bool(self._relevant(assessment).reasons)

    def written(
        self, assessment: Assessment, line: int | None = None, is_marked: bool = False
    ) -> None:
        """Take note of a row that has been written, at this `line` of the output."""
        self._rows += 1
        self._marked += is_marked
        if not self._page:
            return
        segment, decision = assessment.segment, assessment.estimate.decision
        if self._output and line:
            place = segment.place._replace(file=self._output, line=line)
            assessment = assessment._replace(segment=segment._replace(place=place))
        is_settled = decision == "accept" if self._marking == "errors" else decision is not None
        self._page.add(self._relevant(assessment), is_settled)

    def say_count(self) -> None:
        if self._marking:
            say(f"{self._marked:,} of {self._rows:,} rows are marked for review.")


class TableLines:
    """Counts the lines of a table as it is written, to give each row's line number in it."""

    def __init__(self, table: Format) -> None:
        self._has_multiline_rows = table.has_multiline_rows
        self._needs_header = table.has_header
        self._next = 1

    def _advance(self, text: str) -> int:
        """Move past a row with this text, and return the line at which it begins."""
        line = self._next
        self._next += 1 + (text.count("\n") if self._has_multiline_rows else 0)
        return line

    def of_next(self, cells: Mapping[str, str]) -> int:
        """The line at which the next row begins, given its cells."""
        if self._needs_header:
            self._advance("".join(cells))
            self._needs_header = False
        return self._advance("".join(cells.values()))

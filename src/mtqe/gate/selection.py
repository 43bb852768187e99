"""Reading files for `mtqe check`, and choosing the rows that it looks at."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mtqe.checks.rows import RowChecker
from mtqe.console import say
from mtqe.datasets.job_input import Input
from mtqe.datasets.reader import rows_of
from mtqe.errors import UserError
from mtqe.formats.options import LANG_PAIR, ReadOptions
from mtqe.formats.rows import NO_CODES, Record, Row, check_length
from mtqe.formats.rule_names import EVERY_RULE
from mtqe.formats.text import BYTE_ORDER_MARK, display_name
from mtqe.gate.findings import Unchecked
from mtqe.gate.listing import Listing
from mtqe.gate.passing import is_confirmed
from mtqe.redaction import redacted
from mtqe.scoring.verdicts import Verdicts
from mtqe.texts.segment import Segment

_BATCH_ROWS = 500


class Batch(NamedTuple):
    """Some segments of one file. A file's last batch has any `problem` that ended its reading."""

    file: str
    segments: Sequence[Segment] = ()
    problem: Unchecked | None = None


def _identity(row: Row) -> object:
    """What makes a row the same in two copies. Ids, lines and codes' numbers shift with edits."""
    rules = row.rules._replace(codes=NO_CODES), bool(row.rules.codes.difference)
    return *row.values, row.languages.target, row.get(LANG_PAIR), rules


def earlier_rows(since: str, listing: Listing, options: ReadOptions) -> Counter[object]:
    """How often each row occurs in the files of `--since`, by its `_identity`."""
    if not listing.files and listing.unchecked:
        raise UserError(listing.unchecked[-1].message)
    earlier: Counter[object] = Counter()
    for name in listing.files:
        try:
            earlier.update(map(_identity, rows_of(Input.open(name, None, None, options).records)))
        except UserError as error:
            if name == since:
                raise
            # The file may have been mended since, and the old copy cannot be.
            say(f"Warning: an earlier file is left out of --since. {error}")
    return earlier


def _first_with_rows(records: Iterator[Record]) -> tuple[Record | None, bool]:
    """The first record that has rows, if any, and whether all before it were blank."""
    is_blank = True
    for record in records:
        if record.rows:
            return record, is_blank
        raw = record.raw if isinstance(record.raw, str) else record.raw.decode(errors="ignore")
        is_blank = is_blank and not raw.strip(f"{BYTE_ORDER_MARK}\0 \t\r\n")
    return None, is_blank


@dataclass(frozen=True)
class Selection:
    """Reads one project's files into batches of the rows that are to be checked.

    Attributes:
        named: The paths that the user gave, as opposed to those that were found in a folder.
        with_unfinished: Whether fuzzy and untranslated rows are checked.
        rules_off: The rules that every row is exempt from.
        earlier: The result of `earlier_rows`. A row that it has N times is left out N times.
        left_out: Counts the rows that are left out as `passed` or `unfinished`.
    """

    options: ReadOptions
    named: Collection[str]
    verdicts: Verdicts
    with_unfinished: bool
    rules_off: frozenset[str]
    earlier: Counter[object]
    left_out: Counter[str]

    def _is_new(self, row: Row) -> bool:
        if self.earlier and self.earlier[identity := _identity(row)] > 0:
            self.earlier[identity] -= 1
            return False
        return True

    def _is_unwanted_as_unfinished(self, row: Row) -> bool:
        # A row that mtqe has sent for review is unfinished because of its findings, so they stay.
        return row.rules.is_unfinished and row.draft is None and not self.with_unfinished

    def _segments(self, rows: Iterable[Row], checker: RowChecker) -> Iterator[Segment]:
        for row in filter(self._is_new, rows):
            if (source := self.options.source_language) and not row.languages.source:
                row = row._replace(languages=row.languages._replace(source=source))
            segment = checker.segment(row)
            if self.verdicts.passes(segment) or is_confirmed(row):
                self.left_out["passed"] += 1
            elif self._is_unwanted_as_unfinished(row):
                self.left_out["unfinished"] += 1
            elif EVERY_RULE not in row.rules.exempt:
                check_length(*segment.texts, location=row.location)
                if self.rules_off:  # Such a flag must not give the row the worst score either.
                    rules = row.rules._replace(exempt=row.rules.exempt | self.rules_off)
                    segment = segment._replace(rules=rules)
                yield segment

    def _without_rows(self, name: str, job_input: Input, is_blank: bool) -> Unchecked:
        """How to report a file that has no rows.

        A blank file is an error, unless it is a table that was only found in a folder.
        """
        file = display_name(Path(name))
        is_table = not job_input.format or job_input.format.is_table
        if is_blank and (name in self.named or not is_table):
            return Unchecked(file, f"{file} is empty.", is_error=True)
        return Unchecked.skipped(file, "it is empty." if is_blank else "it has no translations.")

    def _batches_of(self, name: str, announces: bool) -> Iterator[Batch]:
        file = redacted(display_name(Path(name)))  # It may be a URL with a token, by mistake.
        segments: list[Segment] = []
        problem = None
        try:
            job_input = Input.open(name, None, None, self.options)
            first, is_blank = _first_with_rows(job_input.records)
            if first:
                rows = rows_of(chain([first], job_input.records))
                for segment in self._segments(rows, RowChecker(job_input, announces=announces)):
                    segments.append(segment)
                    if len(segments) == _BATCH_ROWS:
                        yield Batch(file, segments)
                        segments = []
            else:
                problem = self._without_rows(name, job_input, is_blank)
        except (UserError, OSError) as error:
            message = redacted(str(error))
            if Path(file).name not in message:
                message = f"{file}: {message}"
            problem = Unchecked(file, message, is_error=True)
        yield Batch(file, segments, problem)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """The batches of these files, in order. An error in one file hides no other's rows."""
        for name in names:
            yield from self._batches_of(name, announces=len(names) == 1)

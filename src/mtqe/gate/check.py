"""Which rows `mtqe check` looks at, and what it finds in them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from mtqe.checks.flags import reasons
from mtqe.checks.rows import RowChecker
from mtqe.config import suggestion
from mtqe.console import Progress, say
from mtqe.datasets import reader
from mtqe.datasets.job_input import Input
from mtqe.errors import UserError
from mtqe.formats import STANDARD_OUTPUT
from mtqe.formats.options import DEFAULT_OPTIONS, LANG_PAIR, ReadOptions
from mtqe.formats.outputs import is_same_file, require_outputs
from mtqe.formats.rows import Record, Row, check_length
from mtqe.formats.rule_names import EVERY_RULE, FLAGS, MODEL_RULES
from mtqe.formats.text import BYTE_ORDER_MARK, display_name, open_output
from mtqe.gate.findings import Unchecked
from mtqe.gate.listing import Listing
from mtqe.gate.results import Results
from mtqe.languages import languages_of
from mtqe.redaction import redacted
from mtqe.scoring.assessment import Assessment
from mtqe.scoring.choices import FindingsFormat
from mtqe.scoring.review_page import ReviewPage

if TYPE_CHECKING:
    from mtqe.checks.glossary import Glossary
    from mtqe.scoring.backend import Backend

_ROWS_AT_ONCE = 512


def _identity(row: Row) -> object:
    """What makes a row the same in two copies. Ids and lines shift as a file is edited."""
    return *row.values, row.languages.target, row.get(LANG_PAIR), row.rules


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
class CheckJob:
    """The arguments of `mtqe check`."""

    names: Sequence[str]
    excluded: Sequence[str]
    options: ReadOptions
    glossary: Path | None
    since: str | None
    ignored: Sequence[str]
    max_risk: float
    unaccepted: bool
    form: FindingsFormat
    report: Path | None

    def _require_valid_options(self) -> None:
        rules = *FLAGS, *MODEL_RULES
        for rule in self.ignored:
            if rule not in rules:
                raise UserError(f"'{rule}' is not a rule. {suggestion(rule, rules)}")
        if not 0 < self.max_risk <= 1:
            raise UserError(f"--max-risk is above 0 and at most 1, and not {self.max_risk:g}.")
        if (pair := self.options.lang_pair) and not languages_of(pair):
            raise UserError(f"{pair!r} is not a language pair, such as en-de or zh-CN_en.")

    def _is_excluded(self, path: Path) -> bool:
        """Whether it is the glossary, or a pattern matches the end of it or of a folder above."""
        patterns = (pattern.removeprefix("./").strip("/") for pattern in self.excluded)
        if self.glossary and is_same_file(self.glossary, path):
            return True
        return any(fnmatch(f"/{path.as_posix()}/", f"*/{pattern}/*") for pattern in patterns)

    def _open_glossary(self) -> "Glossary | None":
        if not self.glossary:
            return None
        from mtqe.checks.glossary import Glossary

        return Glossary(self.glossary, DEFAULT_OPTIONS)

    def _earlier_rows(self, baseline: Listing) -> Counter[object]:
        """How often each row occurs in the files of `--since`, by its `_identity`."""
        if not baseline.files and baseline.unchecked:
            raise UserError(baseline.unchecked[-1].message)
        earlier: Counter[object] = Counter()
        for name in baseline.files:
            try:
                records = Input.open(name, None, None, self.options).records
                earlier.update(map(_identity, reader.rows_of(records)))
            except UserError as error:
                if name == self.since:
                    raise
                # The file may have been mended since, and the old copy cannot be.
                say(f"Warning: an earlier file is left out of --since. {error}")
        return earlier

    def _new(self, records: Iterator[Record], earlier: Counter[object]) -> Iterator[Record]:
        """The rows to check. A row that `earlier` has N times is left out its first N times."""
        for row in reader.rows_of(records):
            if earlier and earlier[identity := _identity(row)] > 0:
                earlier[identity] -= 1
            elif EVERY_RULE not in row.rules.exempt:
                check_length(*row.values, location=row.location)
                if self.ignored:  # An ignored flag must not give the row the worst score either.
                    rules = row.rules._replace(exempt=row.rules.exempt.union(self.ignored))
                    row = row._replace(rules=rules)
                yield Record("", [row])

    def _assessed(
        self, records: Iterator[Record], checker: RowChecker, backend: "Backend | None"
    ) -> Iterator[Assessment]:
        """Assess the rows with the model or, without a `backend`, by their flags alone."""
        if not backend:
            segments = map(checker.segment, reader.rows_of(records))
            while chunk := list(islice(segments, _ROWS_AT_ONCE)):
                yield from map(Assessment, chunk, reasons(chunk, checker.glossary))
            return
        from mtqe.scoring.scorer import score_records  # It is not needed for flags alone.

        with Progress("Scoring") as progress:
            scored = score_records(
                records, backend, checker, False, progress.update, max_risk=self.max_risk
            )
            with closing(scored):
                for _, assessments in scored:
                    yield from assessments

    def _rules_left_out(self, backend: "Backend | None") -> set[str]:
        """The rules that give no findings in this run.

        Being long is no error. Nor is a lack of acceptance, if the model's risk can say more.
        """
        left_out = {"too_long", *self.ignored}
        if not backend:
            return left_out
        has_risk = "risk" in backend.info.heads
        if not backend.info.guarantee:
            if self.unaccepted:
                raise UserError("This model makes no decisions. Run `mtqe calibrate` on it first.")
            if not has_risk:
                say("Warning: this model gives no risk and no decisions, so only flags are found.")
        if has_risk and not self.unaccepted:
            left_out.add("not_accepted")
        return left_out

    def _without_rows(self, name: str, job_input: Input, is_blank: bool) -> Unchecked:
        """How to report a file with no rows. A blank one is an error, unless it is a table
        that was only found in a folder."""
        file = display_name(Path(name))
        is_table = not job_input.format or job_input.format.is_table
        if is_blank and (name in self.names or not is_table):
            return Unchecked(file, f"{file} is empty.", is_error=True)
        return Unchecked.skipped(file, "it is empty." if is_blank else "it has no translations.")

    def _check_files(
        self,
        listing: Listing,
        baseline: Listing,
        open_backend: Callable[[], "Backend | None"],
        results: Results,
    ) -> None:
        self._require_valid_options()
        glossary, earlier = self._open_glossary(), self._earlier_rows(baseline)
        backend = open_backend() if listing.files else None
        left_out = self._rules_left_out(backend)
        if self.report and backend:
            results.page = ReviewPage(backend.info.label.name, backend.info.label.sign)
        for link in listing.links:
            say(f"{link} is a link, so the files of {link.resolve()} are checked too.")
        for name in listing.files:
            with results.of_file(display_name(Path(name))):
                job_input = Input.open(name, None, None, self.options)
                first, is_blank = _first_with_rows(job_input.records)
                if not first:
                    results.add_unchecked(self._without_rows(name, job_input, is_blank))
                    continue
                checker = RowChecker(job_input, glossary, announces=len(listing.files) == 1)
                records = self._new(chain([first], job_input.records), earlier)
                for assessment in self._assessed(records, checker, backend):
                    results.add(assessment.without(left_out))

    def run(self, open_backend: Callable[[], "Backend | None"]) -> int:
        """Print the findings and write any page, even if something cannot be read.

        Returns the exit status: 2 after such an error, or else 1 if anything was found.
        """
        listing = Listing(self.names, self.options, self._is_excluded)
        baseline = Listing([self.since] if self.since else [], self.options, self._is_excluded)
        inputs = *listing.inputs, *baseline.inputs, *filter(None, [self.glossary])
        require_outputs([STANDARD_OUTPUT, self.report], inputs)
        with open_output(None) as output:
            results = Results(self.form, output, ReviewPage() if self.report else None)
            try:
                self._check_files(listing, baseline, open_backend, results)
            except UserError as error:
                results.add_unchecked(Unchecked("", str(error), is_error=True))
            else:
                for unchecked in listing.unchecked:
                    results.add_unchecked(unchecked)
            results.finish()
        if self.report and results.page:
            messages = [one.message for one in results.unchecked]
            results.page.write(self.report, redacted(", ".join(self.names)), messages)
        if summary := results.summary("new or changed row" if self.since else "row"):
            say(summary)
        return results.status

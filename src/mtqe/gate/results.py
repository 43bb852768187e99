"""Collecting what `mtqe check` finds, printing it file by file, and summing it up."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats.text import write_lines
from mtqe.gate.findings import Finding, Unchecked, as_github, as_junit, as_text
from mtqe.redaction import redacted
from mtqe.scoring.assessment import Assessment
from mtqe.scoring.choices import FindingsFormat
from mtqe.scoring.review_page import ReviewPage


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


class Results:
    """One run's findings and unchecked files. They go to `output` in `form`, and to any `page`."""

    def __init__(self, form: FindingsFormat, output: BinaryIO, page: ReviewPage | None) -> None:
        self._form, self._output, self.page = form, output, page
        self._by_file: dict[str, list[Finding]] = {}
        self._found: list[Finding] = []  # In the file that is being checked.
        self._counts: Counter[str] = Counter()
        self._rows = 0
        self.unchecked: list[Unchecked] = []

    @contextmanager
    def of_file(self, file: str) -> Iterator[None]:
        """Collect one file's findings. An error in it hides no other file's."""
        file = redacted(file)  # It may be a URL with a token, which was given by mistake.
        self._found = self._by_file[file] = []
        try:
            yield
        except (UserError, OSError) as error:
            message = redacted(str(error))
            if Path(file).name not in message:
                message = f"{file}: {message}"
            self.add_unchecked(Unchecked(file, message, is_error=True))
        if self._form != "junit":
            lines = as_text(self._found) if self._form == "text" else as_github(self._found, [])
            write_lines(lines, self._output)
            self._output.flush()
            self._found.clear()

    def add(self, assessment: Assessment) -> None:
        self._rows += 1
        for rule, reason in assessment.reasons.items():
            self._counts[rule] += 1
            self._found.append(Finding(assessment.segment, rule, reason.text))
        if self.page:
            self.page.add(assessment)

    def add_unchecked(self, one: Unchecked) -> None:
        self.unchecked.append(one)
        say(f"mtqe: {one.message}" if one.is_error else f"Warning: {one.message}")

    def finish(self) -> None:
        if self._form == "junit":
            write_lines([as_junit(self._by_file, self.unchecked)], self._output)
        elif self._form == "github":
            write_lines(as_github([], self.unchecked), self._output)

    def summary(self, row_noun: str) -> str:
        """A line with the counts. It is empty if nothing was checked, so that the cause is last."""
        unchecked = {one.file for one in self.unchecked}
        files = len(self._by_file.keys() - unchecked)
        if unchecked and not (files or self._rows):
            return ""
        checked = f"{_counted(self._rows, row_noun)} of {_counted(files, 'file')}"
        if not (self._counts or unchecked):
            return f"No findings in {checked}."
        summary = f"{_counted(self._counts.total(), 'finding')} in {checked}"
        if self._counts:
            summary += ": " + ", ".join(f"{n:,} {rule}" for rule, n in self._counts.most_common())
        if unchecked:
            summary += f". {_counted(len(unchecked), 'other file')} could not be checked"
        return f"{summary}."

    @property
    def status(self) -> int:
        if any(one.is_error for one in self.unchecked):
            return 2
        return 1 if self._counts else 0

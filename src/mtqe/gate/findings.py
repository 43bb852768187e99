"""Findings, and their formats: a linter's lines, JSON, GitHub's annotations and JUnit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self
from xml.etree import ElementTree

from mtqe.console import counted, json_line, printable, quoted
from mtqe.formats.rule_names import Level
from mtqe.formats.text import display_name
from mtqe.languages import subtags
from mtqe.texts.segment import Segment

_ANNOTATIONS_SHOWN = 10  # GitHub shows so many of a step's errors, and as many of its warnings.


class Finding(NamedTuple):
    """A rule that a segment breaks. `fails` says whether that makes the exit status 1."""

    segment: Segment
    rule: str
    reason: str
    level: Level
    fails: bool

    @property
    def file(self) -> str:
        return display_name(self.segment.place.file)

    @property
    def line(self) -> int:
        return self.segment.place.line

    @property
    def key(self) -> str:
        return self.segment.place.unit_id

    @property
    def _language_label(self) -> str:
        """Such as "de: ", unless the file's path says so. One file may hold many languages."""
        tag = "" if self.segment.is_target_inferred else self.segment.languages.target
        is_in_path = subtags(tag)[0].lower() in re.split("[^a-z]+", self.file.lower())
        return f"{tag}: " if tag and not is_in_path else ""

    @property
    def message(self) -> str:
        """The key, the reason and the two texts, on one line."""
        key = f"[{self.key}] " if self.key else ""
        state = " (unfinished)" if self.segment.rules.is_unfinished else ""
        source, translation = map(quoted, self.segment.texts)
        texts = f"{source} -> {self._language_label}{translation}"
        return printable(f"{key}{self.reason}: {texts}{state}")

    def __str__(self) -> str:
        return f"{printable(self.file)}:{self.line}: {self.level}: {self.rule} {self.message}"


class Unchecked(NamedTuple):
    """A file that was not checked, or not to its end. `file` is empty if none could be."""

    file: str
    message: str  # It names the file.
    is_error: bool  # Whether it fails the check, or else is a warning.

    @classmethod
    def skipped(cls, file: str, reason: str) -> Self:
        return cls(file, f"{file} is not checked: {reason}", is_error=False)

    @property
    def level(self) -> Level:
        return "error" if self.is_error else "warning"


def _fields(one: Finding | Unchecked) -> dict[str, Any]:
    if isinstance(one, Unchecked):
        place = {"file": one.file or None, "line": None, "key": None, "language": None}
        problem = {"level": one.level, "rule": "not_checked", "message": one.message}
        return place | problem | {"source": None, "translation": None, "unfinished": False}
    return {
        "file": one.file,
        "line": one.line,
        "key": one.key or None,
        "language": one.segment.languages.target or None,
        "level": one.level,
        "rule": one.rule,
        "message": one.reason,
        "source": one.segment.source,
        "translation": one.segment.translation,
        "unfinished": one.segment.rules.is_unfinished,
    }


def as_json(findings: Iterable[Finding], unchecked: Iterable[Unchecked]) -> str:
    """A JSON list, with an object on a line of its own for each finding and unchecked file."""
    problems: list[Finding | Unchecked] = [*findings, *unchecked]
    objects = [json_line(_fields(one)) for one in problems]
    return "[\n" + ",\n".join(objects) + "\n]" if objects else "[]"


def _annotation(level: str, message: str, **properties: str) -> str:
    def escaped(text: str) -> str:
        return printable(text).replace("%", "%25")

    listed = ",".join(
        f"{name}={escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {listed}::{escaped(message)}"


def as_github(findings: Sequence[Finding], unchecked: Sequence[Unchecked]) -> Iterator[str]:
    """GitHub's workflow commands: unchecked files first, then errors, and then warnings.

    Only the first ten of a level become annotations. The others are seen in the log, which shows
    no properties, so each message has its place too.
    """
    for problem in unchecked:
        title = "mtqe (not checked)"
        yield _annotation(problem.level, problem.message, file=problem.file, title=title)
    for one in sorted(findings, key=lambda one: one.level != "error"):
        message = f"{one.file}:{one.line}: {one.rule} {one.message}"
        place = {"file": one.file, "line": str(one.line)}
        yield _annotation(one.level, message, **place, title=f"mtqe ({one.rule})")
    counts = Counter(one.level for one in findings) + Counter(one.level for one in unchecked)
    if max(counts.values(), default=0) > _ANNOTATIONS_SHOWN:
        total = f"{counted(counts['error'], 'error')} and {counted(counts['warning'], 'warning')}"
        shown = f"GitHub shows {_ANNOTATIONS_SHOWN} of each here, and all in the step's log."
        yield _annotation("notice", f"mtqe found {total}. {shown}", title="mtqe")


def _add_case(
    suite: ElementTree.Element, name: str, outcome: str, message: str, **attributes: str
) -> ElementTree.Element:
    """Add a test that did not pass, and return the element of its `outcome`."""
    file = suite.attrib["name"]
    case = ElementTree.SubElement(suite, "testcase", classname=file, name=name, file=file)
    case.attrib |= attributes
    result = ElementTree.SubElement(case, outcome, message=message)
    result.text = message
    return result


def as_junit(by_file: Mapping[str, Sequence[Finding]], unchecked: Sequence[Unchecked]) -> str:
    """A suite for each file, with a test for each finding or else one test that passed.

    A finding's test has failed if it fails the check, and was skipped if it does not. A file that
    was not checked has a test that was skipped or, if it is unreadable, had an error.
    """
    root = ElementTree.Element("testsuites", name="mtqe")
    suites = {
        file: ElementTree.SubElement(root, "testsuite", name=printable(file) or "mtqe")
        for file in dict.fromkeys([*by_file, *(one.file for one in unchecked)])
    }
    for file, findings in by_file.items():
        for one in findings:
            name = printable(" ".join(filter(None, [one.rule, one.key, f"line {one.line}"])))
            outcome, message = "failure" if one.fails else "skipped", f"{one.level}: {one.message}"
            result = _add_case(suites[file], name, outcome, message, line=str(one.line))
            if one.fails:
                result.set("type", one.rule)
    for file, message, is_error in unchecked:
        _add_case(
            suites[file], "not checked", "error" if is_error else "skipped", printable(message)
        )
    for suite in suites.values():
        if not len(suite):
            ElementTree.SubElement(
                suite, "testcase", classname=suite.attrib["name"], name="no findings"
            )
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in tags.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)

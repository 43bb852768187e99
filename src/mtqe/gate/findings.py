"""Findings, and their formats: lines as a linter prints them, GitHub's annotations, and JUnit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self
from xml.etree import ElementTree

from mtqe.console import printable
from mtqe.formats.text import display_name
from mtqe.texts.segment import Segment

_LONGEST_QUOTE = 80  # Characters.


def quoted(text: str) -> str:
    return f'"{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"}"'


class Finding(NamedTuple):
    """A rule that a segment breaks."""

    segment: Segment
    rule: str
    reason: str

    @property
    def file(self) -> str:
        return printable(display_name(self.segment.place.file))

    @property
    def line(self) -> int:
        return self.segment.place.line

    @property
    def message(self) -> str:
        unit_id = self.segment.place.unit_id
        unit = f"[{unit_id}] " if unit_id else ""
        return printable(f"{unit}{self.reason}: {' -> '.join(map(quoted, self.segment.texts))}")


class Unchecked(NamedTuple):
    """A file that was not checked, or not to its end. `file` is empty if none could be."""

    file: str
    message: str  # It names the file.
    is_error: bool  # Whether it fails the check, or else is a warning.

    @classmethod
    def skipped(cls, file: str, reason: str) -> Self:
        return cls(file, f"{file} is not checked: {reason}", is_error=False)


def as_text(findings: Iterable[Finding]) -> Iterator[str]:
    return (f"{one.file}:{one.line}: {one.rule} {one.message}" for one in findings)


def _annotation(level: str, message: str, **properties: str) -> str:
    def escaped(text: str) -> str:
        return printable(text).replace("%", "%25")

    listed = ",".join(
        f"{name}={escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {listed}::{escaped(message)}"


def as_github(findings: Iterable[Finding], unchecked: Iterable[Unchecked]) -> Iterator[str]:
    for one in findings:
        place = {"file": one.file, "line": str(one.line)}
        yield _annotation("error", one.message, **place, title=f"mtqe ({one.rule})")
    for file, message, is_error in unchecked:
        level = "error" if is_error else "warning"
        yield _annotation(level, message, file=file, title="mtqe (not checked)")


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
    """A suite for each file, with a failed test for each finding or else one test that passed.

    A file that was not checked has a test that was skipped or, if it is unreadable, had an error.
    """
    root = ElementTree.Element("testsuites", name="mtqe")
    suites = {
        file: ElementTree.SubElement(root, "testsuite", name=printable(file) or "mtqe")
        for file in dict.fromkeys([*by_file, *(one.file for one in unchecked)])
    }
    for file, findings in by_file.items():
        for one in findings:
            name = " ".join(filter(None, [one.rule, one.segment.place.unit_id, f"line {one.line}"]))
            line = str(one.line)
            failure = _add_case(suites[file], printable(name), "failure", one.message, line=line)
            failure.set("type", one.rule)
    for file, message, is_error in unchecked:
        _add_case(
            suites[file], "not checked", "error" if is_error else "skipped", printable(message)
        )
    for suite in suites.values():
        if not len(suite):
            ElementTree.SubElement(
                suite, "testcase", classname=suite.attrib["name"], name="no findings"
            )
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in counted.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)

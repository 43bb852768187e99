"""Findings, and their formats: lines as a linter prints them, GitHub's annotations, and JUnit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from mtqe.console import printable
from mtqe.formats.rows import Row
from mtqe.formats.text import display_name

_LONGEST_QUOTE = 80  # Characters.


def quoted(text: str) -> str:
    return f'"{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"}"'


class Finding(NamedTuple):
    row: Row
    rule: str
    reason: str

    @property
    def file(self) -> str:
        return printable(display_name(self.row.file))

    @property
    def message(self) -> str:
        unit = f"[{self.row.unit_id}] " if self.row.unit_id else ""
        return printable(f"{unit}{self.reason}: {' -> '.join(map(quoted, self.row.values))}")


def as_text(findings: Iterable[Finding]) -> Iterator[str]:
    return (f"{one.file}:{one.row.line}: {one.rule} {one.message}" for one in findings)


def as_github(findings: Iterable[Finding]) -> Iterator[str]:
    for one in findings:
        file, message = (text.replace("%", "%25") for text in (one.file, one.message))
        file = file.replace(":", "%3A").replace(",", "%2C")
        yield f"::error file={file},line={one.row.line},title=mtqe ({one.rule})::{message}"


def as_junit(by_file: Mapping[str, Sequence[Finding]]) -> str:
    """A suite for each file, with a failed test for each finding or else one test that passed."""
    root = ElementTree.Element("testsuites", name="mtqe")
    for name, findings in by_file.items():
        file, counts = printable(name), {"tests": len(findings) or 1, "failures": len(findings)}
        suite = ElementTree.SubElement(root, "testsuite", {"name": file})
        for element in (root, suite):
            for key, count in counts.items():
                element.set(key, str(int(element.get(key, 0)) + count))
        if not findings:
            ElementTree.SubElement(suite, "testcase", classname=file, name="no findings")
        for one in findings:
            title = printable(
                " ".join(filter(None, [one.rule, one.row.unit_id, f"line {one.row.line}"]))
            )
            place = {"classname": file, "name": title, "file": file, "line": str(one.row.line)}
            case = ElementTree.SubElement(suite, "testcase", place)
            ElementTree.SubElement(
                case, "failure", type=one.rule, message=one.message
            ).text = one.message
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)

"""The text of an XLIFF or TMX segment, less its inline codes."""

import re
import sys
from collections.abc import Iterator, Mapping

from mtqe.data.formats.xml_units import Element

# What these hold is the original format's markup. What other elements hold is text.
_CODES = frozenset({"ph", "bpt", "ept", "it", "ut", "x", "bx", "ex", "sc", "ec"})
_SPANS = frozenset({"g", "pc", "hi"})


def _is_deleted(element: Element) -> bool:
    """Trados keeps tracked changes in the segment."""
    return element.attributes.get("mtype") == "x-sdl-deleted"


def character(element: Element) -> str | None:
    """The one that a `<cp>` stands for, if its number is valid."""
    if not re.fullmatch(r"[0-9A-Fa-f]{1,6}", digits := element.attributes.get("hex", "")):
        return None
    point = int(digits, 16)
    return chr(point) if point <= sys.maxunicode and not 0xD800 <= point <= 0xDFFF else None


def _identity(code: Element) -> tuple[str, str]:
    return code.name, code.attributes.get("id", "")


def _equivalent(code: Element, name: str, twins: Mapping[tuple[str, str], Element]) -> str:
    """The plain text that a code stands for."""
    text = code.attributes.get(name, twins.get(_identity(code), code).attributes.get(name, ""))
    # Some tools put the markup there, or a template's expression.
    return "" if re.match(r"\s*(<[^\s<]|\$?\{.)", text) else text


def text_of(element: Element | None, source: Element | None = None) -> str:
    """Tools often say only in the `source` what a code stands for."""
    return _text(element, {_identity(one): one for one in within(source)})


def _text(element: Element | None, twins: Mapping[tuple[str, str], Element]) -> str:
    if element is None or _is_deleted(element):
        return ""
    if element.name == "cp":
        return character(element) or ""
    if element.name in _CODES:
        kinds = (element.attributes.get(name) for name in ("ctype", "type", "subType"))
        if {"lb", "xlf:lb"}.intersection(kinds):
            return "\n"
        return _equivalent(element, "equiv-text", twins) or _equivalent(element, "equiv", twins)
    text = "".join(one if isinstance(one, str) else _text(one, twins) for one in element.content)
    if element.name == "pc":
        start, end = (_equivalent(element, name, twins) for name in ("equivStart", "equivEnd"))
        return start + text + end
    return text


def within(element: Element | None) -> Iterator[Element]:
    for one in element.content if element else ():
        if isinstance(one, Element) and not _is_deleted(one):
            yield one
            yield from within(one)


def codes_differ(source: Element | None, target: Element | None) -> bool:
    def codes(segment: Element | None) -> list[tuple[str, str]]:
        found = (one for one in within(segment) if one.name in _CODES or one.name in _SPANS)
        return sorted(map(_identity, found))

    return codes(source) != codes(target)

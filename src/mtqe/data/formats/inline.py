"""The text of an XLIFF or TMX segment, less its inline codes."""

from collections.abc import Iterator

from mtqe.data.formats.xml_units import Element

# What these hold is the original format's markup. What other elements hold is text.
_CODES = frozenset({"ph", "bpt", "ept", "it", "ut", "x", "bx", "ex", "sc", "ec"})
_SPANS = frozenset({"g", "pc", "hi"})


def _is_deleted(element: Element) -> bool:
    """Trados keeps tracked changes in the segment."""
    return element.attributes.get("mtype") == "x-sdl-deleted"


def text_of(element: Element | None) -> str:
    if element is None or _is_deleted(element):
        return ""
    if element.name in _CODES:
        kinds = (element.attributes.get(name) for name in ("ctype", "type", "subType"))
        return "\n" if {"lb", "xlf:lb"}.intersection(kinds) else ""
    return "".join(one if isinstance(one, str) else text_of(one) for one in element.content)


def within(element: Element | None) -> Iterator[Element]:
    for one in element.content if element else ():
        if isinstance(one, Element) and not _is_deleted(one):
            yield one
            yield from within(one)


def codes_differ(source: Element | None, target: Element | None) -> bool:
    def codes(segment: Element | None) -> list[tuple[str, str]]:
        found = (one for one in within(segment) if one.name in _CODES or one.name in _SPANS)
        return sorted((one.name, one.attributes.get("id", "")) for one in found)

    return codes(source) != codes(target)

"""Reading TBX termbases, of the 2008 standard and of the 2019 one."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mtqe.formats.columns import ColumnFinder
from mtqe.formats.xml_units import Element, elements, within

ENDINGS = (".tbx", ".xml")
_STATUSES = "termNote", "administrativeStatus", "normativeAuthorization", "usageStatus"
_FORBIDDEN = re.compile(r"(?i)\s*(deprecated|superseded|not ?recommended|obsolete|forbidden)")


def _forbids(node: Element) -> bool:
    """Whether this is a status against its term: a note, or in DCT style an element of its own."""
    name = node.name.rpartition(" ")[2]
    return name in _STATUSES and bool(_FORBIDDEN.match(node.text))


def _allowed_terms(section: Element) -> Iterator[str]:
    for group in section.children("tig", "ntig", "termSec"):
        nodes = list(within(group))
        if not any(map(_forbids, nodes)):
            yield from (node.text.strip() for node in nodes if node.name == "term")


def concepts(finder: ColumnFinder) -> Iterator[dict[str, list[str]]]:
    """Each concept's terms by language tag, without those that are marked as not to be used."""
    for concept in elements(finder, ("martif", "tbx"), ("termEntry", "conceptEntry")):
        terms: dict[str, list[str]] = defaultdict(list)
        for section in concept.children("langSet", "langSec"):
            terms[section.attributes.get("lang", "")] += _allowed_terms(section)
        yield terms

"""Reading and annotating XLIFF 1.2 and 2. A row is a segment, or a unit that is not segmented."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from mtqe.formats import xml_units
from mtqe.formats.rows import ColumnFinder, Record, noted_scores
from mtqe.formats.xml_units import Element, Unit, units

# These are the states of XLIFF 1.2, of XLIFF 2 and of Trados in which a target awaits more work.
_UNFINISHED = re.compile(r"new|needs-.*|initial|Draft|Rejected.*")
_TRADOS = "http://sdl.com/FileTypes/SdlXliff/1.0"


class _Segment(NamedTuple):
    id: str
    source: Element | None
    target: Element | None
    state: str  # Empty unless it is stated, since many finished files keep XLIFF 2's default.


def _segment_markers(side: Element | None) -> dict[str, Element]:
    marks = (node for node in xml_units.within(side) if node.attributes.get("mtype") == "seg")
    return {mark.attributes.get("mid", str(index)): mark for index, mark in enumerate(marks)}


def _trados_states(unit: Element) -> dict[str, str]:
    """Each segment's state by its id. Trados keeps them beside the target."""
    definitions = (node for node in xml_units.within(unit) if node.name == f"{_TRADOS} seg")
    return {node.attributes.get("id", ""): node.attributes.get("conf", "") for node in definitions}


def _segments(unit: Element) -> list[_Segment]:
    """A unit's segments. Only its children count, so a suggested match is never its target."""
    if unit.name == "unit":
        return [
            _Segment(
                child.attributes.get("id", ""),
                child.child("source"),
                child.child("target"),
                child.attributes.get("state", ""),
            )
            for child in unit.children("segment")
        ]
    target = unit.child("target")
    state = target.attributes.get("state", "") if target else ""
    sources, targets = _segment_markers(unit.child("seg-source")), _segment_markers(target)
    if sources and targets.keys() <= sources.keys() and (targets or not _text(target)):
        states = _trados_states(unit)
        return [
            _Segment(mid, source, targets.get(mid), states.get(mid) or state)
            for mid, source in sources.items()
        ]
    return [_Segment("", unit.child("source"), target, state)]


def _text(side: Element | None, source: Element | None = None) -> str:
    text = xml_units.text_of(side, source)
    if side and side.inherited("space") == "preserve":
        return text
    return re.sub(r"[ \t\r\n]+", " ", text).strip(" ")


def _own_notes(unit: Element) -> list[Element]:
    return (unit.child("notes") or unit).own_notes


def _with_notes(unit: Unit, segments: Sequence[_Segment], notes: Sequence[str]) -> bytes:
    """The unit with its mtqe notes replaced, put where its XLIFF version's schema allows them."""
    element = unit.element
    if len(segments) > 1:
        named = zip(segments, notes, strict=True)
        notes = [f"segment {segment.id or n}: {note}" for n, (segment, note) in enumerate(named, 1)]
    if element.name == "trans-unit":
        sides = element.children("source", "seg-source", "target")
        markup, offset = element.notes(notes, ' from="mtqe"'), sides[-1].end
    else:
        markup, holder = element.notes(notes, ' category="mtqe"'), element.child("notes")
        if holder and holder.content:
            offset = holder.end_tag
        else:
            first = element.children("originalData", "segment", "ignorable")[0]
            markup, offset = element.tag("notes", markup), first.start
    return unit.edited(_own_notes(element), markup, offset)


def _record(unit: Unit, finder: ColumnFinder) -> Record:
    element = unit.element
    segments = _segments(element)
    if any(segment.source is None for segment in segments):
        raise finder.error(element.line, "has a unit with no source.")
    for node in xml_units.within(element):
        if node.name == "cp" and xml_units.character(node) is None:
            raise finder.error(node.line, "has a <cp> whose hex is not that of a character.")
    untranslatable = element.inherited("translate") == "no"
    if untranslatable:  # Such units hold a document's structure.
        segments = [segment for segment in segments if _text(segment.target).strip()]
    languages = (
        element.inherited("srcLang") or element.inherited("source-language"),
        element.inherited("trgLang") or element.inherited("target-language"),
    )
    scores = noted_scores([note.text for note in _own_notes(element)], len(segments))
    rows = []
    for segment, score in zip(segments, scores, strict=True):
        cells = {
            "file": element.inherited("original"),
            "id": element.attributes.get("id", ""),
            "segment": segment.id,
            "lang_pair": "-".join(languages) if all(languages) else "",
            "source": _text(segment.source),
            "target": _text(segment.target, segment.source),
        }
        differ = xml_units.codes_differ(segment.source, segment.target)
        row = finder.row(element.line, cells, score, differ)
        row = row._replace(source_language=languages[0], target_language=languages[1])
        doubtful = untranslatable or bool(_UNFINISHED.fullmatch(segment.state))
        rows.append(row._replace(doubtful=doubtful))
    return Record(unit.raw, rows, partial(_with_notes, unit, segments) if rows else None)


def read(finder: ColumnFinder) -> Iterator[Record]:
    for part in units(finder, "xliff", ("trans-unit", "unit")):
        yield Record(part) if isinstance(part, bytes) else _record(part, finder)

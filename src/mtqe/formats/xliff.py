"""XLIFF 1.2 and 2. A row is a segment, or a unit that is not segmented."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from mtqe.formats import xml_units
from mtqe.formats.rows import ColumnFinder, Record, noted_scores
from mtqe.formats.xml_units import Element, Unit, units


class _Segment(NamedTuple):
    id: str
    source: Element | None
    target: Element | None


def _marked(side: Element | None) -> dict[str, Element]:
    marks = (one for one in xml_units.within(side) if one.attributes.get("mtype") == "seg")
    return {mark.attributes.get("mid", str(at)): mark for at, mark in enumerate(marks)}


def _segments(unit: Element) -> list[_Segment]:
    """Only the unit's own children count, so a suggested match is never taken for its target."""
    if unit.name == "unit":
        return [
            _Segment(one.attributes.get("id", ""), one.child("source"), one.child("target"))
            for one in unit.children("segment")
        ]
    target = unit.child("target")
    sources, targets = _marked(unit.child("seg-source")), _marked(target)
    if sources and targets.keys() <= sources.keys() and (targets or not _text(target)):
        return [_Segment(mid, source, targets.get(mid)) for mid, source in sources.items()]
    return [_Segment("", unit.child("source"), target)]


def _text(side: Element | None, source: Element | None = None) -> str:
    text = xml_units.text_of(side, source)
    if side and side.inherited("space") == "preserve":
        return text
    return re.sub(r"[ \t\r\n]+", " ", text).strip(" ")


def _own_notes(unit: Element) -> list[Element]:
    return (unit.child("notes") or unit).own_notes


def _with_notes(unit: Unit, segments: Sequence[_Segment], notes: Sequence[str]) -> bytes:
    """They go where each version's schema allows them."""
    element = unit.element
    if len(segments) > 1:
        named = zip(segments, notes, strict=True)
        notes = [f"segment {one.id or at}: {note}" for at, (one, note) in enumerate(named, 1)]
    if element.name == "trans-unit":
        sides = element.children("source", "seg-source", "target")
        markup, at = element.notes(notes, ' from="mtqe"'), sides[-1].end
    else:
        markup, holder = element.notes(notes, ' category="mtqe"'), element.child("notes")
        if holder and holder.content:
            at = holder.end_tag
        else:
            first = element.children("originalData", "segment", "ignorable")[0]
            markup, at = element.tag("notes", markup), first.start
    return unit.edited(_own_notes(element), markup, at)


def _record(unit: Unit, finder: ColumnFinder) -> Record:
    element = unit.element
    segments = _segments(element)
    if any(segment.source is None for segment in segments):
        raise finder.error(element.line, "has a unit with no source.")
    for one in xml_units.within(element):
        if one.name == "cp" and xml_units.character(one) is None:
            raise finder.error(one.line, "has a <cp> whose hex is not that of a character.")
    if element.inherited("translate") == "no":  # Such units hold a document's structure.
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
        rows.append(row._replace(source_language=languages[0], target_language=languages[1]))
    return Record(unit.raw, rows, partial(_with_notes, unit, segments) if rows else None)


def read(finder: ColumnFinder) -> Iterator[Record]:
    for one in units(finder, "xliff", ("trans-unit", "unit")):
        yield Record(one) if isinstance(one, bytes) else _record(one, finder)

"""Reading and annotating XLIFF 1.2 and 2. A row is a segment, or a unit that is not segmented."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from mtqe.formats import exemptions, inline_codes, unit_flags, xml_units
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.notes import NOTE_MARK, Draft
from mtqe.formats.rows import NO_CODES, InlineCodes, Record, Rules
from mtqe.formats.xml_units import Element, Unit, UnitNotes, units
from mtqe.languages import Languages

# These are the states of XLIFF 1.2, of XLIFF 2 and of Trados in which a target awaits more work.
_UNFINISHED = re.compile(r"new|needs-.*|initial|Draft|Rejected.*")
_TRADOS = "http://sdl.com/FileTypes/SdlXliff/1.0"
_APPROVED = ("final", "signed-off", "reviewed", "ApprovedTranslation", "ApprovedSignOff")
# How each version's unit is marked for review. XLIFF 2 leaves that to a tool's own substate.
_FOR_REVIEW = {
    "trans-unit": {"state": "needs-review-translation"},
    "unit": {"state": "translated", "subState": "mtqe:needs-review"},
}
_PROTECTING = {("translate", "no"), ("mtype", "protected")}  # As attributes of a <mrk>.
_PHRASE = "http://www.memsource.com/mxlf"


class _XliffSegment(NamedTuple):
    """A segment's elements and state, and its texts without inline codes."""

    id: str
    source: Element | None
    target: Element | None
    state: str  # Empty unless it is stated, since many finished files keep XLIFF 2's default.
    holder: Element | None  # The element whose attributes give the state.
    source_text: str = ""
    target_text: str = ""
    codes: InlineCodes = NO_CODES


def _segment_markers(side: Element | None) -> dict[str, Element]:
    """The elements that mark XLIFF 1.2's segments within a source or a target, by their ids."""
    marks = (node for node in xml_units.within(side) if node.attributes.get("mtype") == "seg")
    return {mark.attributes.get("mid", str(index)): mark for index, mark in enumerate(marks)}


def _trados_states(unit: Element) -> dict[str, str]:
    """Each segment's state by its id. Trados keeps them beside the target."""
    definitions = (node for node in xml_units.within(unit) if node.name == f"{_TRADOS} seg")
    return {node.attributes.get("id", ""): node.attributes.get("conf", "") for node in definitions}


def _segments(unit: Element) -> list[_XliffSegment]:
    """A unit's segments. Only its children count, so a suggested match is never its target."""
    if unit.name == "unit":  # XLIFF 2
        return [
            _XliffSegment(
                child.attributes.get("id", ""),
                child.child("source"),
                child.child("target"),
                child.attributes.get("state", ""),
                child,
            )
            for child in unit.children("segment")
        ]
    target = unit.child("target")
    state = target.attributes.get("state", "") if target else ""
    sources, targets = _segment_markers(unit.child("seg-source")), _segment_markers(target)
    if sources and targets.keys() <= sources.keys() and (targets or not _text(target)):
        states = _trados_states(unit)
        return [
            _XliffSegment(mid, source, targets.get(mid), states.get(mid) or state, target)
            for mid, source in sources.items()
        ]
    return [_XliffSegment("", unit.child("source"), target, state, target)]


def _side(
    element: Element | None, source: Element | None = None, is_from_phrase: bool = False
) -> inline_codes.Side:
    """A source or a target, with its white space collapsed unless it is preserved."""
    is_preserved = element is not None and element.inherited("space") == "preserve"
    return inline_codes.side_of(element, source, not is_preserved, is_from_phrase)


def _text(element: Element | None, source: Element | None = None) -> str:
    return _side(element, source).text


def _states(segment: _XliffSegment) -> set[str]:
    """The segment's own state and, in Trados's files, that of the target which holds it."""
    return {segment.state, segment.holder.attributes.get("state", "") if segment.holder else ""}


def _is_approved(unit: Element, segment: _XliffSegment) -> bool:
    return unit.attributes.get("approved") == "yes" or not _states(segment).isdisjoint(_APPROVED)


def _is_unfinished(unit: Element, segment: _XliffSegment) -> bool:
    """Whether the segment has no target element, or a state that asks for more work on it."""
    if segment.target is None:
        return True
    return bool(_UNFINISHED.fullmatch(segment.state)) and unit.attributes.get("approved") != "yes"


def _is_confirmed(unit: Element, segment: _XliffSegment, draft: Draft) -> bool:
    """Whether a segment that was sent for review now has a state that says it is right.

    Losing the mark is not enough, since a reviewer may reject it, and a tool may drop the mark.
    """
    if segment.state in _APPROVED:
        return True
    is_unfinished = any(map(_UNFINISHED.fullmatch, _states(segment)))
    if _is_approved(unit, segment):
        # Notes without a checksum were also put on units that had been approved before.
        return bool(draft.checksum) or not is_unfinished
    # In XLIFF 2, `translated` is the state in which it was sent.
    return unit.name == "trans-unit" and "translated" in _states(segment) and not is_unfinished


def _draft(unit: Element, segments: Sequence[_XliffSegment], written: Draft) -> Draft:
    """The draft of a unit's present segments. It is empty if its source has been replaced."""
    is_pending = not any(_is_confirmed(unit, segment, written) for segment in segments)
    draft = written.unless_outdated([segment.source_text for segment in segments], is_pending)
    if len(segments) == 1 and len(draft.texts) > 1 and None not in draft.texts:
        return draft._replace(texts=[" ".join(filter(None, draft.texts))])  # They were merged.
    return draft


def _with_notes(
    unit: Unit,
    segments: Sequence[_XliffSegment],
    earlier: UnitNotes,
    notes: Sequence[str],
    review: Sequence[bool],
) -> bytes:
    """The unit with its mtqe notes replaced, put where its XLIFF version's schema allows them."""
    element = unit.element
    if len(segments) > 1:
        named = zip(segments, notes, strict=True)
        notes = [
            f"segment {'_'.join(segment.id.split()) or number}: {note}"
            for number, (segment, note) in enumerate(named, 1)
        ]
    holders = {segment.holder for segment in compress(segments, review) if segment.holder}
    states = [unit.with_attributes(holder, _FOR_REVIEW[element.name]) for holder in holders]
    draft = earlier.comments.draft
    if any(review):
        sources = [segment.source_text for segment in segments]
        targets = [segment.target_text for segment in segments]
        draft = _draft(element, segments, draft).with_rows(sources, targets, review)
    own_notes = [NOTE_MARK + note for note in notes]
    if draft.lines:
        own_notes.append(" ".join(draft.lines))
    author = ' from="mtqe"' if element.name == "trans-unit" else ' category="mtqe"'
    markup = element.notes(own_notes, author) + element.notes(earlier.remarks)
    if element.name == "trans-unit":
        offset = element.children("source", "seg-source", "target")[-1].end
    elif (holder := element.child("notes")) and holder.content:
        offset = holder.end_tag
    else:
        markup = element.tag("notes", markup)
        offset = element.children("originalData", "segment", "ignorable")[0].start
    return unit.edited(earlier.replaced, markup, offset, states)


def _room_left(limit: str, used: int) -> int | None:
    """What is left of the limit in an attribute, or None if that is not a whole number."""
    return max(0, int(limit) - used) if re.fullmatch(r"\s*[0-9]{1,9}\s*", limit) else None


def _with_limits(rules: Rules, unit: Element, other_targets: str) -> Rules:
    """Add a unit's limits of length, less what the targets of its other segments use up.

    A width in pixels, which is XLIFF's default, is checked as if each character took one.
    """
    width, size_unit = unit.inherited("maxwidth"), unit.inherited("size-unit") or "pixel"
    if width and size_unit in ("char", "glyph", "col", "pixel"):
        character_limit = width
    else:
        character_limit = unit.attributes.get("sizeRestriction", "").rpartition(",")[2]
    characters = _room_left(character_limit, len(other_targets))
    if characters is None and rules.most_characters is not None:
        characters = max(0, rules.most_characters - len(other_targets))
    byte_limit = width if size_unit == "byte" else unit.inherited("maxbytes")
    most_bytes = _room_left(byte_limit, len(other_targets.encode()))
    return rules._replace(most_characters=characters, most_bytes=most_bytes)


def _protected_texts(unit: Element, source: Element | None) -> tuple[str, ...]:
    """The parts of a segment's source that are marked as not to be translated."""
    if unit.inherited("translate") == "no":
        parts = [source]
    else:
        parts = [
            mark
            for mark in xml_units.within(source)
            if mark.name == "mrk" and not _PROTECTING.isdisjoint(mark.attributes.items())
        ]
    return tuple(text for part in parts if (text := _text(part).strip()))


def _rules(
    unit: Element, segment: _XliffSegment, segments: Sequence[_XliffSegment], exempt: frozenset[str]
) -> Rules:
    """The rules of one of a unit's segments. `exempt` are those that its comments turn off."""
    rules = unit_flags.rules_of(unit_flags.split(unit.attributes.get("weblate-flags", "")))
    others = "".join(_text(one.target, one.source) for one in segments if one is not segment)
    return _with_limits(rules, unit, others)._replace(
        codes=segment.codes,
        is_unfinished=_is_unfinished(unit, segment),
        protected=_protected_texts(unit, segment.source),
        exempt=rules.exempt | exempt,
    )


def _is_from_phrase(element: Element) -> bool:
    """Whether the document's root element has an attribute in Phrase's namespace."""
    while element.parent:
        element = element.parent
    return any(_PHRASE in name for name in element.attributes)


def _with_texts(unit: Element, segment: _XliffSegment) -> _XliffSegment:
    """Fill in a segment's texts and their inline codes."""
    is_from_phrase = _is_from_phrase(unit)
    source = _side(segment.source, None, is_from_phrase)
    target = _side(segment.target, segment.source, is_from_phrase)
    codes = inline_codes.compared(segment.source, segment.target, source, target)
    return segment._replace(source_text=source.text, target_text=target.text, codes=codes)


def _record(unit: Unit, finder: ColumnFinder) -> Record:
    element = unit.element
    segments = [_with_texts(element, segment) for segment in _segments(element)]
    if any(segment.source is None for segment in segments):
        raise finder.error(element.line, "has a unit with no source.")
    for node in xml_units.within(element):
        if node.name == "cp" and xml_units.character(node) is None:
            raise finder.error(node.line, "has a <cp> whose hex is not that of a character.")
    untranslatable = element.inherited("translate") == "no"
    if untranslatable:  # Such units hold a document's structure.
        segments = [segment for segment in segments if _text(segment.target).strip()]
    languages = Languages(
        element.inherited("srcLang") or element.inherited("source-language"),
        element.inherited("trgLang") or element.inherited("target-language"),
    )
    notes = UnitNotes(element.child("notes") or element, [one.target_text for one in segments])
    notes.comments.require_readable_draft(element.line, finder)
    draft = _draft(element, segments, notes.comments.draft)
    if finder.wants_labels and segments and len(draft.texts) not in (0, len(segments)):
        raise finder.error(
            element.line,
            "has a unit whose segments were split or merged in review, so its corrections cannot "
            "be matched to what was sent. Restore its segments, or delete its `mtqe-draft:` note.",
        )
    scores = notes.comments.score_notes(len(segments), finder)
    exempt = exemptions.of_comments(notes.comments.others, finder.path)
    rows = []
    for index, segment in enumerate(segments):
        cells = {
            "file": element.inherited("original"),
            "id": element.attributes.get("id", ""),
            "segment": segment.id,
            "lang_pair": languages.written_pair,
            "source": segment.source_text,
            "target": segment.target_text,
        }
        rules = _rules(element, segment, segments, exempt)
        is_confirmed = _is_confirmed(element, segment, draft)
        is_upheld = draft.is_upheld(index, segment.target_text, is_confirmed)
        spare = {"post_edit": draft.post_edit(index, segment.target_text, is_confirmed)}
        rows.append(
            finder.row(element.line, cells, spare, rules, scores[index])._replace(
                languages=languages,
                draft=draft.of_row(index),
                doubtful=untranslatable or bool(_UNFINISHED.fullmatch(segment.state)),
                is_passed=is_upheld,
                is_approved=is_upheld or _is_approved(element, segment),
            )
        )
    with_notes = partial(_with_notes, unit, segments, notes) if rows else None
    return Record(unit.raw, rows, with_notes, encoding=unit.encoding.for_markup)


def read(finder: ColumnFinder) -> Iterator[Record]:
    for part in units(finder, ["xliff"], ("trans-unit", "unit")):
        yield Record(part) if isinstance(part, bytes) else _record(part, finder)

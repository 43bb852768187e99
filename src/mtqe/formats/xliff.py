"""Reading and annotating XLIFF 1.2 and 2. A row is a segment, or a unit that is not segmented."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from mtqe.formats import exemptions, unit_flags, xml_units
from mtqe.formats.notes import NOTE_MARK, Draft
from mtqe.formats.rows import ColumnFinder, Record, Rules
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
_PHRASE = "http://www.memsource.com/mxlf"
_PHRASE_TAG = re.compile(r"\{(?:\d+|[biu_^]+)>|<(?:\d+|[biu_^]+)\}|\{(?:\d+|j)\}")


class _Segment(NamedTuple):
    id: str
    source: Element | None
    target: Element | None
    state: str  # Empty unless it is stated, since many finished files keep XLIFF 2's default.
    holder: Element | None  # The element whose attributes say that.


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
            _Segment(mid, source, targets.get(mid), states.get(mid) or state, target)
            for mid, source in sources.items()
        ]
    return [_Segment("", unit.child("source"), target, state, target)]


def _text(side: Element | None, source: Element | None = None) -> str:
    text = xml_units.text_of(side, source)
    if side and side.inherited("space") == "preserve":
        return text
    return re.sub(r"[ \t\r\n]+", " ", text).strip(" ")


def _states(segment: _Segment) -> set[str]:
    """The segment's own state and, in Trados's files, that of the target which holds it."""
    return {segment.state, segment.holder.attributes.get("state", "") if segment.holder else ""}


def _is_approved(unit: Element, segment: _Segment) -> bool:
    return unit.attributes.get("approved") == "yes" or not _states(segment).isdisjoint(_APPROVED)


def _is_confirmed(unit: Element, segment: _Segment, draft: Draft) -> bool:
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


def _draft(
    unit: Element, segments: Sequence[_Segment], sources: Sequence[str], written: Draft
) -> Draft:
    """The draft of a unit's present segments. It is empty if its source has been replaced."""
    is_pending = not any(_is_confirmed(unit, segment, written) for segment in segments)
    draft = written.unless_outdated(sources, is_pending)
    if len(segments) == 1 and len(draft.texts) > 1 and None not in draft.texts:
        return draft._replace(texts=[" ".join(filter(None, draft.texts))])  # They were merged.
    return draft


def _with_notes(
    unit: Unit,
    segments: Sequence[_Segment],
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
    sent = (segment.holder for segment in compress(segments, review))
    holders = dict.fromkeys(filter(None, sent))
    states = [unit.with_attributes(holder, _FOR_REVIEW[element.name]) for holder in holders]
    draft = earlier.comments.draft
    if any(review):
        texts = [_cells(element, segment)[0] for segment in segments]
        sources, targets = ([one[side] for one in texts] for side in ("source", "target"))
        draft = _draft(element, segments, sources, draft).with_rows(sources, targets, review)
    author = ' from="mtqe"' if element.name == "trans-unit" else ' category="mtqe"'
    own = filter(None, [*(NOTE_MARK + note for note in notes), " ".join(draft.lines)])
    markup = element.notes(own, author) + element.notes(earlier.remarks)
    if element.name == "trans-unit":
        offset = element.children("source", "seg-source", "target")[-1].end
    else:
        holder = element.child("notes")
        if holder and holder.content:
            offset = holder.end_tag
        else:
            first = element.children("originalData", "segment", "ignorable")[0]
            markup, offset = element.tag("notes", markup), first.start
    return unit.edited(earlier.replaced, markup, offset, states)


def _limits(unit: Element, of_flags: Rules) -> tuple[int | None, int | None]:
    """The most characters and the most bytes that a unit's translation may have.

    A width in pixels, which is the default unit, can be checked only as far as each takes one.
    """
    width, size = unit.inherited("maxwidth"), unit.inherited("size-unit") or "pixel"
    characters = width if size in ("char", "glyph", "col", "pixel") else ""
    limits = (
        characters or unit.attributes.get("sizeRestriction", "").rpartition(",")[2],
        width if size == "byte" else unit.inherited("maxbytes"),
    )
    most, most_bytes = (int(n) if re.fullmatch(r"\s*[0-9]{1,9}\s*", n) else None for n in limits)
    return of_flags.most_characters if most is None else most, most_bytes


def _rules(unit: Element, segment: _Segment, segments: Sequence[_Segment]) -> Rules:
    marks = (node for node in xml_units.within(segment.source) if node.name == "mrk")
    protected = [
        mark
        for mark in marks
        if mark.attributes.get("translate") == "no" or mark.attributes.get("mtype") == "protected"
    ]
    kept = [segment.source] if unit.inherited("translate") == "no" else protected
    of_flags = unit_flags.rules_of(unit_flags.split(unit.attributes.get("weblate-flags", "")))
    limits = _limits(unit, of_flags)
    if len(segments) > 1:  # The limits are the unit's, so the other segments use up part of them.
        others = "".join(_text(one.target, one.source) for one in segments if one is not segment)
        used = len(others), len(others.encode())
        characters, size = (
            None if n is None else max(0, n - u) for n, u in zip(limits, used, strict=True)
        )
        limits = characters, size
    return of_flags._replace(
        most_characters=limits[0],
        most_bytes=limits[1],
        protected=tuple(filter(None, (_text(part).strip() for part in kept))),
    )


def _is_from_phrase(unit: Element) -> bool:
    return (
        _is_from_phrase(unit.parent)
        if unit.parent
        else any(_PHRASE in key for key in unit.attributes)
    )


def _cells(unit: Element, segment: _Segment) -> tuple[dict[str, str], bool]:
    """A segment's texts, and whether their inline codes differ.

    Phrase writes its codes as text, such as `{1>bold<1}` and `{2}`.
    """
    texts = {"source": _text(segment.source), "target": _text(segment.target, segment.source)}
    differ = xml_units.codes_differ(segment.source, segment.target)
    if not _is_from_phrase(unit):
        return texts, differ
    ours, theirs = (sorted(_PHRASE_TAG.findall(text)) for text in texts.values())
    return {
        side: _PHRASE_TAG.sub("", text) for side, text in texts.items()
    }, differ or ours != theirs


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
    languages = Languages(
        element.inherited("srcLang") or element.inherited("source-language"),
        element.inherited("trgLang") or element.inherited("target-language"),
    )
    contents = [_cells(element, segment) for segment in segments]
    sources, targets = ([texts[side] for texts, _ in contents] for side in ("source", "target"))
    notes = UnitNotes(element.child("notes") or element, targets)
    notes.comments.require_readable_draft(element.line, finder)
    draft = _draft(element, segments, sources, notes.comments.draft)
    if finder.wants_labels and segments and len(draft.texts) not in (0, len(segments)):
        raise finder.error(
            element.line,
            "has a unit whose segments were split or merged in review, so its corrections cannot "
            "be matched to what was sent. Restore its segments, or delete its `mtqe-draft:` note.",
        )
    scores = notes.comments.score_notes(len(segments), finder)
    exempt = exemptions.of_comments(notes.comments.others, finder.path)
    rows = []
    for index, (segment, (texts, differ)) in enumerate(zip(segments, contents, strict=True)):
        cells = {
            "file": element.inherited("original"),
            "id": element.attributes.get("id", ""),
            "segment": segment.id,
            "lang_pair": "-".join(languages) if all(languages) else "",
            **texts,
        }
        rules = _rules(element, segment, segments)
        rules = rules._replace(codes_differ=differ, exempt=rules.exempt | exempt)
        is_confirmed = _is_confirmed(element, segment, draft)
        is_upheld = draft.is_upheld(index, texts["target"], is_confirmed)
        spare = {"post_edit": draft.post_edit(index, texts["target"], is_confirmed)}
        rows.append(
            finder.row(element.line, cells, spare, rules, scores[index])._replace(
                languages=languages,
                draft=draft.of_row(index),
                doubtful=untranslatable or bool(_UNFINISHED.fullmatch(segment.state)),
                is_approved=is_upheld or _is_approved(element, segment),
            )
        )
    with_notes = partial(_with_notes, unit, segments, notes) if rows else None
    return Record(unit.raw, rows, with_notes, encoding=unit.encoding.for_markup)


def read(finder: ColumnFinder) -> Iterator[Record]:
    for part in units(finder, ["xliff"], ("trans-unit", "unit")):
        yield Record(part) if isinstance(part, bytes) else _record(part, finder)

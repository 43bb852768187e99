"""Reading and annotating TMX. A row is a translation unit, in two of its languages."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from mtqe.errors import UserError
from mtqe.formats import exemptions, inline_codes, text
from mtqe.formats.columns import ColumnFinder, matching, plain_language
from mtqe.formats.notes import NOTE_MARK
from mtqe.formats.rows import Record, Rules
from mtqe.formats.xml_units import Element, Unit, UnitNotes, units
from mtqe.languages import Languages


class _LanguageChoice:
    """Chooses the source and target languages, in one pass over the units."""

    def __init__(self, finder: ColumnFinder) -> None:
        self._finder, self._requested = finder, finder.options.languages
        self.source, self.target = self._requested or ("", "")
        self._seen: dict[str, None] = {}

    def _error(self, problem: str) -> UserError:
        name, options = text.display_name(self._finder.path), self._finder.options
        advice = options.advice(
            "Choose two with --lang-pair, as in en-de or en_US-fr.",
            "Choose two with `lang_pair`, as in en-de or en_US-fr.",
        )
        seen = ", ".join(self._seen)
        return UserError(f"{name} {problem}. Its languages include {seen}.{advice}")

    def _find(self, language: str, among: Collection[str]) -> str:
        """The one tag that matches a language, or an empty string if none does."""
        tags = matching(language, among)
        if len(tags) > 1:
            raise self._error(f"has several variants of '{plain_language(language)}'")
        return tags[0] if tags else ""

    def _infer(self, unit: Element, seen: Collection[str]) -> None:
        """With no pair requested, take the stated source language and the only other one."""
        if len(seen) > 2:
            raise self._error("has more than two languages")
        if self.source in ("", "*all*"):
            self.source = unit.attributes.get("srclang", "*all*")
        if not (source := self._find(self.source, seen)):
            raise self._error("does not say which language is the source")
        if self._find(unit.attributes.get("srclang", ""), seen) not in ("", source):
            raise self._error("has units in both directions")
        self.target = next((tag for tag in self._seen if plain_language(tag) != source), "")

    def sides_of(self, unit: Element) -> tuple[Element | None, Element | None]:
        """A unit's source and target segments. Both are None for a unit of another pair."""
        variants = unit.children("tuv")
        segments = {tuv.attributes.get("lang", ""): tuv.child("seg") for tuv in variants}
        if len(segments) < len(variants):
            raise self._finder.error(unit.line, "has a unit with two texts in one language.")
        self._seen |= dict.fromkeys(segments)
        seen = set(map(plain_language, self._seen))
        if not self._requested and segments:
            self._infer(unit, seen)
        for language in self._requested or ():
            self._find(language, seen)  # Raises if it matches several tags across the units.
        source, target = self._find(self.source, segments), self._find(self.target, segments)
        if not (source and target) and segments.keys() - {source, target}:
            return None, None  # It is a unit of another pair, and not one that is untranslated.
        return segments.get(source), segments.get(target) if target != source else None

    def require_found(self) -> None:
        for language in self._requested or ():
            if self._seen and not self._find(language, {plain_language(tag) for tag in self._seen}):
                raise self._error(f"has no '{language}'")


def _with_notes(
    unit: Unit, earlier: UnitNotes, notes: Sequence[str], review: Sequence[bool]
) -> bytes:
    """The unit with its mtqe notes replaced. TMX has no state to mark it for review with."""
    element = unit.element
    markup = element.notes([*(NOTE_MARK + note for note in notes), *earlier.remarks])
    return unit.edited(earlier.replaced, markup, element.children("tuv")[0].start)


def _record(unit: Unit, languages: _LanguageChoice, finder: ColumnFinder) -> Record:
    element = unit.element
    source, target = languages.sides_of(element)
    if not (source or target):
        return Record(unit.raw, of_another_pair=True)
    source_side, target_side = inline_codes.side_of(source), inline_codes.side_of(target)
    cells = {
        "id": element.attributes.get("tuid", ""),
        "lang_pair": f"{languages.source}-{languages.target}" if languages.target else "",
        "source": source_side.text,
        "target": target_side.text,
    }
    spare = {prop.attributes.get("type", ""): prop.text for prop in element.children("prop")}
    notes = UnitNotes(element, [cells["target"]])
    (score_note,) = notes.comments.score_notes(1, finder)
    lines = list(notes.comments.others)
    for variant in element.children("tuv"):
        for note in variant.children("note"):
            lines += note.text.split("\n")
    exempt = exemptions.of_comments(lines, finder.path)
    rules = Rules(inline_codes.compared(source, target, source_side, target_side), exempt=exempt)
    row = finder.row(element.line, cells, spare, rules, score_note)
    row = row._replace(languages=Languages(languages.source, languages.target))
    return Record(
        unit.raw, [row], partial(_with_notes, unit, notes), encoding=unit.encoding.for_markup
    )


def read(finder: ColumnFinder) -> Iterator[Record]:
    languages = _LanguageChoice(finder)
    for part in units(finder, ["tmx"], ("header", "tu")):
        if isinstance(part, bytes):
            yield Record(part)
        elif part.element.name == "header":
            languages.source = languages.source or part.element.attributes.get("srclang", "")
            yield Record(part.raw)
        else:
            yield _record(part, languages, finder)
    languages.require_found()

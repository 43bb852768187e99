"""TMX. A row is a unit, in two of its languages."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from mtqe.errors import UserError
from mtqe.formats import text, xml_units
from mtqe.formats.rows import ColumnFinder, Record, matching, noted_scores, plain_language
from mtqe.formats.xml_units import Element, Unit, units


class _Languages:
    """Chooses the source's and the target's, in one pass over the units."""

    def __init__(self, finder: ColumnFinder) -> None:
        self._finder, self._asked = finder, finder.options.languages
        self.source, self.target = self._asked or ("", "")
        self._seen: dict[str, None] = {}

    def _problem(self, problem: str) -> UserError:
        cure = self._finder.options.cure("Choose two with --lang-pair, as in en-de or en_US-fr.")
        name = text.shown(self._finder.path)
        return UserError(f"{name} {problem}. Its languages include {', '.join(self._seen)}.{cure}")

    def _find(self, language: str, among: Collection[str]) -> str:
        found = matching(language, among)
        if len(found) > 1:
            raise self._problem(f"has several kinds of '{plain_language(language)}'")
        return found[0] if found else ""

    def of(self, unit: Element) -> tuple[Element | None, Element | None]:
        variants = unit.children("tuv")
        segments = {one.attributes.get("lang", ""): one.child("seg") for one in variants}
        if len(segments) < len(variants):
            raise self._finder.error(unit.line, "has a unit with two texts in one language.")
        self._seen |= dict.fromkeys(segments)
        if not self._asked and segments:
            if len(set(map(plain_language, self._seen))) > 2:
                raise self._problem("has more than two languages")
            if self.source in ("", "*all*"):
                self.source = unit.attributes.get("srclang", "*all*")
            if not (source := self._find(self.source, {plain_language(one) for one in self._seen})):
                raise self._problem("does not say which language is the source")
            if self._find(
                unit.attributes.get("srclang", ""), set(map(plain_language, self._seen))
            ) not in (
                "",
                source,
            ):
                raise self._problem("has units in both directions")
            self.target = next((one for one in self._seen if plain_language(one) != source), "")
        for language in self._asked or ():
            self._find(
                language, set(map(plain_language, self._seen))
            )  # It must mean one in all units.
        source, target = (self._find(one, segments) for one in (self.source, self.target))
        if not (source and target) and segments.keys() - {source, target}:
            return None, None  # It is a unit of another pair, and not one that is untranslated.
        return segments.get(source), segments.get(target) if target != source else None

    def require_found(self) -> None:
        for language in self._asked or ():
            if self._seen and not self._find(language, {plain_language(one) for one in self._seen}):
                raise self._problem(f"has no '{language}'")


def _with_notes(unit: Unit, notes: Sequence[str]) -> bytes:
    element = unit.element
    return unit.edited(element.own_notes, element.notes(notes), element.children("tuv")[0].start)


def _record(unit: Unit, languages: _Languages, finder: ColumnFinder) -> Record:
    element = unit.element
    source, target = languages.of(element)
    if not (source or target):
        return Record(unit.raw, of_another_pair=True)
    cells = {
        "id": element.attributes.get("tuid", ""),
        "lang_pair": f"{languages.source}-{languages.target}" if languages.target else "",
        "source": xml_units.text_of(source),
        "target": xml_units.text_of(target),
    }
    spare = {one.attributes.get("type", ""): one.text for one in element.children("prop")}
    spare |= noted_scores([note.text for note in element.own_notes], 1)[0]
    row = finder.row(element.line, cells, spare, xml_units.codes_differ(source, target))
    row = row._replace(source_language=languages.source, target_language=languages.target)
    return Record(unit.raw, [row], partial(_with_notes, unit))


def read(finder: ColumnFinder) -> Iterator[Record]:
    languages = _Languages(finder)
    for one in units(finder, "tmx", ("header", "tu")):
        if isinstance(one, bytes):
            yield Record(one)
        elif one.element.name == "header":
            languages.source = languages.source or one.element.attributes.get("srclang", "")
            yield Record(one.raw)
        else:
            yield _record(one, languages, finder)
    languages.require_found()

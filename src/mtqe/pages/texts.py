"""How a page shows a source or a translation: its direction, its marked words and its markup."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import regex

from mtqe.formats.rows import InlineCode
from mtqe.languages import language, script_of
from mtqe.texts import markup
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Offsets, Span, Spans

_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}
_RIGHT_TO_LEFT_LETTER = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}](?<=\p{L})")


class Element(NamedTuple):
    """An HTML element within a text. `parts.html` and `review.js` render it as it is."""

    tag: str
    css_class: str
    title: str
    children: Sequence["Node"]


Node = str | Element


class ShownText(NamedTuple):
    """A text's content, with the `lang` and `dir` attributes of the element that holds it."""

    nodes: Sequence[Node]
    lang: str
    direction: str


class _Markup(NamedTuple):
    """What is shown in place of `text[start:end]`. An inline code takes up none of the text."""

    start: int
    end: int
    element: Element


def marked(text: str, spans: Spans | None) -> Iterator[tuple[str, Span | None]]:
    """Split the text into runs, each with its span if it is an error. An empty one marks a gap."""
    offset = 0
    for span in sorted(spans or ()):
        start = max(span.start, offset)  # Spans may overlap.
        if span.end > start or span.start == start:
            yield text[offset:start], None
            yield text[start : span.end], span
            offset = span.end
    yield text[offset:], None


@lru_cache(maxsize=256)
def _html_language(tag: str) -> str:
    """The tag's language and script, by which a browser chooses its fonts."""
    return "-".join(filter(None, [language(tag), script_of(tag)]))


def _direction(text: str, tag: str) -> str:
    """The direction of the language's script or, if that is not known, of the text's letters."""
    if tag and (script := script_of(tag)):
        return "rtl" if script in _RIGHT_TO_LEFT_SCRIPTS else "ltr"
    return "rtl" if _RIGHT_TO_LEFT_LETTER.search(text) else "ltr"


def _widened(span: Span, units: Sequence[Offsets]) -> Span:
    """The span, with any placeholder among the sorted `units` that it would cut in two."""
    start, end = span
    first = bisect_right(units, start, key=lambda unit: unit[1])
    last = bisect_left(units, end, key=lambda unit: unit[0]) - 1
    if first > last:
        return span
    return replace(span, start=min(start, units[first][0]), end=max(end, units[last][1]))


def _markups(
    text: str, units: Sequence[Offsets], codes: Sequence[InlineCode], unmatched: Collection[str]
) -> list[_Markup]:
    """The text's inline codes, its placeholders at `units` and any line break at its ends."""
    found = []
    for offset, spelling in codes:
        css_class = "code unmatched" if spelling in unmatched else "code"
        found.append(_Markup(offset, offset, Element("bdi", css_class, "", [spelling])))
    for start, end in units:
        found.append(_Markup(start, end, Element("bdi", "placeholder", "", [text[start:end]])))
    for offset in {0, len(text) - 1} if text else ():
        if text[offset] == "\n":
            found.append(_Markup(offset, offset + 1, Element("span", "line-break", "", ["\n"])))
    return sorted(found, key=lambda one: (one.start, one.end))


def _nodes(text: str, spans: Spans, markups: Sequence[_Markup]) -> list[Node]:
    """The text as nodes, with a `<mark>` for each span. No span may cut any markup in two."""
    if not (spans or markups):
        return [text] if text else []
    nodes: list[Node] = []
    waiting = list(reversed(markups))
    offset = 0
    for run, span in marked(text, spans):
        end = offset + len(run)
        children: list[Node] = []
        # A code at a span's end is left to the next run, so that it stands outside the mark.
        while waiting and waiting[-1].end <= end and not (span and waiting[-1].start == end):
            one = waiting.pop()
            children += [text[offset : one.start], one.element]
            offset = max(offset, one.end)
        children = [child for child in (*children, text[offset:end]) if child]
        offset = end
        if span:
            title = " ".join(filter(None, [span.severity, span.category]))
            nodes.append(Element("mark", span.severity or "error", title, children))
        else:
            nodes += children
    return nodes


def shown(
    segment: Segment, spans: Spans | None = None, source_spans: Spans | None = None
) -> tuple[ShownText, ShownText]:
    """A segment's source and translation, as a page shows them with these errors marked."""
    codes = segment.rules.codes

    def side(
        text: str, tag: str, errors: Spans, own: Sequence[InlineCode], unmatched: Collection[str]
    ) -> ShownText:
        units = markup.offsets(text)
        errors = tuple(_widened(span, units) for span in errors)
        nodes = _nodes(text, errors, _markups(text, units, own, unmatched))
        return ShownText(nodes, _html_language(tag), _direction(text, tag))

    source_tag, target_tag = segment.languages
    if segment.is_target_inferred:  # It is the language of most rows, and perhaps not of this one.
        target_tag = ""
    return (
        side(segment.source, source_tag, source_spans or (), codes.source, codes.lost),
        side(segment.translation, target_tag, spans or (), codes.translation, codes.added),
    )

"""A contrastive pair, and the labels that follow from the edits that made it."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from mtqe.perturbation.editor import Edit
from mtqe.perturbation.kinds import KINDS
from mtqe.perturbation.sides import TARGET, pair_of
from mtqe.texts.normalization import has_unspaced_script
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Offsets, Severity, Span, Spans

# What is missing from the source is added in the translation, and the reverse.
_SEEN_FROM_TARGET = {
    "omission": "addition",
    "dropped_word": "added_word",
    "dropped_clause": "added_clause",
}
_SEEN_FROM_TARGET |= {added: dropped for dropped, added in _SEEN_FROM_TARGET.items()}


class Perturbed(NamedTuple):
    """A contrastive pair: a good pair, and its perturbed copy.

    The spans are those of the bad pair, and each field of them is None if it is not known.
    """

    good: Segment
    bad: Segment
    kinds: list[str]
    spans: Spans | None = ()  # The errors in the translation.
    source_spans: Spans | None = ()  # The source's words that the translation leaves out.
    unmatched: Spans | None = ()  # The source's words that it leaves out or gets wrong.

    @property
    def badness(self) -> float:
        """From 0 to 1. Each error takes its share of the quality that the others leave."""
        return 1 - prod(1 - KINDS[kind].badness for kind in self.kinds)

    @property
    def severity(self) -> Severity:
        return "major" if any(KINDS[kind].severity == "major" for kind in self.kinds) else "minor"


def _applied(text: str, edits: Sequence[Edit]) -> tuple[str, list[Offsets]]:
    """The edited text, and where each edit's text is in it. `edits` are in the text's order."""
    result, done, places = "", 0, []
    for edit in edits:
        result += text[done : edit.start]
        start = len(result) + len(edit.text) - len(edit.text.lstrip())
        places.append((start, start + len(edit.text.strip())))
        result, done = result + edit.text, edit.end
    result = (result + text[done:]).rstrip()
    return result, [(min(start, len(result)), min(end, len(result))) for start, end in places]


def _whole_words(text: str, start: int, end: int) -> Offsets:
    """The offsets without the spaces at their ends, and widened so that they split no word."""

    def is_in_a_word(offset: int) -> bool:
        around = text[offset - 1 : offset + 1] if offset else ""
        return len(around) == 2 and around.isalpha() and not has_unspaced_script(around)

    part = text[start:end]
    start += len(part) - len(part.lstrip())
    end = start + len(part.strip())
    while is_in_a_word(start):
        start -= 1
    while is_in_a_word(end):
        end += 1
    return start, end


def _spans(places: Sequence[tuple[Offsets | None, str]]) -> Spans | None:
    """The spans of errors, from their places and kinds, or None unless all places are known."""
    spans = []
    for place, name in places:
        if place is None:
            return None
        start, end = place
        kind = KINDS[name]
        spans.append(Span(start, end, kind.severity, "omission" if start == end else kind.category))
    return tuple(sorted(spans))


def _omissions(source: str, places: Sequence[tuple[Offsets | None, str]]) -> Spans | None:
    """The source spans for the places of the source that the translation leaves out."""
    spans = _spans(places)
    if spans is None:
        return None
    widened = (Span(*_whole_words(source, *span), span.severity, "omission") for span in spans)
    return tuple(span for span in widened if span.start < span.end)


def from_edits(pair: Segment, side: int, chosen: Sequence[tuple[Edit, str]]) -> Perturbed:
    """Apply edits to one `side` of a pair. They are in the text's order, each with its kind."""
    edits = [edit for edit, _ in chosen]
    names = [name if side == TARGET else _SEEN_FROM_TARGET.get(name, name) for _, name in chosen]
    text, places = _applied(pair.texts[side], edits)
    bad = pair_of(side, text, edits[0].other or pair.texts[1 - side])
    good, kinds = edits[0].good or pair, list(dict.fromkeys(names))
    if not KINDS[kinds[0]].badness:
        return Perturbed(good, bad, kinds)

    in_edited: list[tuple[Offsets | None, str]] = list(zip(places, names, strict=True))
    in_other = [(edit.counterpart, name) for edit, name in zip(edits, names, strict=True)]
    if side == TARGET:
        in_source, in_translation = in_other, in_edited
        omits = [edit.loses or not edit.text.strip() for edit in edits]
    else:
        in_source, in_translation = in_edited, in_other
        omits = [edit.gains or edit.start == edit.end for edit in edits]
    left_out = [place for place, is_left_out in zip(in_source, omits, strict=True) if is_left_out]
    # Only errors in a translation have categories, which a model must not learn from the source.
    unmatched = _spans(in_source)
    unmatched = unmatched and tuple(replace(span, category=None) for span in unmatched)
    omissions = _omissions(bad.source, left_out)
    return Perturbed(good, bad, kinds, _spans(in_translation), omissions, unmatched)

"""A contrastive pair, and the labels that follow from the edits that made it."""

from collections.abc import Sequence
from itertools import compress
from math import prod
from typing import NamedTuple

from mtqe.perturbation.editor import Edit
from mtqe.perturbation.kinds import KINDS, Kind
from mtqe.perturbation.sides import SOURCE, TARGET, pair_of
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


def _spans(places: Sequence[Offsets | None], kinds: Sequence[Kind], side: int) -> Spans | None:
    """The spans of errors at these places of one `side`, or None unless all places are known.

    Only errors in a translation have categories, which a model must not learn from the source.
    """
    spans = []
    for place, kind in zip(places, kinds, strict=True):
        if place is None:
            return None
        start, end = place
        category = "omission" if start == end else kind.category
        spans.append(Span(start, end, kind.severity, category if side == TARGET else None))
    return tuple(sorted(spans))


def _omissions(source: str, left_out: Sequence[tuple[Offsets | None, Kind]]) -> Spans | None:
    """The source spans for the places that the translation leaves out, if all are known."""
    spans = []
    for place, kind in left_out:
        if place is None:
            return None
        start, end = _whole_words(source, *place)
        if start < end:
            spans.append(Span(start, end, kind.severity, "omission"))
    return tuple(sorted(spans))


def from_edits(pair: Segment, side: int, chosen: Sequence[tuple[Edit, str]]) -> Perturbed:
    """Apply edits to one `side` of a pair. They are in the text's order, each with its kind."""
    edits = [edit for edit, _ in chosen]
    names = [name if side == TARGET else _SEEN_FROM_TARGET.get(name, name) for _, name in chosen]
    kinds = [KINDS[name] for name in names]
    text, places = _applied(pair.texts[side], edits)
    good = edits[0].good or pair
    bad = pair_of(side, text, edits[0].other or pair.texts[1 - side])
    if not kinds[0].badness:
        return Perturbed(good, bad, names)

    counterparts = [edit.counterpart for edit in edits]
    in_source: Sequence[Offsets | None]
    in_translation: Sequence[Offsets | None]
    if side == TARGET:
        in_source, in_translation = counterparts, places
        omits = [edit.loses or not edit.text.strip() for edit in edits]
    else:
        in_source, in_translation = places, counterparts
        omits = [edit.gains or edit.start == edit.end for edit in edits]
    left_out = list(compress(zip(in_source, kinds, strict=True), omits))
    return Perturbed(
        good,
        bad,
        kinds=list(dict.fromkeys(names)),
        spans=_spans(in_translation, kinds, TARGET),
        source_spans=_omissions(bad.source, left_out),
        unmatched=_spans(in_source, kinds, SOURCE),
    )

"""How a model reads a pair: as parts, each a sentence or a few beside their translation."""

from itertools import pairwise

from mtqe.texts.excerpts import Excerpt, Part
from mtqe.texts.icu_forms import forms
from mtqe.texts.normalization import has_unspaced_script
from mtqe.texts.rendering import rendered
from mtqe.texts.sentence_alignment import Cut, sure_cuts


def _between(pair: Part, start: Cut, end: Cut) -> Part:
    source, translation = pair.source[start[0] : end[0]], pair.translation[start[1] : end[1]]
    return Part(source.stripped(), translation.stripped())


def _is_name(part: Part) -> bool:
    """Whether a part is only a name or an address that both sides have. Alone, it seems a copy."""
    text = part.source.text
    return (
        text == part.translation.text and len(text.split()) <= 2 and not has_unspaced_script(text)
    )


def _by_sentence(pair: Part) -> list[Part]:
    cuts = sure_cuts(pair.source.text, pair.translation.text)
    if not cuts:
        return [pair]
    whole = (len(pair.source.text), len(pair.translation.text))
    # A name joins the part before it, or the one after it if it comes first.
    starts = [
        start
        for start, end in pairwise([(0, 0), *cuts, whole])
        if not _is_name(_between(pair, start, end))
    ]
    return [_between(pair, start, end) for start, end in pairwise([(0, 0), *starts[1:], whole])]


def sentence_parts(source: str, translation: str) -> list[Part]:
    """Split a pair into parts that say the same on both sides. There is at least one.

    The parts have the text that a person would read, without markup. An ICU message gives parts
    for each of its forms, so those may overlap. A sentence that all forms share is given once.
    """
    pair = Part(Excerpt.whole(source), Excerpt.whole(translation))
    if "{" not in source and "{" not in translation:
        return _by_sentence(rendered(pair, {}))
    parts = {}
    for form in forms(pair):
        for part in _by_sentence(rendered(*form)):
            parts[part.source.text, part.translation.text, tuple(part.translation.starts)] = part
    return list(parts.values())

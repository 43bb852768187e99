"""Cutting a pair in two, at places that are likely to correspond."""

import re

from mtqe.scoring.estimate import Pair

_SENTENCE_END = re.compile(r"""(?:[.!?…।؟]["'”’»)]*\s|[。！？\n])\s*(?=\S)""")
_WORD_END = re.compile(r"\s+(?=\S)")


def _ends(pattern: re.Pattern[str], text: str) -> list[int]:
    return [match.end() for match in pattern.finditer(text)]


def _cut(text: str, share: float, within: float) -> int:
    """The end of a sentence near that share of the text, or else of a word or a character."""
    wanted = share * len(text)
    for pattern in (_SENTENCE_END, _WORD_END):
        nearest = min(_ends(pattern, text), key=lambda at: abs(at - wanted), default=0)
        if nearest and abs(nearest - wanted) <= within * len(text):
            return nearest
    return round(wanted)


def halves(pair: Pair) -> list[Pair]:
    source, translation = pair
    first = _cut(source, 0.5, within=0.25)
    share = first / len(source) if len(source) > 20 else 0.5
    second = _cut(translation, share, within=0.1)
    ours, theirs = _ends(_SENTENCE_END, source), _ends(_SENTENCE_END, translation)
    if first in ours and len(ours) == len(theirs):
        second = theirs[ours.index(first)]
    return [(source[:first], translation[:second]), (source[first:], translation[second:])]

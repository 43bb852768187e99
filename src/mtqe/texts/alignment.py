"""Halving a pair that is longer than a model's window, at places that match.

Sentences are aligned by their lengths (Gale and Church 1993), and by the numbers and names that
both sides share. Unlike `sentence_alignment`, this always finds a cut, even an unsure one. The
scores of stored models depend on where it cuts, so its results must not change.
"""

import re
from itertools import pairwise
from math import inf, log

from mtqe.texts.segment import Segment

_SENTENCE_END = re.compile(
    r"""(?:[.!?…।؟]["'”“’»)]*\s|[。！？]["”’」』）]*|\n)\s*+(?=[^\sa-zа-я"”’」』）]|"\w)"""
)
_WORD_END = re.compile(r"\s+(?=\S)")
_ANCHOR = re.compile(r"[0-9]+|[A-Z][A-Za-z]{3}|[?？]")

# How often so many sentences of the source match so many of the translation.
_PRIORS = {(1, 1): 0.85, (1, 2): 0.05, (2, 1): 0.05, (2, 2): 0.01}
_PRIORS |= dict.fromkeys([(1, 3), (3, 1), (1, 0), (0, 1)], 0.005)
_VARIANCE = 6.8  # Of a translation's length, for each character.
_MOST_SURPRISE = 8  # Lengths count no further, so that a lost sentence upsets no others.
_ANCHOR_COST = 1.5  # For each shared number or name that a match has on one side only.
_BAND = 12  # An alignment stays within so many sentences of the diagonal, so its time is linear.


def _ends(pattern: re.Pattern[str], text: str) -> list[int]:
    """The offset after each match of the pattern."""
    return [match.end() for match in pattern.finditer(text)]


class _Sentences:
    """One side's sentences. Lengths are scaled, so that both sides are equally long."""

    def __init__(self, text: str, segment: Segment) -> None:
        self.offsets = [0, *_ends(_SENTENCE_END, text), len(text)]
        self.count = len(self.offsets) - 1
        self._scale = max(map(len, segment.texts)) / max(1, len(text))
        shared = self._anchors_in(segment.source) & self._anchors_in(segment.translation)
        sentences = [text[start:end] for start, end in pairwise(self.offsets)]
        self._anchors = [self._anchors_in(sentence) & shared for sentence in sentences]

    @staticmethod
    def _anchors_in(text: str) -> set[str]:
        return set(_ANCHOR.findall(text.replace("？", "?")))

    def length(self, first: int, last: int) -> float:
        return self._scale * (self.offsets[last] - self.offsets[first])

    def anchors(self, first: int, last: int) -> set[str]:
        return set().union(*self._anchors[first:last])


def matching_ends(segment: Segment) -> list[tuple[int, int]]:
    """The offsets inside the source and the translation at which matching sentences end."""
    source, target = (_Sentences(text, segment) for text in segment.texts)
    # For `i` source and `j` target sentences: the least cost, and the place before the last match.
    best: dict[tuple[int, int], tuple[float, tuple[int, int]]] = {(0, 0): (0, (0, 0))}
    band = _BAND + target.count // source.count
    for i in range(source.count + 1):
        diagonal = i * target.count // source.count
        for j in range(max(0, diagonal - band), min(target.count, diagonal + band) + 1):
            for (across, down), prior in _PRIORS.items():
                if (before := (i - across, j - down)) in best:
                    own, other = source.length(before[0], i), target.length(before[1], j)
                    surprise = (own - other) ** 2 / (_VARIANCE * (own + other) + 1)
                    lone = source.anchors(before[0], i) ^ target.anchors(before[1], j)
                    cost = min(surprise, _MOST_SURPRISE) + _ANCHOR_COST * len(lone) - log(prior)
                    path = best[before][0] + cost, before
                    best[i, j] = min(path, best.get((i, j), (inf, before)))
    ends, place = [], (source.count, target.count)
    while (place := best[place][1]) != (0, 0):  # Follow the best alignment back from its end.
        if 0 < place[0] < source.count and 0 < place[1] < target.count:
            ends.append((source.offsets[place[0]], target.offsets[place[1]]))
    return ends[::-1]


def _cut_offset(text: str, share: float) -> int:
    """Where to cut near `share` of the text: at a sentence's end, else a word's, else anywhere."""
    wanted = share * len(text)
    for pattern in (_SENTENCE_END, _WORD_END):
        nearest = min(_ends(pattern, text), key=lambda end: abs(end - wanted), default=0)
        if nearest and abs(nearest - wanted) <= 0.1 * len(text):
            return nearest
    return round(wanted)


def halves(segment: Segment) -> tuple[Segment, Segment]:
    """Split a segment in two near the middle, at matching sentence ends where there are any."""
    source, translation = segment.texts
    total = len(source) + len(translation)
    ends = [end for end in matching_ends(segment) if 0.1 < sum(end) / total < 0.9]
    if ends:
        source_cut, translation_cut = min(ends, key=lambda end: abs(sum(end) - total / 2))
    else:
        source_cut = _cut_offset(source, 0.5)
        share = source_cut / len(source) if len(source) > 20 else 0.5
        translation_cut = _cut_offset(translation, share)
    return (
        segment._replace(source=source[:source_cut], translation=translation[:translation_cut]),
        segment._replace(source=source[source_cut:], translation=translation[translation_cut:]),
    )

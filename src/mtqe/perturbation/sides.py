"""One side of a pair as words with their offsets, and the words in which two sides differ."""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from mtqe.perturbation.lexicon import WORD, Lexicon, is_content
from mtqe.texts.spans import Offsets

SOURCE, TARGET = 0, 1  # Either side of a pair may be edited, so they go by number.

_SENTENCE_END = re.compile(r"""(?<=\w\w\w)[.!?।]["”»]? +(?=\S)|[。！？] *(?=\w)""")


class Side:
    """One side of a pair, with its words and their offsets. A word's place is its index."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon = text, lexicon
        parts = WORD.split(text)  # Words alternate with the text around them.
        offsets = list(accumulate(map(len, parts)))
        self.words, self.starts, self.ends = parts[1::2], offsets[:-1:2], offsets[1::2]
        self.after = parts[2::2]  # What lies between each word and the next.

    def places_of(self, words: Collection[str]) -> list[int]:
        """The places at which any of these words stands."""
        return [place for place, word in enumerate(self.words) if word in words]

    @cached_property
    def content(self) -> list[int]:
        """The places of the content words."""
        common = self.lexicon.common
        return [place for place, word in enumerate(self.words) if is_content(word, common)]

    def offsets(self, first: int, last: int) -> Offsets:
        """Where `words[first:last]` are in the text. If that is no word, it is a gap."""
        start = self.starts[first] if first < len(self.words) else self.ends[-1]
        end = self.ends[last - 1] if first < last else start
        return start, end

    def between(self, head: int, tail: int) -> Offsets:
        """Where the text between the first `head` words and the last `tail` words is."""
        start = self.ends[head - 1] if head else 0
        end = self.starts[-tail] if tail else len(self.text)
        return start, end

    def sentences(self) -> list[Offsets]:
        ends = [match.end() for match in _SENTENCE_END.finditer(self.text)]
        return list(pairwise([0, *ends, len(self.text)]))


class Difference(NamedTuple):
    """The words in which two texts differ, and how many they share before and after those."""

    old: list[str]
    new: list[str]
    head: int
    tail: int


def difference(first: Side, second: Side) -> Difference:
    old, new = first.words, second.words
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    return Difference(old[head : len(old) - tail], new[head : len(new) - tail], head, tail)

"""One side of a pair as words with their offsets, and the words in which two sides differ."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate, compress, count
from typing import NamedTuple

from mtqe.perturbation.lexicon import WORD, Lexicon, is_content
from mtqe.texts.spans import Span

Pair = Sequence[str]  # A source and its translation. Either may be edited, so they go by number.
SOURCE, TARGET = 0, 1

_SENTENCE_END = re.compile(r"""(?<=\w\w\w)[.!?।]["”»]? +(?=\S)|[。！？] *(?=\w)""")


class Side:
    """One side of a pair, with its words and their offsets."""

    def __init__(self, text: str, words: Lexicon) -> None:
        self.text, self.lexicon = text, words
        parts = WORD.split(text)
        offsets = list(accumulate(map(len, parts)))
        self.words, self.starts, self.ends = parts[1::2], offsets[:-1:2], offsets[1::2]
        self.after = parts[2::2]  # What lies between each word and the next.

    def among(self, words: Collection[str]) -> list[int]:
        return list(compress(count(), map(words.__contains__, self.words)))

    @cached_property
    def content(self) -> list[int]:
        common = self.lexicon.common
        return [number for number, word in enumerate(self.words) if is_content(word, common)]

    def span(self, first: int, last: int) -> Span:
        """The span of the words from `first` up to, and without, `last`. It may be a gap."""
        start = self.starts[first] if first < len(self.words) else self.ends[-1]
        return Span(start, self.ends[last - 1] if first < last else start)

    def between(self, head: int, tail: int) -> Span:
        """All the text between the first `head` words and the last `tail` words."""
        return Span(
            self.ends[head - 1] if head else 0, self.starts[-tail] if tail else len(self.text)
        )

    def sentences(self) -> list[Span]:
        starts = [0, *(match.end() for match in _SENTENCE_END.finditer(self.text))]
        return list(map(Span, starts, [*starts[1:], len(self.text)]))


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

"""The pair that is being perturbed, and the edits of it that many kinds of error share."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

from mtqe.perturbation.lexicon import is_content
from mtqe.perturbation.neighbours import NEAR_MISS_WORDS
from mtqe.perturbation.sides import Side
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Offsets


class Edit(NamedTuple):
    """The replacement of one side's characters from `start` to `end` by `text`."""

    start: int
    end: int
    text: str
    counterpart: Offsets | None = None  # The other side's words that lose their match, if known.


class Editor:
    """One side of `pairs[row]` to edit, which is `own`, and the `other` side.

    `side` is the number of the edited side. The other pairs of the corpus lend it their words.
    """

    def __init__(
        self, sides: Sequence[Side], side: int, pairs: Sequence[Segment], row: int, rng: Random
    ) -> None:
        self.own, self.other, self.side = sides[side], sides[1 - side], side
        self.lexicon, self.rng = self.own.lexicon, rng
        self._pairs, self._row = pairs, row

    def _own_first(self, pair: Segment) -> tuple[str, str]:
        return pair.texts[self.side], pair.texts[1 - self.side]

    def random_pair(self) -> tuple[str, str]:
        """The texts of any pair of the corpus, with the edited side's first."""
        return self._own_first(self.rng.choice(self._pairs))

    @cached_property
    def neighbours(self) -> list[tuple[str, str]]:
        """The texts of the next and the previous pair, with the edited side's first."""
        rows = (row for row in (self._row + 1, self._row - 1) if 0 <= row < len(self._pairs))
        return [self._own_first(self._pairs[row]) for row in rows]

    @property
    def is_short(self) -> bool:
        """Whether the pair is short enough to have a near miss among its neighbours."""
        return min(len(self.own.words), len(self.other.words)) <= NEAR_MISS_WORDS

    def aligned(self, first: int, last: int) -> list[int]:
        """The places of the other side's words that translate `words[first:last]`, if known."""
        words = set(self.own.words[first:last]) - self.lexicon.common
        wanted = words | {self.lexicon.translations.get(word) for word in words}
        back = self.other.lexicon.translations
        return [n for n, w in enumerate(self.other.words) if w in wanted or back.get(w) in words]

    def counterpart(self, first: int, last: int) -> Offsets | None:
        """Where the translation of `words[first:last]` is, unless it is unknown or scattered."""
        aligned, common = self.aligned(first, last), self.lexicon.common
        needed = max(1, sum(is_content(word, common) for word in self.own.words[first:last]))
        if len(aligned) < needed or aligned[-1] - aligned[0] >= 2 * (last - first):
            return None
        return self.other.offsets(aligned[0], aligned[-1] + 1)

    def replace(self, place: int, word: str) -> list[Edit]:
        """Replace one word, unless the new one does not fit the English article before it."""
        own = self.own
        follows_article = place > 0 and own.words[place - 1] in ("a", "an")
        if follows_article and (word[0] in "aeiou") != (own.words[place][0] in "aeiou"):
            return []
        return [Edit(*own.offsets(place, place + 1), word, self.counterpart(place, place + 1))]

    def replace_from(self, table: Mapping[str, Sequence[str]], first: int = 0) -> list[Edit]:
        """Replace a word, from place `first` on, by one of those that `table` lists for it."""
        places = [place for place in self.own.places_of(table) if place >= first]
        if not places:
            return []
        place = self.rng.choice(places)
        return self.replace(place, self.rng.choice(table[self.own.words[place]]))

    def replace_all(self, text: str) -> list[Edit]:
        """Replace the whole side."""
        return [Edit(0, len(self.own.text), text, (0, len(self.other.text)))]

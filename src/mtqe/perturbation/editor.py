"""The edit that makes each kind of error.

Each name in `KINDS` is a method of `Editor`, which returns no edits if the text has no place for
that error.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from random import Random
from typing import NamedTuple

from mtqe.perturbation.lexicon import is_content
from mtqe.perturbation.neighbours import NEAR_MISS_WORDS
from mtqe.perturbation.sides import Difference, Pair, Side, difference
from mtqe.texts.spans import Offsets

_LONGEST_PHRASE = 8  # Words.
_LONGEST_DIFFERENCE = 4  # Words.
_DIGITS = re.compile("[0-9]+")
_PUNCTUATION = re.compile(r"[,.;:!?،।，。；：！？、()\"“”„«»]")


class Edit(NamedTuple):
    """The replacement of one side's characters from `start` to `end` by `text`."""

    start: int
    end: int
    text: str
    counterpart: Offsets | None = None  # The other side's words that lose their match, if known.


def _share_an_end(first: str, second: str) -> bool:
    """Whether two texts begin or end alike. This quickly rules out most near misses."""
    return first[:2] == second[:2] or first[-3:] == second[-3:]


class Editor:
    """Proposes edits of one side of `pairs[row]`. The other pairs lend it their words."""

    def __init__(
        self, sides: Sequence[Side], side: int, pairs: Sequence[Pair], row: int, rng: Random
    ) -> None:
        self._own, self._other, self._side = sides[side], sides[1 - side], side
        self._pairs, self._row, self._rng = pairs, row, rng
        self._lexicon = self._own.lexicon

    def _aligned(self, first: int, last: int) -> list[int]:
        """The places of the other side's words that translate `words[first:last]`, if known."""
        words = set(self._own.words[first:last]) - self._lexicon.common
        wanted = words | {self._lexicon.translations.get(word) for word in words}
        back = self._other.lexicon.translations
        return [n for n, w in enumerate(self._other.words) if w in wanted or back.get(w) in words]

    def _counterpart(self, first: int, last: int) -> Offsets | None:
        """Where these words' translations are, unless some are unknown or lie far apart."""
        aligned, common = self._aligned(first, last), self._lexicon.common
        needed = max(1, sum(is_content(word, common) for word in self._own.words[first:last]))
        if len(aligned) < needed or aligned[-1] - aligned[0] >= 2 * (last - first):
            return None
        return self._other.offsets(aligned[0], aligned[-1] + 1)

    def _replace(self, number: int, word: str) -> list[Edit]:
        """Replace one word, unless the new one does not fit the English article before it."""
        own = self._own
        follows_article = number and own.words[number - 1] in ("a", "an")
        if follows_article and (word[0] in "aeiou") != (own.words[number][0] in "aeiou"):
            return []
        return [Edit(*own.offsets(number, number + 1), word, self._counterpart(number, number + 1))]

    def _from_table(self, table: Mapping[str, Sequence[str]], first: int = 0) -> list[Edit]:
        """Replace a word, from place `first` on, by one of those that `table` lists for it."""
        if not (places := [number for number in self._own.places_of(table) if number >= first]):
            return []
        number = self._rng.choice(places)
        return self._replace(number, self._rng.choice(table[self._own.words[number]]))

    def _from_class(self, kind: str) -> list[Edit]:
        return self._from_table(self._lexicon.classes.replacements.get(kind, {}))

    def _whole(self, text: str) -> list[Edit]:
        """Replace the whole side."""
        return [Edit(0, len(self._own.text), text, (0, len(self._other.text)))]

    def _phrase(self, text: Side) -> tuple[int, int] | None:
        """A random range of places that ends at punctuation, or None if the text has none.

        A sentence mostly stays fluent without such a phrase.
        """
        ends = [n for n, after in enumerate(text.after[:-1], 1) if _PUNCTUATION.search(after)]
        ends.append(len(text.words))
        last, common = self._rng.choice(ends), text.lexicon.common
        if not (content := [n for n in text.content if n < last]):
            return None
        firsts = [
            n
            for n in range(max(2, last - _LONGEST_PHRASE), content[-1] + 1)
            if n in ends or (text.words[n] in common and text.words[n - 1] not in common)
        ]
        return (self._rng.choice(firsts), last) if firsts else None

    @cached_property
    def _neighbours(self) -> list[tuple[str, str]]:
        """The texts of the next and the previous pair, with the edited side's first."""
        is_short = min(len(self._own.words), len(self._other.words)) <= NEAR_MISS_WORDS
        rows = (self._row + 1, self._row - 1) if is_short else ()
        pairs = (self._pairs[row] for row in rows if 0 <= row < len(self._pairs))
        return [(pair[self._side], pair[1 - self._side]) for pair in pairs]

    def negation(self) -> list[Edit]:
        """Remove a negation or, now and then, add one."""
        classes, text = self._lexicon.classes, self._own.text
        found = [(m, new) for rule, new in classes.drop_negation if (m := rule.search(text))][:1]
        # Most sentences can take a negation, so that would soon be a sign of an error in itself.
        if not found and self._rng.random() < 0.3:
            found = [(m, new) for rule, new in classes.add_negation if (m := rule.search(text))]
        if not found:
            return []
        match, replacement = self._rng.choice(found)
        new = match.expand(replacement)
        start = match.end() if match[0] and new.startswith(match[0]) else match.start()
        new = new[start - match.start() :]
        end = match.end()
        # A change within a word makes the word wrong, and leaves no gap.
        for first, last in zip(self._own.starts, self._own.ends, strict=True):
            if first <= start <= end <= last and " " not in new and text[first].isascii():
                start, end, new = first, last, text[first:start] + new + text[end:last]
        rules = self._other.lexicon.classes.drop_negation
        lost = next(filter(None, (rule.search(self._other.text) for rule, _ in rules)), None)
        return [Edit(start, end, new, lost.span() if lost else None)]

    def opposite(self) -> list[Edit]:
        return self._from_class("opposite")

    def modality(self) -> list[Edit]:
        return self._from_class("modality")

    def number_word(self) -> list[Edit]:
        return self._from_class("number_word")

    def unit(self) -> list[Edit]:
        return self._from_class("unit")

    def word(self) -> list[Edit]:
        """Replace a word by one that occurs in the same contexts."""
        # All words that begin sentences have one neighbour in common, so they seem alike.
        first = 1 if len(self._own.words) > 2 else 0
        return self._from_table(self._lexicon.substitutes, first)

    def form(self) -> list[Edit]:
        """Replace a word by another of its inflections."""
        return self._from_table(self._lexicon.forms)

    def number(self) -> list[Edit]:
        """Change, swap, add or drop a digit."""
        if not (matches := list(_DIGITS.finditer(self._own.text))):
            return []
        match, rng = self._rng.choice(matches), self._rng
        digits, at = match[0], rng.randrange(len(match[0]))
        changed = digits[:at] + rng.choice("123456789".replace(digits[at], "")) + digits[at + 1 :]
        swapped = digits[:at] + digits[at : at + 2][::-1] + digits[at + 2 :]
        options = changed, changed, swapped, f"{digits}0", digits[:-1]
        new = rng.choice([new for new in options if new != digits and new[:1] > "0"] or [changed])
        same = (m.span() for m in _DIGITS.finditer(self._other.text) if m[0] == digits)
        return [Edit(*match.span(), new, next(same, None))]

    def _names(self) -> list[int]:
        """The places of the capitalised words that both sides have."""
        shared = self._own.places_of(set(self._other.words) - self._lexicon.common)
        return [n for n in shared if self._own.words[n].istitle() and len(self._own.words[n]) > 2]

    def name(self) -> list[Edit]:
        if not (self._lexicon.names and (places := self._names())):
            return []
        return self._replace(self._rng.choice(places), self._rng.choice(self._lexicon.names))

    def roles(self) -> list[Edit]:
        """Swap two names, or two words that follow the same function word, such as an article."""
        own, conjunctions = self._own, self._lexicon.classes.conjunctions
        if not conjunctions or len(own.words) < 3:
            return []
        alike = defaultdict(list, {"": self._names()})
        for n in own.content:
            ends_phrase = n + 1 == len(own.words) or own.words[n + 1] in self._lexicon.common
            if n and own.words[n - 1] in self._lexicon.common:
                places = alike[own.words[n - 1].lower()]
                if ends_phrase or n < 3:
                    places.append(n)
        # Two members of a list can change places and mean the same.
        couples = [
            (first, second)
            for places in alike.values()
            for first, second in pairwise(places)
            if second - first > 1
            and own.after[first] == " "
            and conjunctions.isdisjoint(own.words[first:second])
        ]
        if not couples:
            return []
        first, second = self._rng.choice(couples)
        edits = self._replace(first, own.words[second]) + self._replace(second, own.words[first])
        return edits if len(edits) == 2 else []

    def _differs_in_meaning(self, own: Difference, other: Difference) -> bool:
        """Whether a neighbour differs by more than a particle, or than a word's translation."""
        for (old, new, *_), text in ((own, self._own), (other, self._other)):
            is_particle = not (old and new) and text.lexicon.common.issuperset(old + new)
            rules, changed = text.lexicon.classes.drop_negation, " ".join(["a", *old, *new, "a"])
            if is_particle and not any(rule.search(changed) for rule, _ in rules):
                return False
        content = set(own.new) - self._lexicon.common
        usual = set(map(self._lexicon.translations.get, content))
        back = map(self._other.lexicon.translations.get, other.old)
        return usual.isdisjoint(self._other.words) and content.isdisjoint(back)

    def near_miss(self) -> list[Edit]:
        """Take this side from a real pair that differs from this one in a few words."""
        for texts in self._neighbours:
            if not any(map(_share_an_end, texts, (self._own.text, self._other.text))):
                continue
            new, new_other = map(Side, texts, (self._lexicon, self._other.lexicon))
            own, other = difference(self._own, new), difference(self._other, new_other)
            fewer, more = sorted(max(len(side.old), len(side.new)) for side in (own, other))
            shares_words = all(side.head or side.tail for side in (own, other))
            is_near = shares_words and fewer == 1 and more <= _LONGEST_DIFFERENCE
            if is_near and self._differs_in_meaning(own, other):
                start, end = new.between(own.head, own.tail)
                lost = self._other.offsets(other.head, other.head + len(other.old))
                return [Edit(*self._own.between(own.head, own.tail), new.text[start:end], lost)]
        return []

    def reference(self) -> list[Edit]:
        """Take this side from another pair with the same other side, which is no error."""
        same = (own for own, other in self._neighbours if other == self._other.text)
        return next((self._whole(own) for own in same), [])

    def omission(self) -> list[Edit]:
        """Leave out a sentence, a phrase or a content word."""
        own, rng = self._own, self._rng
        if len(sentences := own.sentences()) > 1 and rng.random() < 0.7:
            number, others = rng.randrange(len(sentences)), self._other.sentences()
            lost = others[number] if len(others) == len(sentences) else None
            return [Edit(*sentences[number], "", lost)]
        words = self._phrase(own) if rng.random() < 0.7 else None
        if not words and len(own.words) > 1 and (content := [n for n in own.content if n]):
            place = rng.choice(content)
            words = place, place + 1
        if not words:
            return []
        first, last = words
        return [Edit(own.ends[first - 1], own.ends[last - 1], "", self._counterpart(first, last))]

    def addition(self) -> list[Edit]:
        """Add a phrase of another pair after the last word."""
        lender = Side(self._rng.choice(self._pairs)[self._side], self._lexicon)
        if not (lender.words and (words := self._phrase(lender))):
            return []
        first, last = words
        end = self._own.ends[-1]
        return [Edit(end, end, lender.text[lender.ends[first - 1] : lender.ends[last - 1]])]

    def untranslated(self) -> list[Edit]:
        """Replace a content word by the source's word for it."""
        if not (content := self._own.content):
            return []
        number = self._rng.choice(content)
        aligned = self._aligned(number, number + 1)
        return self._replace(number, self._other.words[aligned[0]]) if aligned else []

    def repeated(self) -> list[Edit]:
        """Repeat a few words, as a decoder does in a loop."""
        own, rng = self._own, self._rng
        if len(own.words) < 2:
            return []
        last = rng.randrange(1, len(own.words))
        looped = own.text[own.ends[max(0, last - rng.randint(1, 4))] : own.ends[last]]
        return [Edit(own.ends[last], own.ends[last], looped * rng.randint(1, 5))]

    def order(self) -> list[Edit]:
        """Swap two adjacent words."""
        own = self._own
        if len(own.words) < 3 or own.after[n := self._rng.randrange(1, len(own.words) - 1)] != " ":
            return []
        return [Edit(*own.offsets(n, n + 2), f"{own.words[n + 1]} {own.words[n]}")]

    def cut(self) -> list[Edit]:
        """Cut off the end of the text."""
        own = self._own
        if len(own.words) < 4:
            return []
        kept = round(len(own.words) * self._rng.uniform(0.2, 0.6))
        return [Edit(own.ends[kept - 1], len(own.text), "")]

    def unrelated(self) -> list[Edit]:
        """Take this side from a random pair."""
        pair = self._rng.choice(self._pairs)
        return [] if pair[1 - self._side] == self._other.text else self._whole(pair[self._side])

    def copied(self) -> list[Edit]:
        return self._whole(self._other.text)

    def empty(self) -> list[Edit]:
        return self._whole("")

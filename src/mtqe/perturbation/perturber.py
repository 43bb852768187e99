"""Putting errors into good translations, with their spans and their severities.

An error is an edit of one side. An edit of the source leaves the translation as fluent as it was,
so a model can find that error only by comparing the two. Each kind of error is a method of
`_Editor`, which gives no edits where the text has no place for it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, compress, count, pairwise
from math import log, prod
from random import Random
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, NonNegativeFloat

from mtqe.config import Settings, suggestion
from mtqe.perturbation import lexicon
from mtqe.perturbation.lexicon import WORD, Lexicon, Lexicons, is_content
from mtqe.texts.normalization import has_unspaced_script
from mtqe.texts.spans import Severity, Span, Spans

Pair = Sequence[str]  # A source and its translation.
SOURCE, TARGET = 0, 1


class Kind(NamedTuple):
    badness: float  # From 0 for no error to 1 for the worst. A judgement, not fitted to data.
    weight: float  # How often it is tried. Kinds that few sentences allow are tried more often.
    on_source: bool = True  # Whether it can be made in the source too.
    local: bool = True  # Whether a sentence can have other errors beside it.

    @property
    def severity(self) -> Severity:
        return "major" if self.badness >= _MAJOR else "minor"


KINDS = {
    "negation": Kind(0.8, 12),
    "opposite": Kind(0.7, 10),
    "modality": Kind(0.5, 5),
    "number": Kind(0.6, 12),
    "number_word": Kind(0.6, 14),
    "unit": Kind(0.6, 14),
    "name": Kind(0.6, 2.5),
    "roles": Kind(0.7, 14),
    "word": Kind(0.6, 5),
    "near_miss": Kind(0.6, 14, local=False),
    "omission": Kind(0.5, 3.5),
    "addition": Kind(0.5, 1),
    "untranslated": Kind(0.5, 1.5, on_source=False),
    "repeated": Kind(0.7, 0.3, on_source=False),
    "form": Kind(0.2, 1.2, on_source=False),
    "order": Kind(0.2, 0.6, on_source=False),
    "cut": Kind(0.8, 0.3, on_source=False, local=False),
    "unrelated": Kind(1, 0.7, local=False),
    "copied": Kind(1, 0.2, on_source=False, local=False),
    "empty": Kind(1, 0.05, on_source=False, local=False),
    "reference": Kind(0, 6, local=False),
}
ERRORS = [name for name, kind in KINDS.items() if kind.badness]


def _known(kinds: Collection[str], name: str) -> str:
    if name not in kinds:
        raise ValueError(f"'{name}' is not a kind of error. {suggestion(name, kinds)}")
    return name


KindName = Annotated[str, AfterValidator(partial(_known, KINDS))]
ErrorName = Annotated[str, AfterValidator(partial(_known, ERRORS))]

_MAJOR = 0.5  # The least badness of a major error.
# What is missing from the source is added in the translation, and the reverse.
_SEEN_FROM_TARGET = {"omission": "addition", "addition": "omission"}

_WORDS_PER_ERROR = 8  # A sentence has at most one error for every so many words.
_LONGEST_PHRASE = 8  # Words.
_LONGEST_PARAGRAPH = 600  # Characters of a side, beyond which no sentence is joined to it.
_NEAR_MISS_WORDS = 12  # A longer source hardly ever has a near miss.
_LONGEST_DIFFERENCE = 4  # Words.
_DIGITS = re.compile("[0-9]+")
_PUNCTUATION = re.compile(r"[,.;:!?،।，。；：！？、()\"“”„«»]")
_SENTENCE_END = re.compile(r"""(?<=\w\w\w)[.!?।]["”»]? +(?=\S)|[。！？] *(?=\w)""")
_FULL_STOPS = tuple(".!?।。！？")


class _Edit(NamedTuple):
    start: int
    end: int
    text: str
    counterpart: Spans = ()  # The words on the other side that lose their match, if known.


class Perturbed(NamedTuple):
    """A good pair, and the same pair with errors."""

    good: Pair
    bad: Pair
    kinds: list[str]
    # The wrong places of the source and of the translation. None where they are not known.
    spans: Sequence[Spans | None]

    @property
    def badness(self) -> float:
        return 1 - prod(1 - KINDS[kind].badness for kind in self.kinds)

    @property
    def severity(self) -> Severity:
        return "major" if any(KINDS[kind].severity == "major" for kind in self.kinds) else "minor"


class _Text:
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


def _share_an_end(first: str, second: str) -> bool:
    return first[:2] == second[:2] or first[-3:] == second[-3:]


class _Difference(NamedTuple):
    """The words in which two texts differ, and how many they share before and after those."""

    old: list[str]
    new: list[str]
    head: int
    tail: int


def _difference(first: _Text, second: _Text) -> _Difference:
    old, new = first.words, second.words
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    return _Difference(old[head : len(old) - tail], new[head : len(new) - tail], head, tail)


class _Editor:
    """Proposes edits of one side of `pairs[row]`. The other pairs lend it their words."""

    def __init__(
        self, sides: Sequence[_Text], side: int, pairs: Sequence[Pair], row: int, rng: Random
    ) -> None:
        self._own, self._other, self._side = sides[side], sides[1 - side], side
        self._pairs, self._row, self._rng = pairs, row, rng
        self._lexicon = self._own.lexicon

    def _aligned(self, first: int, last: int) -> list[int]:
        """The other side's words that translate these, as far as the lexicon knows."""
        words = set(self._own.words[first:last]) - self._lexicon.common
        wanted = words | {self._lexicon.translations.get(word) for word in words}
        back = self._other.lexicon.translations
        return [n for n, w in enumerate(self._other.words) if w in wanted or back.get(w) in words]

    def _counterpart(self, first: int, last: int) -> Spans:
        """The other side's span for these words, unless some are unknown or lie far apart."""
        aligned, common = self._aligned(first, last), self._lexicon.common
        needed = max(1, sum(is_content(word, common) for word in self._own.words[first:last]))
        if len(aligned) < needed or aligned[-1] - aligned[0] >= 2 * (last - first):
            return ()
        return (self._other.span(aligned[0], aligned[-1] + 1),)

    def _replace(self, number: int, word: str) -> list[_Edit]:
        own = self._own
        follows_article = number and own.words[number - 1] in ("a", "an")
        if follows_article and (word[0] in "aeiou") != (own.words[number][0] in "aeiou"):
            return []
        return [_Edit(*own.span(number, number + 1), word, self._counterpart(number, number + 1))]

    def _from_table(self, table: Mapping[str, Sequence[str]], first: int = 0) -> list[_Edit]:
        if not (places := [number for number in self._own.among(table) if number >= first]):
            return []
        number = self._rng.choice(places)
        return self._replace(number, self._rng.choice(table[self._own.words[number]]))

    def _from_class(self, kind: str) -> list[_Edit]:
        return self._from_table(self._lexicon.classes.replacements.get(kind, {}))

    def _whole(self, text: str) -> list[_Edit]:
        return [_Edit(0, len(self._own.text), text, (Span(0, len(self._other.text)),))]

    def _phrase(self, text: _Text) -> tuple[int, int] | None:
        """Some words up to a punctuation mark. A sentence mostly stays fluent without them."""
        ends = [*compress(count(1), map(_PUNCTUATION.search, text.after[:-1])), len(text.words)]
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
        """This side and the other of the pairs beside this one, where `side_by_side` puts any."""
        is_short = min(len(self._own.words), len(self._other.words)) <= _NEAR_MISS_WORDS
        rows = (self._row + 1, self._row - 1) if is_short else ()
        pairs = (self._pairs[row] for row in rows if 0 <= row < len(self._pairs))
        return [(pair[self._side], pair[1 - self._side]) for pair in pairs]

    def negation(self) -> list[_Edit]:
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
        return [_Edit(start, end, new, (Span(*lost.span()),) if lost else ())]

    def opposite(self) -> list[_Edit]:
        return self._from_class("opposite")

    def modality(self) -> list[_Edit]:
        return self._from_class("modality")

    def number_word(self) -> list[_Edit]:
        return self._from_class("number_word")

    def unit(self) -> list[_Edit]:
        return self._from_class("unit")

    def word(self) -> list[_Edit]:
        # All words that begin sentences have one neighbour in common, so they seem alike.
        return self._from_table(self._lexicon.substitutes, first=len(self._own.words) > 2)

    def form(self) -> list[_Edit]:
        return self._from_table(self._lexicon.forms)

    def number(self) -> list[_Edit]:
        if not (matches := list(_DIGITS.finditer(self._own.text))):
            return []
        match, rng = self._rng.choice(matches), self._rng
        digits, at = match[0], rng.randrange(len(match[0]))
        changed = digits[:at] + rng.choice("123456789".replace(digits[at], "")) + digits[at + 1 :]
        swapped = digits[:at] + digits[at : at + 2][::-1] + digits[at + 2 :]
        options = changed, changed, swapped, f"{digits}0", digits[:-1]
        new = rng.choice([new for new in options if new != digits and new[:1] > "0"] or [changed])
        same = (m.span() for m in _DIGITS.finditer(self._other.text) if m[0] == digits)
        counterpart = tuple(Span(*span) for span in same)[:1]
        return [_Edit(*match.span(), new, counterpart)]

    def _names(self) -> list[int]:
        shared = self._own.among(set(self._other.words) - self._lexicon.common)
        return [n for n in shared if self._own.words[n].istitle() and len(self._own.words[n]) > 2]

    def name(self) -> list[_Edit]:
        if not (self._lexicon.names and (places := self._names())):
            return []
        return self._replace(self._rng.choice(places), self._rng.choice(self._lexicon.names))

    def roles(self) -> list[_Edit]:
        """Swap two names, or two words that follow the same function word, such as an article."""
        own, conjunctions = self._own, self._lexicon.classes.conjunctions
        if not conjunctions or len(own.words) < 3:
            return []
        alike = defaultdict(list, {"": self._names()})
        for n in own.content:
            ends_phrase = n + 1 == len(own.words) or own.words[n + 1] in self._lexicon.common
            if n and own.words[n - 1] in self._lexicon.common:
                alike[own.words[n - 1].lower()] += [n] * (ends_phrase or n < 3)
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

    def _differs_in_meaning(self, own: _Difference, other: _Difference) -> bool:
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

    def near_miss(self) -> list[_Edit]:
        """Take this side from a real pair that differs from this one in a few words."""
        for texts in self._neighbours:
            if not any(map(_share_an_end, texts, (self._own.text, self._other.text))):
                continue
            new, new_other = map(_Text, texts, (self._lexicon, self._other.lexicon))
            own, other = _difference(self._own, new), _difference(self._other, new_other)
            fewer, more = sorted(max(len(side.old), len(side.new)) for side in (own, other))
            shares_words = all(side.head or side.tail for side in (own, other))
            is_near = shares_words and fewer == 1 and more <= _LONGEST_DIFFERENCE
            if is_near and self._differs_in_meaning(own, other):
                start, end = new.between(own.head, own.tail)
                lost = self._other.span(other.head, other.head + len(other.old))
                return [_Edit(*self._own.between(own.head, own.tail), new.text[start:end], (lost,))]
        return []

    def reference(self) -> list[_Edit]:
        """Take this side from another pair with the same other side, which is no error."""
        same = (own for own, other in self._neighbours if other == self._other.text)
        return next((self._whole(own) for own in same), [])

    def omission(self) -> list[_Edit]:
        own, rng = self._own, self._rng
        if len(sentences := own.sentences()) > 1 and rng.random() < 0.7:
            number, others = rng.randrange(len(sentences)), self._other.sentences()
            lost = (others[number],) if len(others) == len(sentences) else ()
            return [_Edit(*sentences[number], "", lost)]
        words = self._phrase(own) if rng.random() < 0.7 else None
        if not words and len(own.words) > 1 and (content := [n for n in own.content if n]):
            words = (first := rng.choice(content)), first + 1
        if not words:
            return []
        first, last = words
        return [_Edit(own.ends[first - 1], own.ends[last - 1], "", self._counterpart(first, last))]

    def addition(self) -> list[_Edit]:
        lender = _Text(self._rng.choice(self._pairs)[self._side], self._lexicon)
        if not (lender.words and (words := self._phrase(lender))):
            return []
        first, last = words
        end = self._own.ends[-1]
        return [_Edit(end, end, lender.text[lender.ends[first - 1] : lender.ends[last - 1]])]

    def untranslated(self) -> list[_Edit]:
        if not (content := self._own.content):
            return []
        number = self._rng.choice(content)
        aligned = self._aligned(number, number + 1)
        return self._replace(number, self._other.words[aligned[0]]) if aligned else []

    def repeated(self) -> list[_Edit]:
        own, rng = self._own, self._rng
        if len(own.words) < 2:
            return []
        last = rng.randrange(1, len(own.words))
        looped = own.text[own.ends[max(0, last - rng.randint(1, 4))] : own.ends[last]]
        return [_Edit(own.ends[last], own.ends[last], looped * rng.randint(1, 5))]

    def order(self) -> list[_Edit]:
        own = self._own
        if len(own.words) < 3 or own.after[n := self._rng.randrange(1, len(own.words) - 1)] != " ":
            return []
        return [_Edit(*own.span(n, n + 2), f"{own.words[n + 1]} {own.words[n]}")]

    def cut(self) -> list[_Edit]:
        own = self._own
        if len(own.words) < 4:
            return []
        kept = round(len(own.words) * self._rng.uniform(0.2, 0.6))
        return [_Edit(own.ends[kept - 1], len(own.text), "")]

    def unrelated(self) -> list[_Edit]:
        pair = self._rng.choice(self._pairs)
        return [] if pair[1 - self._side] == self._other.text else self._whole(pair[self._side])

    def copied(self) -> list[_Edit]:
        return self._whole(self._other.text)

    def empty(self) -> list[_Edit]:
        return self._whole("")


def _applied(text: str, edits: Sequence[_Edit]) -> tuple[str, list[Span]]:
    """The edited text, and the span of each edit in it. `edits` are in the order of the text."""
    result, done, spans = "", 0, []
    for start, end, new, _ in edits:
        result += text[done:start]
        first = len(result) + len(new) - len(new.lstrip())
        spans.append(Span(first, first + len(new.strip())))
        result, done = result + new, end
    result = (result + text[done:]).rstrip()
    return result, [Span(min(start, len(result)), min(end, len(result))) for start, end in spans]


class Perturber:
    """Makes errors in the pairs of one language pair.

    `weights` says how often each kind is tried. The other arguments are the shares of pairs that
    get their errors in the source, and that get several.
    """

    def __init__(
        self,
        lexicons: Lexicons,
        weights: Mapping[str, float],
        in_source: float = 0,
        several: float = 0,
    ) -> None:
        self._lexicons = lexicons
        self._in_source, self._several = in_source, several
        tried = [(name, weight) for name, weight in weights.items() if weight]
        self._weights = [(name, weight) for name, weight in tried if KINDS[name].on_source], tried

    def _paragraph(self, pairs: Sequence[Pair], pair: Pair, rng: Random) -> Pair:
        for added in rng.choices(pairs, k=rng.randint(1, 3)):
            are_sentences = all(text.endswith(_FULL_STOPS) for text in (*pair, *added))
            if are_sentences and max(map(len, (*pair, *added))) < _LONGEST_PARAGRAPH / 2:
                pair = [
                    first + " " * (not has_unspaced_script(first[-2:])) + second
                    for first, second in zip(pair, added, strict=True)
                ]
        return pair

    def _edits(
        self, editor: _Editor, sides: Sequence[_Text], side: int, wanted: int, rng: Random
    ) -> list[tuple[_Edit, str]]:
        """The edits of up to `wanted` errors that do not touch, each with its kind."""
        chosen: list[tuple[_Edit, str]] = []
        # Sorting by exponential draws is sampling by weight without replacement.
        draw, text, has_words = rng.random, sides[side].text, all(one.words for one in sides)
        for _, name in sorted([(-log(1 - draw()) / w, name) for name, w in self._weights[side]]):
            kind = KINDS[name]
            if (chosen and not kind.local) or not (has_words or name == "empty"):
                continue
            edits: list[_Edit] = getattr(editor, name)()
            if edits and all(
                new.text.lower() != text[new.start : new.end].lower()
                and all(new.end < old.start or old.end < new.start for old, _ in chosen)
                for new in edits
            ):
                chosen += [(edit, name) for edit in edits]
                wanted -= 1
                if not (wanted and kind.local):
                    break
        return sorted(chosen)

    def __call__(
        self, pairs: Sequence[Pair], row: int, rng: Random, paragraph: bool = False
    ) -> Perturbed:
        """Perturb `pairs[row]`, after joining other pairs to it if it is to be a `paragraph`.

        If no kind of error fits it, it stays as it is, and has no `kinds`.
        """
        good = self._paragraph(pairs, pairs[row], rng) if paragraph else pairs[row]
        sides = list(map(_Text, good, self._lexicons))
        first, wanted = SOURCE if rng.random() < self._in_source else TARGET, 1
        if rng.random() < self._several:
            wanted = max(1, min(rng.randint(2, 4), len(sides[first].words) // _WORDS_PER_ERROR))
        for side in (first, TARGET):
            editor = _Editor(sides, side, pairs, row, rng)
            if edits := self._edits(editor, sides, side, wanted, rng):
                break
        else:
            return Perturbed(good, good, [], ((), ()))
        text, own = _applied(good[side], [edit for edit, _ in edits])
        bad, names = [*good], list(dict.fromkeys(name for _, name in edits))
        bad[side] = text
        if not KINDS[names[0]].badness:
            return Perturbed(good, bad, names, ((), ()))
        spans: list[Spans | None] = [None, None]
        severities = [KINDS[name].severity for _, name in edits]
        spans[side] = tuple(map(Span.with_severity, own, severities))
        if all(edit.counterpart for edit, _ in edits):
            lost = zip((edit.counterpart for edit, _ in edits), severities, strict=True)
            spans[1 - side] = tuple(
                sorted(s.with_severity(of) for other, of in lost for s in other)
            )
        if side == SOURCE:
            names = [_SEEN_FROM_TARGET.get(name, name) for name in names]
        return Perturbed(good, bad, names, spans)


def side_by_side(pairs: Sequence[Pair]) -> list[list[int]]:
    """Group the rows, so that a pair is beside a near miss or a second reference, if it has one.

    Two sources are near if they are equal once a word is left out of either or both. That word must
    matter: "I am" and "I'm" have a translation in common, so they are no near misses.
    """
    translations = defaultdict(set)
    for pair in pairs:
        translations[pair[SOURCE]].add(pair[TARGET])
    waiting: dict[int, int] = {}
    groups: dict[int, list[int]] = {}
    for row, pair in enumerate(pairs):
        words = tuple(WORD.findall(pair[SOURCE]))
        shorter = range(len(words)) if 1 < len(words) <= _NEAR_MISS_WORDS else ()
        keys = [*(hash(words[:n] + words[n + 1 :]) for n in shorter), hash(words)]
        for partner in (waiting[key] for key in keys if key in waiting):
            source = pairs[partner][SOURCE]
            differs = translations[source].isdisjoint(translations[pair[SOURCE]])
            if len(groups[partner]) == 1 and (differs or source == pair[SOURCE]):
                groups[partner].append(row)
                break
        else:
            groups[row] = [row]
            waiting |= dict.fromkeys(keys, row)
    return list(groups.values())


Share = Annotated[float, Field(ge=0, le=1)]


class ErrorShares(Settings):
    """How often each kind of error is made, and the shares of the pairs treated in each way."""

    weights: dict[KindName, NonNegativeFloat] = Field(default_factory=dict)
    in_source: Share = 0
    several: Share = 0
    paragraphs: Share = 0  # Other pairs are joined to it first.
    backwards: Share = 0  # The source and the translation change places.

    def weights_of(self, kinds: Iterable[str]) -> dict[str, float]:
        return {name: self.weights.get(name, KINDS[name].weight) for name in kinds}

    def require_an_error(self, kinds: Iterable[str]) -> Self:
        if not any(self.weights_of(kinds).values()):
            raise ValueError("`weights` leaves no kind of error to make.")
        return self


_ONE_IN_THE_TRANSLATION = ErrorShares()


def damage(
    pairs: Sequence[Pair],
    rng: Random,
    kinds: Collection[str],
    lang_pair: str | None,
    shares: ErrorShares = _ONE_IN_THE_TRANSLATION,
    rows: Collection[int] | None = None,
) -> list[Perturbed]:
    """Put errors into these `rows` of the pairs, or into all, with words learnt from the pairs.

    By default each translation gets one. A pair that none of the `kinds` fits is left out.
    """
    lexicons = lexicon.learn(pairs, lexicon.languages_of(pairs, lang_pair))
    weights = shares.weights_of(kinds)
    order = [row for group in side_by_side(pairs) for row in group]
    ordered = [pairs[row] for row in order]
    directions = [
        (Perturber(both, weights, shares.in_source, shares.several), texts)
        for both, texts in ((lexicons, ordered), (lexicons[::-1], [p[::-1] for p in ordered]))
    ]

    def happens(share: float) -> bool:
        return bool(share) and rng.random() < share

    results = {}
    for position, row in enumerate(order):
        if rows is None or row in rows:
            perturb, texts = directions[happens(shares.backwards)]
            results[row] = perturb(texts, position, rng, happens(shares.paragraphs))
    return [made for _, made in sorted(results.items()) if made.kinds]

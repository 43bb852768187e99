"""Putting errors into good translations, with their spans and their severities.

An error is an edit of one side. An edit of the source leaves the translation as fluent as it was,
so a model can find that error only by comparing the two.
"""

from collections.abc import Collection, Mapping, Sequence
from math import log, prod
from random import Random
from typing import NamedTuple

from mtqe.perturbation import lexicon
from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.kinds import KINDS, ErrorShares
from mtqe.perturbation.lexicon import Lexicons
from mtqe.perturbation.neighbours import side_by_side
from mtqe.perturbation.sides import SOURCE, TARGET, Pair, Side
from mtqe.texts.normalization import has_unspaced_script
from mtqe.texts.spans import Severity, Span, Spans

# What is missing from the source is added in the translation, and the reverse.
_SEEN_FROM_TARGET = {"omission": "addition", "addition": "omission"}

_WORDS_PER_ERROR = 8  # A sentence has at most one error for every so many words.
_LONGEST_PARAGRAPH = 600  # Characters of a side, beyond which no sentence is joined to it.
_FULL_STOPS = tuple(".!?।。！？")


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


def _applied(text: str, edits: Sequence[Edit]) -> tuple[str, list[Span]]:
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
        self, editor: Editor, sides: Sequence[Side], side: int, wanted: int, rng: Random
    ) -> list[tuple[Edit, str]]:
        """The edits of up to `wanted` errors that do not touch, each with its kind."""
        chosen: list[tuple[Edit, str]] = []
        # Sorting by exponential draws is sampling by weight without replacement.
        draw, text, has_words = rng.random, sides[side].text, all(one.words for one in sides)
        for _, name in sorted([(-log(1 - draw()) / w, name) for name, w in self._weights[side]]):
            kind = KINDS[name]
            if (chosen and not kind.local) or not (has_words or name == "empty"):
                continue
            edits: list[Edit] = getattr(editor, name)()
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
        sides = list(map(Side, good, self._lexicons))
        first, wanted = SOURCE if rng.random() < self._in_source else TARGET, 1
        if rng.random() < self._several:
            wanted = max(1, min(rng.randint(2, 4), len(sides[first].words) // _WORDS_PER_ERROR))
        for side in (first, TARGET):
            editor = Editor(sides, side, pairs, row, rng)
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


_ONE_IN_THE_TRANSLATION = ErrorShares()


def perturb_pairs(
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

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
from mtqe.perturbation.sides import SOURCE, TARGET, Side
from mtqe.texts.normalization import has_unspaced_script
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Severity, Span, Spans

# What is missing from the source is added in the translation, and the reverse.
_SEEN_FROM_TARGET = {"omission": "addition", "addition": "omission"}

_WORDS_PER_ERROR = 8  # A sentence has at most one error for every so many words.
_LONGEST_PARAGRAPH = 600  # Characters of a side, beyond which no sentence is joined to it.
_FULL_STOPS = tuple(".!?।。！？")


class Perturbed(NamedTuple):
    """A contrastive pair: a good pair, and its perturbed copy."""

    good: Segment
    bad: Segment
    kinds: list[str]
    # The errors in the bad translation, and the words of its source that it does not match. Each
    # is None if it is not known.
    spans: Spans | None = ()
    unmatched: Spans | None = ()

    @property
    def badness(self) -> float:
        """From 0 to 1. Each error takes its share of the quality that the others leave."""
        return 1 - prod(1 - KINDS[kind].badness for kind in self.kinds)

    @property
    def severity(self) -> Severity:
        return "major" if any(KINDS[kind].severity == "major" for kind in self.kinds) else "minor"


def _applied(text: str, edits: Sequence[tuple[Edit, str]]) -> tuple[str, Spans]:
    """The edited text, and the span of each edit in it.

    `edits` are in the order of the text, each with the name of its kind.
    """
    result, done, places = "", 0, []
    for edit, name in edits:
        result += text[done : edit.start]
        start = len(result) + len(edit.text) - len(edit.text.lstrip())
        places.append((start, start + len(edit.text.strip()), KINDS[name].severity))
        result, done = result + edit.text, edit.end
    result = (result + text[done:]).rstrip()
    last = len(result)
    return result, tuple(
        Span(min(start, last), min(end, last), severity) for start, end, severity in places
    )


def _counterparts(edits: Sequence[tuple[Edit, str]]) -> Spans | None:
    """The spans that the edits make wrong on the other side, or None unless all are known."""
    spans = []
    for edit, name in edits:
        if edit.counterpart is None:
            return None
        spans.append(Span(*edit.counterpart, KINDS[name].severity))
    return tuple(sorted(spans))


def _joined(first: str, second: str) -> str:
    if has_unspaced_script(first[-2:]):
        return first + second
    return f"{first} {second}"


def _paragraph(pair: Segment, pairs: Sequence[Segment], rng: Random) -> Segment:
    """The pair, followed by up to three random `pairs`, if they are all short, whole sentences."""
    for added in rng.choices(pairs, k=rng.randint(1, 3)):
        texts = pair.texts + added.texts
        are_sentences = all(text.endswith(_FULL_STOPS) for text in texts)
        if are_sentences and max(map(len, texts)) < _LONGEST_PARAGRAPH / 2:
            source, translation = map(_joined, pair.texts, added.texts)
            pair = Segment(source, translation)
    return pair


def _can_add(edit: Edit, text: str, chosen: Sequence[tuple[Edit, str]]) -> bool:
    """Whether an edit changes more of `text` than its case, and touches no `chosen` edit."""
    if edit.text.lower() == text[edit.start : edit.end].lower():
        return False
    return all(edit.end < other.start or other.end < edit.start for other, _ in chosen)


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
        in_target = {name: weight for name, weight in weights.items() if weight}
        self._weights = {
            SOURCE: {name: weight for name, weight in in_target.items() if KINDS[name].on_source},
            TARGET: in_target,
        }

    def _edits(self, editor: Editor, wanted: int) -> list[tuple[Edit, str]]:
        """The edits of up to `wanted` errors in the order of the text, each with its kind."""
        has_words = editor.own.words and editor.other.words
        weights, rng = self._weights[editor.side], editor.rng
        # Sorting by exponential draws is sampling by weight without replacement.
        draws = [(-log(1 - rng.random()) / weight, name) for name, weight in weights.items()]
        chosen: list[tuple[Edit, str]] = []
        for _, name in sorted(draws):
            kind = KINDS[name]
            if (chosen and not kind.local) or not (has_words or name == "empty"):
                continue
            edits = kind.make(editor)
            if edits and all(_can_add(edit, editor.own.text, chosen) for edit in edits):
                chosen += [(edit, name) for edit in edits]
                wanted -= 1
                if not (wanted and kind.local):
                    break
        return sorted(chosen)

    def __call__(
        self, pairs: Sequence[Segment], row: int, rng: Random, paragraph: bool = False
    ) -> Perturbed:
        """Perturb `pairs[row]`, after joining other pairs to it if it is to be a `paragraph`.

        If no kind of error fits it, it stays as it is, and has no `kinds`.
        """
        good = _paragraph(pairs[row], pairs, rng) if paragraph else pairs[row]
        sides = list(map(Side, good.texts, self._lexicons))
        first = SOURCE if rng.random() < self._in_source else TARGET
        wanted = 1
        if rng.random() < self._several:
            wanted = max(1, min(rng.randint(2, 4), len(sides[first].words) // _WORDS_PER_ERROR))
        for side in (first, TARGET):
            editor = Editor(sides, side, pairs, row, rng)
            if edits := self._edits(editor, wanted):
                break
        else:
            return Perturbed(good, good, [])
        text, own = _applied(good.texts[side], edits)
        bad = Segment(good.source, text) if side == TARGET else Segment(text, good.translation)
        names = list(dict.fromkeys(name for _, name in edits))
        if not KINDS[names[0]].badness:
            return Perturbed(good, bad, names)
        if side == TARGET:
            return Perturbed(good, bad, names, own, _counterparts(edits))
        names = [_SEEN_FROM_TARGET.get(name, name) for name in names]
        return Perturbed(good, bad, names, _counterparts(edits), own)


_ONE_IN_THE_TRANSLATION = ErrorShares()


def perturb_pairs(
    pairs: Sequence[Segment],
    rng: Random,
    kinds: Collection[str],
    lang_pair: str | None,
    shares: ErrorShares = _ONE_IN_THE_TRANSLATION,
    rows: Collection[int] | None = None,
) -> list[Perturbed]:
    """Put errors into these `rows` of the pairs, or into all, with words learnt from the pairs.

    By default each translation gets one. A pair that none of the `kinds` fits is left out.
    """
    texts = [pair.texts for pair in pairs]
    lexicons = lexicon.learn(texts, lexicon.languages_of(texts, lang_pair))
    weights = shares.weights_of(kinds)
    order = [row for group in side_by_side(texts) for row in group]
    forwards = [pairs[row] for row in order]
    backwards = [Segment(pair.translation, pair.source) for pair in forwards]
    directions = [
        (Perturber(lexicons, weights, shares.in_source, shares.several), forwards),
        (Perturber(lexicons[::-1], weights, shares.in_source, shares.several), backwards),
    ]

    def happens(share: float) -> bool:
        # A share of 0 draws no number, so the errors of a seed do not depend on unused settings.
        return bool(share) and rng.random() < share

    results = {}
    for position, row in enumerate(order):
        if rows is None or row in rows:
            perturb, ordered = directions[happens(shares.backwards)]
            results[row] = perturb(ordered, position, rng, happens(shares.paragraphs))
    return [results[row] for row in sorted(results) if results[row].kinds]

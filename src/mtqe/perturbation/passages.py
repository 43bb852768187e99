"""Joining good pairs into good pairs of several sentences."""

import re
from collections.abc import Sequence
from random import Random

from mtqe.perturbation.editor import Editor
from mtqe.perturbation.lexicon import Lexicon
from mtqe.perturbation.sides import Side, capitalised, is_sentence, pair_of
from mtqe.texts.normalization import has_unspaced_script
from mtqe.texts.segment import Segment

_LONGEST_PARAGRAPH = 600  # Characters of a side, beyond which no sentence is joined to it.
_FULL_STOPS = tuple(".!?।。！？")
_MERGED = 0.6  # The share of joins at which one side makes one sentence of the two.
_CONNECTORS = {
    "en": (", and ", "; ", ", ", " – "),
    "zh": ("，", "；"),
    "ja": ("、",),
    "ar": ("، ", "؛ "),
    "fa": ("، ", "؛ "),
    "ur": ("، ",),
    "el": (", ", " – "),
}
_USUAL_CONNECTORS = (", ", "; ", " – ")
# Where a translator could have begun a new sentence.
_BREAK = re.compile(
    r"(?:(?<=\w); |, (?=but |and (?:I|he|she|we|they|it) |aber |mais |pero |но ))(?=\w)"
)


def _joined(first: str, second: str) -> str:
    if has_unspaced_script(first[-2:]):
        return first + second
    return f"{first} {second}"


def random_paragraph(pair: Segment, pairs: Sequence[Segment], rng: Random) -> Segment:
    """The pair, followed by up to three random `pairs`, if they are all short, whole sentences."""
    for added in rng.choices(pairs, k=rng.randint(1, 3)):
        texts = pair.texts + added.texts
        are_sentences = all(text.endswith(_FULL_STOPS) for text in texts)
        if are_sentences and max(map(len, texts)) < _LONGEST_PARAGRAPH / 2:
            source, translation = map(_joined, pair.texts, added.texts)
            pair = Segment(source, translation)
    return pair


def run_on(first: str, second: str, lexicon: Lexicon, rng: Random) -> str | None:
    """Two sentences as one, or None if the first ends in anything but a full stop."""
    if not first.endswith((".", "。", "।", "۔")) or first.endswith(".."):
        return None
    connector = rng.choice(_CONNECTORS.get(lexicon.language, _USUAL_CONNECTORS))
    return first[:-1] + connector + Side(second, lexicon).within_a_sentence()


def join(editor: Editor, first: Sequence[str], second: Sequence[str]) -> tuple[str, str]:
    """Join two pairs, each with the edited side's text first. One side may merge its sentences."""
    rng, lexicons = editor.rng, (editor.lexicon, editor.other.lexicon)
    texts = [a + lexicon.space + b for a, b, lexicon in zip(first, second, lexicons, strict=True)]
    if rng.random() < _MERGED:
        side = rng.randrange(2)
        texts[side] = run_on(first[side], second[side], lexicons[side], rng) or texts[side]
    return texts[0], texts[1]


def _split(text: str) -> str | None:
    """One sentence as two, or None if it has no place for that."""
    match = _BREAK.search(text)
    if not match or min(match.start(), len(text) - match.end()) < 12:
        return None
    return f"{text[: match.start()]}. {capitalised(text[match.end() :])}"


def passage(editor: Editor) -> Segment:
    """The editor's pair as two or three sentences, which its sides often divide differently."""
    texts = editor.own.text, editor.other.text
    if not editor.is_sentence:
        return pair_of(editor.side, *texts)
    if split := _split(texts[0]):
        return pair_of(editor.side, split, texts[1])
    if split := _split(texts[1]):
        return pair_of(editor.side, texts[0], split)
    for _ in range(editor.rng.choice((1, 1, 2))):
        lender = editor.lender()
        if not lender or lender[0].text[1:-1] in texts[0] or not is_sentence(texts[0]):
            break
        added = lender[0].text, lender[1].text
        if max(map(len, texts + added)) < _LONGEST_PARAGRAPH / 2:
            texts = join(editor, texts, added)
    return pair_of(editor.side, *texts)

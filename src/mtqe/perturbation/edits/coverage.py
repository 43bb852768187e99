"""Errors in which one side says more than the other: omissions and additions."""

import re
from random import Random

from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.sides import Side

_LONGEST_PHRASE = 8  # Words.
_PUNCTUATION = re.compile(r"[,.;:!?،।，。；：！？、()\"“”„«»]")


def _phrase(side: Side, rng: Random) -> tuple[int, int] | None:
    """A random range of places that ends at punctuation, or None if the text has none.

    A sentence mostly stays fluent without such a phrase.
    """
    ends = [n for n, after in enumerate(side.after[:-1], 1) if _PUNCTUATION.search(after)]
    ends.append(len(side.words))
    last, common = rng.choice(ends), side.lexicon.common
    content = [place for place in side.content if place < last]
    if not content:
        return None
    firsts = [
        place
        for place in range(max(2, last - _LONGEST_PHRASE), content[-1] + 1)
        if place in ends or (side.words[place] in common and side.words[place - 1] not in common)
    ]
    return (rng.choice(firsts), last) if firsts else None


def omission(editor: Editor) -> list[Edit]:
    """Leave out a sentence, a phrase or a content word."""
    own, rng = editor.own, editor.rng
    sentences = own.sentences()
    if len(sentences) > 1 and rng.random() < 0.7:
        number, others = rng.randrange(len(sentences)), editor.other.sentences()
        lost = others[number] if len(others) == len(sentences) else None
        return [Edit(*sentences[number], "", lost)]
    places = _phrase(own, rng) if rng.random() < 0.7 else None
    if not places:
        content = [place for place in own.content if place > 0]
        if not content:
            return []
        place = rng.choice(content)
        places = place, place + 1
    first, last = places
    return [Edit(own.ends[first - 1], own.ends[last - 1], "", editor.counterpart(first, last))]


def addition(editor: Editor) -> list[Edit]:
    """Add a phrase of another pair after the last word."""
    lender = Side(editor.random_pair()[0], editor.lexicon)
    places = _phrase(lender, editor.rng) if lender.words else None
    if not places:
        return []
    first, last = places
    end = editor.own.ends[-1]
    return [Edit(end, end, lender.text[lender.ends[first - 1] : lender.ends[last - 1]])]


def cut(editor: Editor) -> list[Edit]:
    """Cut off the end of the text."""
    own = editor.own
    if len(own.words) < 4:
        return []
    kept = round(len(own.words) * editor.rng.uniform(0.2, 0.6))
    return [Edit(own.ends[kept - 1], len(own.text), "")]


def empty(editor: Editor) -> list[Edit]:
    return editor.replace_all("")

"""Errors that take their text from another pair of the corpus, so that a person wrote all of it."""

from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.sides import Difference, Side, difference

_LONGEST_DIFFERENCE = 4  # Words.


def _share_an_end(first: str, second: str) -> bool:
    """Whether two texts begin or end alike. This quickly rules out most near misses."""
    return first[:2] == second[:2] or first[-3:] == second[-3:]


def _is_a_particle(change: Difference, side: Side) -> bool:
    """Whether two texts differ only in function words that one lacks, and that are no negation."""
    changed = change.old + change.new
    if (change.old and change.new) or not side.lexicon.common.issuperset(changed):
        return False
    in_a_sentence = " ".join(["a", *changed, "a"])
    return not any(rule.search(in_a_sentence) for rule, _ in side.lexicon.classes.drop_negation)


def _differs_in_meaning(editor: Editor, own: Difference, other: Difference) -> bool:
    """Whether a neighbour differs by more than a particle, or than a word's other translation."""
    if _is_a_particle(own, editor.own) or _is_a_particle(other, editor.other):
        return False
    content = set(own.new) - editor.lexicon.common
    usual = set(map(editor.lexicon.translations.get, content))
    back = map(editor.other.lexicon.translations.get, other.old)
    return usual.isdisjoint(editor.other.words) and content.isdisjoint(back)


def near_miss(editor: Editor) -> list[Edit]:
    """Take this side from a real pair that differs from this one in a few words."""
    if not editor.is_short:
        return []
    for texts in editor.neighbours:
        if not any(map(_share_an_end, texts, (editor.own.text, editor.other.text))):
            continue
        new, new_other = map(Side, texts, (editor.lexicon, editor.other.lexicon))
        own, other = difference(editor.own, new), difference(editor.other, new_other)
        fewer, more = sorted(max(len(side.old), len(side.new)) for side in (own, other))
        shares_words = all(side.head or side.tail for side in (own, other))
        is_near = shares_words and fewer == 1 and more <= _LONGEST_DIFFERENCE
        if is_near and _differs_in_meaning(editor, own, other):
            start, end = new.between(own.head, own.tail)
            lost = editor.other.offsets(other.head, other.head + len(other.old))
            return [Edit(*editor.own.between(own.head, own.tail), new.text[start:end], lost)]
    return []


def reference(editor: Editor) -> list[Edit]:
    """Take this side from another pair with the same other side, which is no error."""
    if not editor.is_short:
        return []
    for own, other in editor.neighbours:
        if other == editor.other.text:
            return editor.replace_all(own)
    return []


def unrelated(editor: Editor) -> list[Edit]:
    """Take this side from a random pair."""
    own, other = editor.random_pair()
    return [] if other == editor.other.text else editor.replace_all(own)

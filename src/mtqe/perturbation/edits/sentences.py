"""Errors in which a whole sentence or clause is dropped, added or made up.

Half of the good pairs have the borrowed sentence on both sides, so that neither side's length or
subject tells a bad row from a good one.
"""

from mtqe.perturbation import passages
from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.sides import Side, pair_of
from mtqe.texts.segment import Segment

_LONGEST_SIDE = 300  # Characters, beyond which no sentence is joined to a side.


def _second_sentence(editor: Editor) -> tuple[Side, Side] | None:
    """A lender's two sides, if it can stand beside this pair."""
    if not editor.is_sentence or max(len(editor.own.text), len(editor.other.text)) > _LONGEST_SIDE:
        return None
    return editor.lender()


def _good_with(editor: Editor, lender: tuple[Side, Side], is_first: bool) -> Segment | None:
    """Half of the time, the good pair that has the lender's sentence on both sides."""
    if editor.rng.random() < 0.5:
        return None
    pair, added = (editor.own.text, editor.other.text), (lender[0].text, lender[1].text)
    first, second = (added, pair) if is_first else (pair, added)
    return pair_of(editor.side, *passages.join(editor, first, second))


def _attached(side: Side, added: Side, is_first: bool, editor: Editor) -> Edit:
    """The edit that puts a sentence before or after a side, at times as a part of its sentence."""
    if is_first:
        return Edit(0, 0, added.text + side.lexicon.space)
    whole = passages.run_on(side.text, added.text, side.lexicon, editor.rng)
    if whole and editor.rng.random() < 0.3:
        return Edit(len(side.text) - 1, len(side.text), whole[len(side.text) - 1 :])
    return Edit(len(side.text), len(side.text), side.lexicon.space + added.text)


def added_sentence(editor: Editor) -> list[Edit]:
    """Add a sentence that the source lacks. It is often the next of the same document."""
    lender = _second_sentence(editor)
    if not lender:
        return []
    is_first = editor.rng.random() < 0.25
    gap = 0 if is_first else len(editor.other.text)
    edit = _attached(editor.own, lender[0], is_first, editor)
    return [edit._replace(counterpart=(gap, gap), good=_good_with(editor, lender, is_first))]


def dropped_sentence(editor: Editor) -> list[Edit]:
    """Give the source one more sentence, which the translation then lacks."""
    lender = _second_sentence(editor)
    if not lender:
        return []
    is_first = editor.rng.random() < 0.4
    added, text = _attached(editor.other, lender[1], is_first, editor), editor.other.text
    source = text[: added.start] + added.text + text[added.end :]
    start = 0 if is_first else len(source) - len(lender[1].text)
    gap = 0 if is_first else len(editor.own.text)
    good = _good_with(editor, lender, is_first)
    return [Edit(gap, gap, "", (start, start + len(lender[1].text)), other=source, good=good)]


def dropped_clause(editor: Editor) -> list[Edit]:
    """Leave out a clause whose translation is a clause of the other side."""
    own, clauses = editor.own, editor.own.clauses
    if len(clauses) < 2:
        return []
    first, last = editor.rng.choice(clauses)
    # What stays must be a sentence, and no mere fragment.
    if last - first > 0.6 * len(own.words) or (first == 0 and len(clauses) > 2):
        return []
    counterpart = editor.matching_clause(first, last)
    if counterpart is None:
        return []
    if first > 0:
        return [Edit(own.ends[first - 1], own.ends[last - 1], "", counterpart)]
    return [Edit(0, own.starts[last], "", counterpart)] if own.starts[0] == 0 else []


def added_clause(editor: Editor) -> list[Edit]:
    """Go on past the end of the sentence, with the last clause of another."""
    own, other, lender = editor.own, editor.other, _second_sentence(editor)
    if not lender or own.is_question or lender[0].is_question or len(lender[0].clauses) < 2:
        return []
    added = lender[0]
    first, last = added.clauses[-1]
    if last - first < 3 or len(own.after[-1]) > 1 or len(other.after[-1]) > 1:
        return []
    clause = added.text[added.ends[first - 1] : added.ends[last - 1]]
    return [Edit(own.ends[-1], own.ends[-1], clause, (other.ends[-1], other.ends[-1]))]


def derailed(editor: Editor) -> list[Edit]:
    """Begin rightly, and then go on as another sentence does after the same function word."""
    own, rng = editor.own, editor.rng
    lender = _second_sentence(editor) if len(own.words) > 4 else None
    if not lender or own.is_question != lender[0].is_question or len(own.sentences()) > 1:
        return []
    added, common = lender[0], editor.lexicon.common
    if min(len(own.content), len(added.content)) < 2:
        return []
    # Two content words or more are lost, and as many are made up.
    turns = {word: n for n, word in enumerate(added.words[: added.content[-2]]) if word in common}
    places = [place for place in own.places_of(turns) if 1 < place < own.content[-2]]
    if not places:
        return []
    place = rng.choice(places)
    tail = added.text[added.ends[turns[own.words[place]]] :]
    return [Edit(own.ends[place], len(own.text), tail, loses=True)]

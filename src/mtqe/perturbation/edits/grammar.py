"""Errors in which grammar changes the meaning, such as a lost negation."""

import re

from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.sides import Side
from mtqe.texts.spans import Offsets

# Most sentences can take a negation, so adding one to all would make it a sign of an error.
_ADDED_NEGATIONS = 0.3


def _negation_in(side: Side) -> Offsets | None:
    for pattern, _ in side.lexicon.classes.drop_negation:
        if match := pattern.search(side.text):
            return match.span()
    return None


def _substitution(side: Side, match: re.Match[str], replacement: str) -> Edit:
    """The smallest edit that puts `replacement` in place of `match`, and splits no word."""
    new = match.expand(replacement)
    start, end = match.span()
    if match[0] and new.startswith(match[0]):
        start, new = end, new.removeprefix(match[0])
    text = side.text
    for first, last in zip(side.starts, side.ends, strict=True):
        if first <= start <= end <= last and " " not in new and text[first].isascii():
            start, end, new = first, last, text[first:start] + new + text[end:last]
    return Edit(start, end, new)


def negation(editor: Editor) -> list[Edit]:
    """Remove a negation or, now and then, add one."""
    classes, text = editor.lexicon.classes, editor.own.text
    found = [(m, new) for pattern, new in classes.drop_negation if (m := pattern.search(text))][:1]
    if not found and editor.rng.random() < _ADDED_NEGATIONS:
        found = [(m, new) for pattern, new in classes.add_negation if (m := pattern.search(text))]
    if not found:
        return []
    edit = _substitution(editor.own, *editor.rng.choice(found))
    return [edit._replace(counterpart=_negation_in(editor.other))]

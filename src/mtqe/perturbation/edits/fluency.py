"""Errors that can be seen in the translation alone."""

from mtqe.perturbation.editor import Edit, Editor


def form(editor: Editor) -> list[Edit]:
    """Replace a word by another of its inflections."""
    return editor.replace_from(editor.lexicon.forms)


def order(editor: Editor) -> list[Edit]:
    """Swap two adjacent words."""
    own = editor.own
    if len(own.words) < 3:
        return []
    place = editor.rng.randrange(1, len(own.words) - 1)
    if own.after[place] != " ":
        return []
    return [Edit(*own.offsets(place, place + 2), f"{own.words[place + 1]} {own.words[place]}")]


def repeated(editor: Editor) -> list[Edit]:
    """Repeat a few words, as a decoder does in a loop."""
    own, rng = editor.own, editor.rng
    if len(own.words) < 2:
        return []
    last = rng.randrange(1, len(own.words))
    looped = own.text[own.ends[max(0, last - rng.randint(1, 4))] : own.ends[last]]
    return [Edit(own.ends[last], own.ends[last], looped * rng.randint(1, 5))]

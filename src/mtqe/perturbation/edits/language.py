"""Errors that leave some of the translation in another language."""

from mtqe.perturbation.editor import Edit, Editor


def untranslated(editor: Editor) -> list[Edit]:
    """Replace a content word by the source's word for it."""
    if not editor.own.content:
        return []
    place = editor.rng.choice(editor.own.content)
    aligned = editor.aligned(place, place + 1)
    return editor.replace(place, editor.other.words[aligned[0]]) if aligned else []


def copied(editor: Editor) -> list[Edit]:
    return editor.replace_all(editor.other.text)

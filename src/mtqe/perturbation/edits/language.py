"""Errors that leave some of the translation in another language."""

from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.lexicon import sure_translation
from mtqe.perturbation.sides import Side, pair_of

_MOST_WORDS = 4  # That are left in the source's language.


def untranslated(editor: Editor) -> list[Edit]:
    """Replace a content word by the source's word for it."""
    if not editor.own.content:
        return []
    place = editor.rng.choice(editor.own.content)
    aligned = editor.aligned(place, place + 1)
    return editor.replace(place, editor.other.words[aligned[0]]) if aligned else []


def copied(editor: Editor) -> list[Edit]:
    return editor.replace_all(editor.other.text)


def _word_pairs(editor: Editor) -> list[tuple[int, int]]:
    """The places of the content words that are each other's usual translation, on the two sides."""
    own, other, pairs = editor.own, editor.other, []
    if "th" in (own.lexicon.language, other.lexicon.language):  # Its words are not known.
        return []
    for place in own.content:
        usual = sure_translation(own.words[place], own.lexicon, other.lexicon)
        if usual in other.words:
            pairs.append((place, other.words.index(usual)))
    return pairs


def _is_foreign(new: str, old: str, side: Side) -> bool:
    """Whether a word in place of `old` is no name, and no word of this side's language."""
    if new[:4].lower() == old[:4].lower() or (new[0].isupper() and old[0].isupper()):
        return False
    return not (side.lexicon.knows(new) or side.lexicon.knows(new.capitalize()))


def source_words(editor: Editor) -> list[Edit]:
    """Leave several content words in the source's language."""
    own, other, rng = editor.own, editor.other, editor.rng
    pairs = [
        (a, b) for a, b in _word_pairs(editor) if _is_foreign(other.words[b], own.words[a], own)
    ]
    if len(pairs) < 2:
        return []
    chosen = sorted(rng.sample(pairs, rng.randint(2, min(len(pairs), _MOST_WORDS))))
    return [
        Edit(*own.offsets(a, a + 1), other.words[b], other.offsets(b, b + 1)) for a, b in chosen
    ]


def source_clause(editor: Editor) -> list[Edit]:
    """Leave a clause, or a second sentence, in the source's language."""
    own, other, rng = editor.own, editor.other, editor.rng
    if own.clauses:
        first, last = rng.choice(own.clauses)
        clause = editor.matching_clause(first, last)
        is_a_name = 2 * sum(word.istitle() for word in own.words[first:last]) > last - first
        if clause is None or is_a_name:
            return []
        return [Edit(*own.offsets(first, last), other.text[slice(*clause)], clause)]
    lender = editor.lender() if editor.is_sentence and rng.random() < 0.2 else None
    if not lender:
        return []
    source = other.text + other.lexicon.space + lender[1].text
    good = pair_of(editor.side, own.text + own.lexicon.space + lender[0].text, source)
    end, left = len(own.text), (len(source) - len(lender[1].text), len(source))
    return [Edit(end, end, own.lexicon.space + lender[1].text, left, other=source, good=good)]


def third_language(editor: Editor) -> list[Edit]:
    """Put up to three words into a language that is neither the source's nor the translation's.

    Never the whole text: a model is not told the target language, so it would see no error.
    """
    own, english, rng = editor.own, editor.english, editor.rng
    if not (english and editor.corpora) or len(own.words) < 4:
        return []
    corpus, edits = rng.choice(editor.corpora), []
    if corpus[1].language in (own.lexicon.language, editor.other.lexicon.language, "th"):
        return []
    for place, other_place in _word_pairs(editor):
        meaning = english.words[place if english is own else other_place]
        new = sure_translation(meaning, *corpus)
        if new and meaning.islower() and _is_foreign(new, own.words[place], own):
            counterpart = editor.other.offsets(other_place, other_place + 1)
            edits.append(Edit(*own.offsets(place, place + 1), new, counterpart))
    return edits[: min(rng.randint(1, 3), len(own.words) // 3)]

"""Labels from post-edits: HTER as the WMT QE tasks publish it, and the words that were changed."""

from functools import cache
from typing import Any

import regex
from rapidfuzz.distance import Levenshtein

from mtqe.formats.rows import Row, check_length, number
from mtqe.texts import spans

# Scripts without spaces that sacrebleu does not split.
_CHARACTER = regex.compile(r"(?=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\X")


@cache
def _ter(tokenize: bool) -> Any:
    # sacrebleu is slow to import, and every command that reads a file imports this module.
    from sacrebleu.metrics.ter import TER

    return TER(case_sensitive=False, normalized=tokenize, asian_support=tokenize)


def hter(translation: str, post_edit: str, *, tokenize: bool = False) -> float:
    """Edits per word of the post-edit, capped at 1.

    Words are split at spaces and, with `tokenize`, at punctuation and at the characters of
    scripts without spaces too.
    """
    if tokenize:
        translation, post_edit = (
            _CHARACTER.sub(r" \g<0> ", text) for text in (translation, post_edit)
        )
    return min(1.0, _ter(tokenize).sentence_score(translation, [post_edit]).score / 100)


def changed(translation: str, post_edit: str, *, tokenize: bool = False) -> spans.Spans:
    """The spans that the post-edit changed. As at WMT, alignment ignores case and moves count."""
    split = spans.words if tokenize else spans.whitespace_words
    units = split(translation)
    mt_words = [translation[start:end] for start, end in units]
    pe_words = [post_edit[start:end] for start, end in split(post_edit)]
    marks = [False] * (2 * len(units) + 1)
    folded = ([word.lower() for word in side] for side in (mt_words, pe_words))
    for edit in Levenshtein.opcodes(*folded):
        marks[2 * edit.src_start] |= edit.tag == "insert"
        for i in range(edit.src_start, edit.src_end):
            aligned = i - edit.src_start + edit.dest_start
            kept = edit.tag == "equal" and mt_words[i] == pe_words[aligned]
            marks[2 * i + 1] = not kept
    return spans.from_marks(units, marks)


def labelled(row: Row, tokenize: bool) -> dict[str, str]:
    """The cells of a row with `mt` and `pe`, with its HTER, tags and spans added.

    Text in a script without spaces is always tokenised.
    """
    check_length(*row.values, location=row.location)
    translation, post_edit = row.cells["mt"], row.cells["pe"]
    tokenize = tokenize or any(map(spans.is_unsegmented, (translation, post_edit)))
    errors = changed(translation, post_edit, tokenize=tokenize)
    return row.cells | {
        "hter": number(hter(translation, post_edit, tokenize=tokenize)),
        "tags": spans.as_tags(translation, errors),
        "spans": spans.as_text(errors),
    }

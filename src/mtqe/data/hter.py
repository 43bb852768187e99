"""HTER as the WMT QE tasks publish it."""

import regex
from sacrebleu.metrics.ter import TER

_AT_SPACES = TER(case_sensitive=False)
_TOKENIZING = TER(case_sensitive=False, normalized=True, asian_support=True)
# Scripts without spaces that sacrebleu does not split.
_CHARACTER = regex.compile(r"(?=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\X")


def hter(translation: str, post_edit: str, *, tokenize: bool = False) -> float:
    """Edits for each word of the post-edit, capped at 1.

    Words are split at spaces and, with `tokenize`, at punctuation and at the characters of
    scripts without spaces too.
    """
    if tokenize:
        translation, post_edit = (
            _CHARACTER.sub(r" \g<0> ", one) for one in (translation, post_edit)
        )
    metric = _TOKENIZING if tokenize else _AT_SPACES
    return min(1.0, metric.sentence_score(translation, [post_edit]).score / 100)

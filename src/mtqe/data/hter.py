"""HTER as the WMT QE tasks publish it."""

from sacrebleu.metrics.ter import TER

_AT_SPACES = TER(case_sensitive=False)
_TOKENIZING = TER(case_sensitive=False, normalized=True, asian_support=True)


def hter(translation: str, post_edit: str, *, tokenize: bool = False) -> float:
    """Edits for each word of the post-edit, capped at 1.

    Words are split at spaces and, with `tokenize`, at punctuation and CJK characters too.
    """
    metric = _TOKENIZING if tokenize else _AT_SPACES
    return min(1.0, metric.sentence_score(translation, [post_edit]).score / 100)

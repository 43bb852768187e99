"""HTER as the WMT QE tasks publish it."""

from sacrebleu.metrics.ter import TER

_TER = TER(case_sensitive=False)


def hter(translation: str, post_edit: str) -> float:
    """Edits for each word of the post-edit, capped at 1. Words are split at spaces."""
    return min(1.0, _TER.sentence_score(translation, [post_edit]).score / 100)

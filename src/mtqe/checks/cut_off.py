"""Recognising a translation that stops before its source does."""

import re
import unicodedata

from mtqe.checks.sentences import SENTENCE_END, alphabetic_length
from mtqe.formats.rule_names import Reason

_UNPUNCTUATED = re.compile(r"[\u0e00-\u0eff]")  # Thai and Lao do not mark a sentence's end.
_SHORTEST_SOURCE = 30
_LEAST_RATIO = 0.7
# Chinese, Japanese and Korean vary more in length, and their messages often end with no full stop.
_LEAST_RATIO_IN_CJK = 0.5
_CLEAR_RATIO, _SHORTEST_CLEAR_SOURCE = 0.4, 45
_COMMAS = ",，、"
_CJK = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def cut_off(source: str, translation: str) -> Reason | None:
    """The reason to flag a translation that is much shorter, and leaves its sentence open.

    Good translations are often terse and drop the full stop too. So the rule is only confident
    if the translation ends in a comma, or is a small part of a long source.
    """
    if not translation or not SENTENCE_END.search(source[-4:]):
        return None
    last = translation[-1]
    is_open = unicodedata.category(last)[0] in "LMN" or last in _COMMAS
    if not is_open or _UNPUNCTUATED.search(translation):
        return None
    whole = alphabetic_length(source)
    ratio = alphabetic_length(translation) / whole
    least_ratio = _LEAST_RATIO_IN_CJK if _CJK.match(last) else _LEAST_RATIO
    if whole < _SHORTEST_SOURCE or ratio >= least_ratio:
        return None
    is_clear = last in _COMMAS or (ratio < _CLEAR_RATIO and whole >= _SHORTEST_CLEAR_SOURCE)
    return Reason("it stops in mid-sentence", "high" if is_clear else "low")

"""Recognising a translation that stops before its source does."""

import re
import unicodedata

from mtqe.checks.sentences import SENTENCE_END

_HAN = re.compile(r"[\u3400-\u9fff]")
_SYLLABLE = re.compile(r"[\u3040-\u30ff\uac00-\ud7af\u1200-\u137f]")  # Kana, Hangul and Ethiopic.
_UNPUNCTUATED = re.compile(r"[\u0e00-\u0eff]")  # Thai and Lao do not mark a sentence's end.
_SHORTEST_SOURCE = 30
_LEAST_RATIO = 0.7
# Chinese, Japanese and Korean vary more in length, and their messages often end with no full stop.
_LEAST_RATIO_IN_CJK = 0.5
_CJK = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def _length(text: str) -> float:
    """About as many characters as the text would take in an alphabet."""
    return len(text) + 2.5 * len(_HAN.findall(text)) + len(_SYLLABLE.findall(text))


def is_cut_off(source: str, translation: str) -> bool:
    """Whether the translation is much shorter, and leaves open a sentence that the source ends.

    Neither sign is enough alone: good translations are often terse, and often drop a full stop.
    """
    last = translation[-1:]
    is_open = bool(last) and (unicodedata.category(last)[0] in "LMN" or last in ",，、")
    if not is_open or not SENTENCE_END.search(source[-4:]) or _UNPUNCTUATED.search(translation):
        return False
    whole = _length(source)
    least_ratio = _LEAST_RATIO_IN_CJK if _CJK.match(last) else _LEAST_RATIO
    return whole >= _SHORTEST_SOURCE and _length(translation) < least_ratio * whole

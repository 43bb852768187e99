"""The words of a text as the filters count them, in scripts with spaces and without."""

import re

from mtqe.data.normalization import plain

# The letters of the scripts that put no spaces between words.
_HAN = r"\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HIRAGANA, _KATAKANA = r"\u3041-\u309f", r"\u30a1-\u30fa\u30fc-\u30ff"
_THAI, _LAO = r"\u0e01-\u0e3a\u0e40-\u0e4e", r"\u0e81-\u0ece"
_BURMESE, _KHMER = r"\u1000-\u103f\u1050-\u108f", r"\u1780-\u17d3"
_TIBETAN, _SYLLABLE_MARK = r"\u0f40-\u0fbc", r"\u0f0b"
_UNSPACED = _HAN + _HIRAGANA + _KATAKANA + _THAI + _LAO + _BURMESE + _KHMER + _TIBETAN

_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_NEEDLESS_SPACE = re.compile(f" (?:(?=[{_UNSPACED}])|(?<=[{_UNSPACED}] ))")
# In those scripts, a word is as much text as it takes to say what an English word says.
_WORD = re.compile(
    f"[{_HAN}]{{1,2}}[{_HIRAGANA}]{{0,2}}|[{_HIRAGANA}]{{1,3}}|[{_KATAKANA}]{{1,6}}"
    f"|[{_THAI}{_LAO}{_BURMESE}{_KHMER}]{{1,6}}"
    f"|[{_TIBETAN}]+(?:{_SYLLABLE_MARK}[{_TIBETAN}]+)?"
    f"|[^ {_UNSPACED}]+"
)


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and _UNSPACED_LETTER.search(text) is not None


def split(raw: str) -> tuple[str, list[str]]:
    """The form in which the text is compared, and its words."""
    text = plain(raw)
    if has_unspaced_script(text):
        # It then makes no difference whether a segmenter has put spaces in.
        text = _NEEDLESS_SPACE.sub("", text)
        parts = _WORD.findall(text)
    else:
        parts = text.split()
    # Each punctuation mark stands alone by now.
    return text, [word for word in parts if len(word) > 1 or word.isalnum()]


def overlap(source: list[str], target: list[str]) -> float:
    """The share of the shorter side's words that are also in the other."""
    shorter, longer = (source, target) if len(source) <= len(target) else (target, source)
    shared = set(longer)
    if has_unspaced_script(whole := "".join(longer)):
        # The same text may have been cut at other places there.
        shared.update(word for word in shorter if word in whole and has_unspaced_script(word))
    return sum(map(shared.__contains__, shorter)) / len(shorter)

"""Flags: signs of a broken translation that need no model. They never change a score."""

import re
import unicodedata
from collections import Counter

from mtqe.checks.language_id import is_other_language
from mtqe.data.normalization import nfc
from mtqe.languages import UNSTATED, Languages

_PLACEHOLDER = re.compile(
    r"""(?<![\d%]) % (?: \d+\$ | \(\w+\) )? [-+\#0]? \d* (?:\.\d+)? (?:ll?|z)? [sdifuxXc@]
    | (?<![\d%]) % \d\b(?![$.,]\d)
    | \$?\{\{?\ ?[\w.:]{0,60}\ ?\}\}?
    | </?[A-Za-z_][\w:.-]{0,60}(?=/?>|\ [^<>]{0,500}>)""",
    re.VERBOSE | re.ASCII,
)
_ATTRIBUTES = re.compile(r"(?<=\w) [\w:-]{1,40}=[^<>]{0,500}>")
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:://|www\.|\w@\w)\S*")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff!-/:-@\[-`{-~]+")
_FRACTION = r"(?<![\d.,])0[.,]\d+"
_DIGITS = re.compile(rf"{_FRACTION}|\d+(?:[,.'’\s]000(?!\d))*")
_GROUPED = re.compile(
    _FRACTION + r"|\d{1,3}(?:(?: ?, ?\d\d){0,4}(?: ?, ?|[.'’\s])\d{3}(?!\d))+|\d+"
)
_SCALE = re.compile("[万萬亿億만억]|हजार|लाख|करोड")
_ESCAPE = re.compile(r"&#?\w+;")


def prose(text: str) -> str:
    """Text without what a translator leaves as it is: placeholders, markup and addresses."""
    for pattern in (_ESCAPE, _ATTRIBUTES, _PLACEHOLDER, _ADDRESS):
        text = pattern.sub(" ", text)
    return nfc(" ".join(text.split()))


def _placeholders(text: str) -> Counter[str]:
    """Count placeholders, ignoring the argument numbers that a translation adds to reorder them."""
    return Counter(re.sub(r"(?<=%)\d+\$| ", "", match) for match in _PLACEHOLDER.findall(text))


def _numbers(pattern: re.Pattern[str], text: str) -> set[str]:
    """The numbers in a text, in ASCII digits and without the leading zero of a day or an hour."""
    matches = (filter(str.isdecimal, number) for number in pattern.findall(text))
    numbers = ("".join(str(unicodedata.decimal(c)) for c in digits) for digits in matches)
    return {number.removeprefix("0") if len(number) == 2 else number for number in numbers}


def _number_sets_differ(source: set[str], translation: set[str]) -> bool:
    """Whether a number was changed, lost or added. One up to 12 may be written out as a word."""
    lost, added = source - translation, translation - source
    return bool(lost and added) or any(len(n) > 2 or int(n or 0) > 12 for n in lost | added)


def _numbers_differ(*pair: str) -> bool:
    """Whether the numbers differ both when separators group thousands and when they do not."""
    readings = [[_numbers(pattern, text) for text in pair] for pattern in (_DIGITS, _GROUPED)]
    if any(map(_SCALE.search, pair)):  # 2.5 million is 250万.
        whole = (_numbers(_GROUPED, text.replace(".", "")) for text in pair)
        readings.append([{number.strip("0") for number in numbers} for numbers in whole])
    return all(_number_sets_differ(*reading) for reading in readings)


def _repetition(words: list[str]) -> float:
    """The share of words that end a trigram which has occurred before."""
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return (len(trigrams) - len(set(trigrams))) / max(len(words), 1)


def flags_of(
    pair: tuple[str, str],
    languages: Languages = UNSTATED,
    codes_differ: bool = False,
    model_flags: tuple[str, ...] = (),
) -> tuple[str, ...]:
    """All of a pair's flags. `model_flags` brings `too_long` and `unknown_script` from a model."""
    if not all(map(str.strip, pair)):
        return "empty", *model_flags
    source, translation = map(prose, pair)
    source_words = _WORD.findall(source.casefold())
    translation_words = _WORD.findall(translation.casefold())
    copied = source_words == translation_words and any(map(str.isalpha, source))
    raised = {
        "copied": copied,
        "wrong_language": not copied
        and any(map(is_other_language, (source, translation), languages)),
        "unknown_script": "unknown_script" in model_flags,
        "too_long": "too_long" in model_flags,
        "repeated": _repetition(translation_words) - _repetition(source_words) >= 0.2,
        "numbers_differ": _numbers_differ(source, translation),
        "placeholders_differ": codes_differ or _placeholders(pair[0]) != _placeholders(pair[1]),
    }
    return tuple(name for name, is_raised in raised.items() if is_raised)


def is_no_translation(flags: tuple[str, ...]) -> bool:
    """Whether the flags show that the text is not a translation at all."""
    return any(flag in flags for flag in ("empty", "copied", "wrong_language"))

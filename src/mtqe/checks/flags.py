"""Signs of a broken translation that need no model. They never change a score."""

import re
import unicodedata
from collections import Counter

from mtqe.checks.language_id import is_other_language
from mtqe.data.normalization import composed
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
    """Less what a translator leaves as it is."""
    for pattern in (_ESCAPE, _ATTRIBUTES, _PLACEHOLDER, _ADDRESS):
        text = pattern.sub(" ", text)
    return composed(" ".join(text.split()))


def _placeholders(text: str) -> Counter[str]:
    """A translation may number its arguments, to put them in another order."""
    return Counter(re.sub(r"(?<=%)\d+\$| ", "", one) for one in _PLACEHOLDER.findall(text))


def _numbers(pattern: re.Pattern[str], text: str) -> set[str]:
    """In ASCII digits, whatever the script. A day or an hour may have a leading zero."""
    found = (filter(str.isdecimal, number) for number in pattern.findall(text))
    numbers = ("".join(str(unicodedata.decimal(c)) for c in digits) for digits in found)
    return {number.removeprefix("0") if len(number) == 2 else number for number in numbers}


def _differ(ours: set[str], theirs: set[str]) -> bool:
    """One language writes a month or a small number in figures, and another in words."""
    lost, added = ours - theirs, theirs - ours
    return bool(lost and added) or any(len(n) > 2 or int(n or 0) > 12 for n in lost | added)


def _numbers_differ(*pair: str) -> bool:
    """However they are read: a separator may group thousands, or stand between two numbers."""
    readings = [[_numbers(pattern, text) for text in pair] for pattern in (_DIGITS, _GROUPED)]
    if any(map(_SCALE.search, pair)):  # 2.5 million is 250万.
        whole = (_numbers(_GROUPED, text.replace(".", "")) for text in pair)
        readings.append([{number.strip("0") for number in numbers} for numbers in whole])
    return all(_differ(*reading) for reading in readings)


def _repetition(words: list[str]) -> float:
    """The share of the words that end a run of three which has occurred before."""
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return (len(runs) - len(set(runs))) / max(len(words), 1)


def flags_of(
    pair: tuple[str, str],
    languages: Languages = UNSTATED,
    codes_differ: bool = False,
    of_model: tuple[str, ...] = (),
) -> tuple[str, ...]:
    """All of a pair's flags. `too_long` and `unknown_script` need a model, and come `of_model`."""
    if not all(map(str.strip, pair)):
        return "empty", *of_model
    source, translation = map(prose, pair)
    ours, theirs = (_WORD.findall(text.casefold()) for text in (source, translation))
    copied = ours == theirs and any(map(str.isalpha, source))
    raised = {
        "copied": copied,
        "wrong_language": not copied
        and any(map(is_other_language, (source, translation), languages)),
        "unknown_script": "unknown_script" in of_model,
        "too_long": "too_long" in of_model,
        "repeated": _repetition(theirs) - _repetition(ours) >= 0.2,
        "numbers_differ": _numbers_differ(source, translation),
        "placeholders_differ": codes_differ or _placeholders(pair[0]) != _placeholders(pair[1]),
    }
    return tuple(name for name, up in raised.items() if up)


def is_no_translation(flags: tuple[str, ...]) -> bool:
    return any(flag in flags for flag in ("empty", "copied", "wrong_language"))

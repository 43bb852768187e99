"""Recognising text in another script than its language tag states, as in `zh_TW` or `sr_Latn`."""

import re
import unicodedata
from functools import cache

from mtqe.checks.locales import variant_of

_HAN = re.compile(r"[\u3400-\u9fff]")
# The national character set of each Chinese script has the characters that are in common use.
_CHARACTER_SETS = {"Hans": "gb2312", "Hant": "big5"}
_ALPHABETS = {"Latn": "LATIN", "Cyrl": "CYRILLIC"}
_NAMES = {"Hans": "Simplified Chinese", "Hant": "Traditional Chinese"}
_NAMES |= {"Latn": "Latin letters", "Cyrl": "Cyrillic letters"}
_STATED_ALPHABET = re.compile(r"(?i)[-_@](latn|latin|cyrl|cyrillic)\b")
_FEWEST_CHARACTERS, _FEWEST_LETTERS = 2, 4


@cache
def _stated_script(tag: str) -> str:
    """The script that a tag names, or for Chinese implies. Plain `sr` and `zh` may be in either."""
    script = variant_of(tag).script
    if script in _CHARACTER_SETS or _STATED_ALPHABET.search(tag.replace("_", "-")):
        return script
    return ""


@cache
def _script_of(character: str) -> str:
    """The script of a letter, if it is one of the four and no other has that letter too."""
    if _HAN.match(character):
        scripts = [one for one, name in _CHARACTER_SETS.items() if character.encode(name, "ignore")]
        return scripts[0] if len(scripts) == 1 else ""
    name = unicodedata.name(character, "")
    return next((script for script, start in _ALPHABETS.items() if name.startswith(start)), "")


def wrong_script(source_words: list[str], words: list[str], tag: str) -> str:
    """The name of the script that a translation's words are in, if `tag` states the other one.

    Words that the source has too do not count, since names stay as they are.
    """
    stated = _stated_script(tag)
    if not stated:
        return ""
    is_chinese = stated in _CHARACTER_SETS
    (other,) = set(_CHARACTER_SETS if is_chinese else _ALPHABETS) - {stated}
    kept = set(source_words)
    scripts = [_script_of(letter) for word in words if word not in kept for letter in word]
    fewest = _FEWEST_CHARACTERS if is_chinese else _FEWEST_LETTERS
    is_wrong = scripts.count(other) >= max(fewest, 2 * scripts.count(stated))
    return _NAMES[other] if is_wrong else ""

"""What a sentence keeps in translation: its length, and its numbers, names and cognates."""

import re
import unicodedata
from functools import cache

from mtqe.texts.normalization import HAN, HIRAGANA, KATAKANA, THAI, nfc

# How many English characters one character of these scripts is worth.
_CHARACTER_WORTH = {
    re.compile(f"[{HAN}]"): 3.4,
    re.compile(f"[{HIRAGANA}{KATAKANA}]"): 1.8,
    re.compile("[가-힣]"): 2.5,
    re.compile(r"[\u05d0-\u05ea\u1200-\u135a]"): 1.4,  # Hebrew and Ethiopic.
    re.compile(r"[\u0620-\u06d3]"): 1.18,  # Arabic.
    re.compile(f"[{THAI}]"): 1.12,
}
_DIGITS = re.compile(r"\d{1,20}")
_LATIN_NAME = re.compile(r"[A-Z][A-Za-zÀ-ɏ]+")
_REPEAT = re.compile(r"(\w)\1+")
# Consonants that transcription confuses are one sound, which is written as the first of them.
_SOUND_GROUPS = ("PBFV", "TD", "KGCQX", "SZJ", "LR", "M", "N")
_SOUNDS = {letter: group[0] for group in _SOUND_GROUPS for letter in group}


def english_length(text: str) -> float:
    """About how many characters it would take to say the same in English."""
    if text.isascii():
        return len(text)
    text = nfc(text)
    extras = ((worth - 1) * len(script.findall(text)) for script, worth in _CHARACTER_WORTH.items())
    return len(text) + sum(extras)


def _sound_of_letter(letter: str) -> str:
    """A letter's consonant, or "" for a vowel.

    In nearly every script, a letter's Unicode name begins with its sound: KAPPA, MEEM, KA. The
    Cyrillic EM, EN and the like end with it.
    """
    name = unicodedata.name(letter, "A")
    if name.startswith(("CJK", "HIRAGANA")):  # Foreign words are not spelt out in these.
        return " "
    name = name.split()[-1]
    if len(name) == 2 and name.startswith("E"):
        name = name[1]
    return "S" if name.startswith(("CH", "TS")) else _SOUNDS.get(name[0], "")


@cache
def _sounds(character: str) -> str:
    """A character's consonants, or a space if it stands between words."""
    if unicodedata.category(character)[0] not in "LM" and character not in "'’\u200c\u200d":
        return " "
    letters = filter(str.isalpha, unicodedata.normalize("NFD", character))
    return "".join(map(_sound_of_letter, letters))


def anchors(text: str) -> dict[str, float]:
    """What a translation may share with a text, each with its weight as evidence of a match.

    These are numbers, names in Latin letters, and the first consonants of each word, which are
    the same in "Trump", "Трамп" and "ट्रम्प".
    """
    text = nfc(text)
    found = {str(int(digits)): 1.0 for digits in _DIGITS.findall(text)}
    found |= {name[:5].lower(): 0.5 for name in _LATIN_NAME.findall(text)}
    for consonants in _REPEAT.sub(r"\1", "".join(map(_sounds, text))).split():
        if len(consonants) >= 3:
            found[consonants[:3]] = 0.25
        if len(consonants) >= 4:
            found[consonants[:4]] = 0.75
    return found

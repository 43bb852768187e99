"""Make raw text and Moses-tokenised, truecased text look the same to a model.

Every punctuation mark and symbol becomes a word of its own, so it does not matter whether a
tokeniser has already split it off, and lower case undoes whatever a truecaser did. The rules are
compiled into the SentencePiece model, so a model always scores text as it was trained on it.
"""

import re
import sys
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from mtqe.config import Settings

if TYPE_CHECKING:
    from sentencepiece import SentencePieceNormalizer

_MOSES_ESCAPES = {
    "&amp;": "&",
    "&quot;": '"',
    "&apos;": "'",
    "&lt;": "<",
    "&gt;": ">",
    "&#91;": "[",
    "&#93;": "]",
    "&#124;": "|",
    "@-@": "-",
}
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("“”„‟«»", '"') | dict.fromkeys("‘’‚‛‹›`", "'") | dict.fromkeys("‐‑‒–—−", "-")
)
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"

# The letters of the scripts that put no spaces between words.
HAN = r"\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
HIRAGANA, KATAKANA = r"\u3041-\u309f", r"\u30a1-\u30fa\u30fc-\u30ff"
THAI, LAO = r"\u0e01-\u0e3a\u0e40-\u0e4e", r"\u0e81-\u0ece"
_BURMESE, _KHMER = r"\u1000-\u103f\u1050-\u108f", r"\u1780-\u17d3"
_TIBETAN, _SYLLABLE_MARK = r"\u0f40-\u0fbc", r"\u0f0b"
UNSPACED = HAN + HIRAGANA + KATAKANA + THAI + LAO + _BURMESE + _KHMER + _TIBETAN
# In those scripts, a word is as much text as it takes to say what an English word says.
UNSPACED_WORD = (
    f"[{HAN}]{{1,2}}[{HIRAGANA}]{{0,2}}|[{HIRAGANA}]{{1,3}}|[{KATAKANA}]{{1,6}}"
    f"|[{THAI}{LAO}{_BURMESE}{_KHMER}]{{1,6}}"
    f"|[{_TIBETAN}]+(?:{_SYLLABLE_MARK}[{_TIBETAN}]+)?"
)
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and _UNSPACED_LETTER.search(text) is not None


class Normalization(Settings):
    lowercase: bool = True
    split_punctuation: bool = True


def _rewrite(text: str, settings: Normalization) -> str:
    """What a character is normalised to."""
    text = unicodedata.normalize("NFKC", text)
    if settings.lowercase:
        # A rule sees one character, so it cannot tell a final sigma from any other.
        text = text.lower().replace("ς", "σ")
    if settings.split_punctuation:
        text = text.translate(_TYPOGRAPHY)
        text = "".join(f" {c} " if unicodedata.category(c)[0] in "PS" else c for c in text)
    return re.sub(" +", " ", text)


@cache
def _rules(settings: Normalization) -> list[tuple[str, str]]:
    """Each character or escape that normalisation changes, with what it becomes."""
    rules = dict.fromkeys(_INVISIBLE, "")
    for char in map(chr, range(1, sys.maxunicode + 1)):
        category = unicodedata.category(char)
        if category in ("Cn", "Co", "Cs") or char in rules:
            continue
        result = " " if char.isspace() or category == "Cc" else _rewrite(char, settings)
        rules[char] = rules[unicodedata.normalize("NFD", char)] = result
    if settings.split_punctuation:
        rules |= {escape: f" {char} " for escape, char in _MOSES_ESCAPES.items()}
    return [(text, result) for text, result in rules.items() if text != result]


def normalizer(settings: Normalization, *, for_pieces: bool = False) -> "SentencePieceNormalizer":
    """Build a normalizer. `for_pieces` also marks word starts, as a SentencePiece model needs."""
    # mtqe-light uses the rest of this module, and has no SentencePiece.
    from sentencepiece import SentencePieceNormalizer, set_min_log_level

    set_min_log_level(2)
    return SentencePieceNormalizer(
        norm_map=_rules(settings),
        remove_extra_whitespaces=True,
        add_dummy_prefix=for_pieces,
        escape_whitespaces=for_pieces,
    )


@cache
def _default_normalizer() -> "SentencePieceNormalizer":
    return normalizer(Normalization())


def nfc(text: str) -> str:
    """Text in NFC, since some systems store accents apart from their letters and others do not."""
    return unicodedata.normalize("NFC", text)


def plain(text: str) -> str:
    """The form in which texts are compared, to find leaks and duplicates."""
    return _default_normalizer().normalize(nfc(text))


def source_key(source: str) -> str:
    """A key that is equal for a source and its tokenised form, even after word segmentation."""
    return plain(source).replace(" ", "")

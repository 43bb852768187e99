"""Which language a text is in, by py3langid. It is given prose, without markup or addresses."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from babel.core import get_global
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mtqe.languages import language, subtags

SHORTEST = 20  # In bytes, so that scripts which say more in a character need fewer.
# A stated language with less probability is wrong. A shorter text must rule it out, as one in
# another script does.
UNLIKELY, RULED_OUT = 0.01, 1e-5
LIKELY = 0.7  # A language with more is taken as identified.
USUAL_SHARE = 2 / 3  # Of the texts of a file that can be identified.
FEWEST_FOR_USUAL = 5

# The identifier's labels for the varieties of a language, which go by that language's tag.
_VARIETIES = {
    "yue": "zh",
    "wuu": "zh",
    "ary": "ar",
    "arz": "ar",
    "nb": "no",
    "nn": "no",
    "pcm": "en",
    "uzs": "uz",
}
_ALIKE = {"bs", "hr", "sr"}, {"id", "ms"}  # Written too much alike to tell apart.
_IN_TWO_SCRIPTS = ("sr", "uz", "zh")  # The identifier knows each other language in one only.
_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl"}  # As gettext names them.


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _broadly(tag: str) -> str:
    return _VARIETIES.get(language(tag), language(tag))


@lru_cache(maxsize=256)
def _labels(tag: str) -> frozenset[str]:
    """What the identifier may call a text in this language: nothing, if it does not know it."""
    code, (_, *others) = _broadly(tag), subtags(tag)
    usual = subtags(get_global("likely_subtags").get(code, ""))
    written = (_SCRIPTS.get(one.lower(), one.title()) for one in others)
    scripts = [one for one in written if re.fullmatch("[A-Za-z]{4}", one)]
    if scripts and scripts[0] not in usual and code not in _IN_TWO_SCRIPTS:
        return frozenset()
    group = next((group for group in _ALIKE if code in group), {code})
    return frozenset(label for label in _identifier().labels if _broadly(label) in group)


def _probability(ranked: list[tuple[str, float]], labels: frozenset[str]) -> float:
    return sum(probability for label, probability in ranked if label in labels)


def _is_short(prose: str) -> bool:
    return len(prose.encode()) < SHORTEST


def is_other_language(prose: str, tag: str) -> bool:
    """Whether it is clearly not in the language of this tag."""
    if not (tag and (labels := _labels(tag)) and any(map(str.isalpha, prose))):
        return False
    least = RULED_OUT if _is_short(prose) else UNLIKELY
    return _probability(_identifier().rank(prose), labels) < least


def identify(prose: str) -> str:
    """The language, or nothing if that is unsure."""
    if _is_short(prose):
        return ""
    ranked = _identifier().rank(prose)
    first = ranked[0][0]
    return _broadly(first) if _probability(ranked, _labels(first)) >= LIKELY else ""


def majority_language(texts: Iterable[str]) -> str:
    """The language that most of them are in, if there is one."""
    found = Counter(filter(None, map(identify, texts)))
    if found.total() < FEWEST_FOR_USUAL:
        return ""
    ((first, count),) = found.most_common(1)
    return first if count >= USUAL_SHARE * found.total() else ""

"""Which language a text is in, by py3langid. It is given prose, without markup or addresses."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from babel.core import get_global
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mtqe.data.languages import language, subtags

SHORTEST = 20  # In bytes, so that scripts which say more in a character need fewer.
# A stated language with less probability is wrong. A shorter text must rule it out, as one in
# another script does.
UNLIKELY, RULED_OUT = 0.01, 1e-5
LIKELY = 0.7  # A language with more is taken as identified.
USUAL_SHARE = 2 / 3  # Of the texts of a file that can be identified.
FEWEST_FOR_USUAL = 5

# Those in one group are written too much alike to tell apart, or go by each other's tag.
_ALIKE = (
    {"zh", "yue", "wuu"},
    {"ar", "ary", "arz"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"no", "nb", "nn"},
    {"en", "pcm"},
    {"uz", "uzs"},
)
_IN_TWO_SCRIPTS = ("sr", "uz", "zh")  # The identifier knows each other language in one only.


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(maxsize=256)
def _labels(tag: str) -> frozenset[str]:
    """What the identifier may call a text in this language. None, if it does not know it."""
    code, (_, *others) = language(tag), subtags(tag)
    usual = subtags(get_global("likely_subtags").get(code, ""))
    scripts = [one.title() for one in others if re.fullmatch("[A-Za-z]{4}", one)]
    if scripts and scripts[0] not in usual and code not in _IN_TWO_SCRIPTS:
        return frozenset()
    group = next((group for group in _ALIKE if code in group), {code})
    return frozenset(label for label in _identifier().labels if language(label) in group)


def _probability(ranked: list[tuple[str, float]], labels: frozenset[str]) -> float:
    return sum(probability for label, probability in ranked if label in labels)


def _is_short(prose: str) -> bool:
    return len(prose.encode()) < SHORTEST


def is_in_another(prose: str, tag: str) -> bool:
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
    return language(first) if _probability(ranked, _labels(first)) >= LIKELY else ""


def usual(texts: Iterable[str]) -> str:
    """The language that most of them are in, if there is one."""
    found = Counter(filter(None, map(identify, texts)))
    if found.total() < FEWEST_FOR_USUAL:
        return ""
    ((first, count),) = found.most_common(1)
    return first if count >= USUAL_SHARE * found.total() else ""

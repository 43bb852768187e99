"""Language identification with py3langid. It expects prose, without markup or addresses."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from babel.core import get_global
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mtqe.languages import language, subtags

_MIN_BYTES = 20  # A shorter text is unreliable. Counting bytes lets denser scripts be shorter.
# A stated language is wrong below the first probability. For a short text it must be below the
# second, as it is when the text is in another script.
_UNLIKELY, _RULED_OUT = 0.01, 1e-5
_LIKELY = 0.7  # A language with at least this probability is taken as identified.
_MAJORITY_SHARE = 2 / 3  # The share of the identified texts that makes a majority.
_MIN_TEXTS_FOR_MAJORITY = 5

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


def _base_language(tag: str) -> str:
    return _VARIETIES.get(language(tag), language(tag))


@lru_cache(maxsize=256)
def _labels(tag: str) -> frozenset[str]:
    """The identifier's labels for a language tag: none, if it lacks the language or its script."""
    code, (_, *others) = _base_language(tag), subtags(tag)
    default_subtags = subtags(get_global("likely_subtags").get(code, ""))
    written = (_SCRIPTS.get(subtag.lower(), subtag.title()) for subtag in others)
    scripts = [subtag for subtag in written if re.fullmatch("[A-Za-z]{4}", subtag)]
    if scripts and scripts[0] not in default_subtags and code not in _IN_TWO_SCRIPTS:
        return frozenset()
    group = next((group for group in _ALIKE if code in group), {code})
    return frozenset(label for label in _identifier().labels if _base_language(label) in group)


def _probability(ranked: list[tuple[str, float]], labels: frozenset[str]) -> float:
    return sum(probability for label, probability in ranked if label in labels)


def _is_short(prose: str) -> bool:
    return len(prose.encode()) < _MIN_BYTES


def is_other_language(prose: str, tag: str) -> bool:
    """Whether the text is clearly not in the language of this tag."""
    if not (tag and (labels := _labels(tag)) and any(map(str.isalpha, prose))):
        return False
    threshold = _RULED_OUT if _is_short(prose) else _UNLIKELY
    return _probability(_identifier().rank(prose), labels) < threshold


def identify(prose: str) -> str:
    """The text's language, or an empty string if it is uncertain."""
    if _is_short(prose):
        return ""
    ranked = _identifier().rank(prose)
    top_label = ranked[0][0]
    return _base_language(top_label) if _probability(ranked, _labels(top_label)) >= _LIKELY else ""


def majority_language(texts: Iterable[str]) -> str:
    """The language that most of the texts are in, or an empty string."""
    counts = Counter(filter(None, map(identify, texts)))
    if counts.total() < _MIN_TEXTS_FOR_MAJORITY:
        return ""
    ((commonest, count),) = counts.most_common(1)
    return commonest if count >= _MAJORITY_SHARE * counts.total() else ""

"""Language tags and pairs as people write them."""

import re
from functools import lru_cache
from typing import NamedTuple

from babel import Locale
from babel.core import get_global
from babel.languages import get_official_languages

_SEPARATOR = re.compile(r"\s*(?:-+>|[>→/:])\s*|\s+|[-_]|(?<=[a-z]{2})2(?=[a-z]{2})")
_TAG = re.compile(r"[^\W_]+(?:[-_@][^\W_]+)*")
_LONGEST_PAIR = 80


class Languages(NamedTuple):
    """Tags such as `de` or `pt_BR`. One that is not known is empty."""

    source: str = ""
    target: str = ""

    @property
    def pair(self) -> str:
        """Such as `en-pt`, if both are known."""
        return "-".join(map(language, self)) if all(self) else ""


UNSTATED = Languages()


def subtags(tag: str) -> list[str]:
    return re.split("[-_@.]", tag)


@lru_cache(maxsize=1024)
def language(tag: str) -> str:
    """`de` for `DE-at`, and for `deu`."""
    code = subtags(tag)[0].lower()
    return subtags(get_global("language_aliases").get(code, code))[0]


def is_language(tag: str) -> bool:
    """CLDR names every language of two letters, and only some of those with three."""
    code = language(tag)
    return code in Locale("en").languages or bool(re.fullmatch("[a-z]{3}", code))


def _is_official(code: str, region: str) -> bool:
    return language(code) in map(language, get_official_languages(region.upper(), de_facto=True))


def _plausibility(tag: str) -> tuple[int, int, bool]:
    """Its parts that mean something, those in the usual case, and whether its region speaks it."""
    first, *others = subtags(tag)
    names = Locale("en")
    region = any(one.upper() in names.territories for one in others)
    script = any(one.title() in names.scripts for one in others)
    cased = first.islower() + sum(not one.islower() for one in others)
    is_spoken = any(_is_official(first, one) for one in others)
    return is_language(first) + region + script, cased, is_spoken


@lru_cache(maxsize=256)
def split_pair(pair: str) -> Languages | None:
    """From `en-de`, `en_de`, `zh-CN_en`, `en_US-de`, `en-US-de-DE` or `en>de`."""
    ways = {}
    for found in _SEPARATOR.finditer(pair) if len(pair) <= _LONGEST_PAIR else ():
        tags = Languages(pair[: found.start()], pair[found.end() :])
        if all(map(_TAG.fullmatch, tags)):
            ways[tags] = *map(sum, zip(*map(_plausibility, tags), strict=True)), found[0] == "-"
    return max(ways, key=ways.__getitem__, default=None)


@lru_cache(maxsize=256)
def languages_of(pair: str) -> Languages | None:
    """None for what is not two languages, such as `banana`, or `pt-BR`, which is only one."""
    tags = split_pair(pair.strip())
    if not (tags and all(map(is_language, tags))):
        return None
    source, target = tags
    home = subtags(get_global("likely_subtags").get(source.lower(), ""))[-1]
    as_a_region = source.islower() and target.isupper() and _is_official(source, target)
    return None if as_a_region or target.upper() == home else tags


def plain_pair(pair: str | None) -> str:
    """`en-de` for `EN_us-DE`. What is not a pair stays a name of its own."""
    tags = languages_of(pair or "")
    return tags.pair if tags else (pair or "").strip().lower()

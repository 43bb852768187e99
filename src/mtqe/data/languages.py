"""Language tags and pairs as people write them."""

import re
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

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


def _plausibility(tag: str) -> tuple[int, int]:
    """How many of its parts mean something in their places, and how many have the usual case."""
    first, *others = subtags(tag)
    names = Locale("en")
    region = any(one.upper() in names.territories for one in others)
    script = any(one.title() in names.scripts for one in others)
    return is_language(first) + region + script, first.islower() + sum(
        not x.islower() for x in others
    )


@lru_cache(maxsize=256)
def split_pair(pair: str) -> Languages | None:
    """From `en-de`, `en_de`, `zh-CN_en`, `en_US-de`, `en-US-de-DE` or `en>de`."""
    ways = []
    for found in _SEPARATOR.finditer(pair) if len(pair) <= _LONGEST_PAIR else ():
        tags = Languages(pair[: found.start()], pair[found.end() :])
        if all(map(_TAG.fullmatch, tags)):
            meant, cased = map(sum, zip(*map(_plausibility, tags), strict=True))
            ways.append((meant, cased, found[0] == "-", tags))
    return max(ways)[-1] if ways else None


@lru_cache(maxsize=256)
def languages_of(pair: str) -> Languages | None:
    """None for what is not two languages, such as `banana`, or `pt-BR`, which is only one."""
    tags = split_pair(pair.strip())
    if not (tags and all(map(is_language, tags))):
        return None
    is_regional = tags.source.islower() and tags.target.isupper()
    return None if is_regional and localedata.exists("_".join(tags)) else tags


def plain_pair(pair: str | None) -> str:
    """`en-de` for `EN_us-DE`. What is not a pair stays a name of its own."""
    tags = languages_of(pair or "")
    return tags.pair if tags else (pair or "").strip().lower()

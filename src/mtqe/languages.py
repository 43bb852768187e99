"""Parsing language tags and language pairs, in the many ways that people write them."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global
from babel.languages import get_official_languages

_SEPARATOR = re.compile(r"\s*(?:-+>|[>→/:])\s*|\s+|[-_]|(?<=[a-z]{2})2(?=[a-z]{2})")
_TAG = re.compile(r"[^\W_]+(?:[-_@][^\W_]+)*")
_LONGEST_PAIR = 80
_GETTEXT_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl"}


class Languages(NamedTuple):
    """A pair's language tags, such as `de` or `pt_BR`. An unknown language is an empty string."""

    source: str = ""
    target: str = ""

    @property
    def pair(self) -> str:
        """The pair without regions, such as `en-pt`, or an empty string if either is unknown."""
        return "-".join(map(language, self)) if all(self) else ""

    @property
    def written_pair(self) -> str:
        """The pair with its tags as they are, such as `en-pt_BR`, if both are known."""
        return "-".join(self) if all(self) else ""


UNSTATED = Languages()


def subtags(tag: str) -> list[str]:
    return re.split("[-_@.]", tag)


@lru_cache(maxsize=1024)
def language(tag: str) -> str:
    """A tag's canonical language code: `de` for `DE-at`, and for `deu`."""
    code = subtags(tag)[0].lower()
    return subtags(get_global("language_aliases").get(code, code))[0]


@lru_cache(maxsize=256)
def locale_of(tag: str) -> Locale | None:
    """CLDR's data for a tag's language, if it has any."""
    code = language(tag)
    return Locale(code) if code.isalpha() and localedata.exists(code) else None


@lru_cache(maxsize=256)
def script_of(tag: str) -> str:
    """The script that a tag names or implies: `Hant` for `zh_TW`, and `Latn` for `sr@latin`."""
    others = [_GETTEXT_SCRIPTS.get(subtag.lower(), subtag) for subtag in subtags(tag)[1:]]
    for subtag in map(str.title, others):
        if len(subtag) == 4 and subtag in Locale("en").scripts:
            return subtag
    code, likely = language(tag), get_global("likely_subtags")
    keys = [*(f"{code}_{subtag.upper()}" for subtag in others), code]
    return next((subtags(likely[key])[1] for key in keys if key in likely), "")


def likely_region(tag: str) -> str:
    """The region in which a tag's language is most used, such as `JP` for `ja`."""
    return subtags(get_global("likely_subtags").get(language(tag), ""))[-1]


@lru_cache(maxsize=1024)
def is_named_language(tag: str) -> bool:
    """Whether CLDR has a name for a tag's language."""
    return language(tag) in Locale("en").languages


def _is_language(tag: str) -> bool:
    """Whether CLDR names the language. It lacks many three-letter codes, so any of those passes."""
    return is_named_language(tag) or bool(re.fullmatch("[a-z]{3}", language(tag)))


def _is_official(code: str, region: str) -> bool:
    return language(code) in map(language, get_official_languages(region.upper(), de_facto=True))


def _plausibility(tag: str) -> tuple[int, int, bool]:
    """How plausible a tag is, as three values of falling weight.

    They are the number of its subtags that CLDR knows, the number that are in their usual case, and
    whether its language is official in its region.
    """
    first, *others = subtags(tag)
    names = Locale("en")
    region = any(subtag.upper() in names.territories for subtag in others)
    script = any(subtag.title() in names.scripts for subtag in others)
    cased = first.islower() + sum(not subtag.islower() for subtag in others)
    is_spoken = any(_is_official(first, subtag) for subtag in others)
    return _is_language(first) + region + script, cased, is_spoken


@lru_cache(maxsize=256)
def split_pair(pair: str) -> Languages | None:
    """Split `en-de`, `en_de`, `zh-CN_en`, `en-US-de-DE` or `en>de` in the most plausible way."""
    splits = {}
    for match in _SEPARATOR.finditer(pair) if len(pair) <= _LONGEST_PAIR else ():
        tags = Languages(pair[: match.start()], pair[match.end() :])
        if all(map(_TAG.fullmatch, tags)):
            source, target = _plausibility(tags.source), _plausibility(tags.target)
            totals = [first + second for first, second in zip(source, target, strict=True)]
            splits[tags] = (*totals, match[0] == "-")  # In a tie, a hyphen is the separator.
    return max(splits, key=splits.__getitem__, default=None)


@lru_cache(maxsize=256)
def languages_of(pair: str) -> Languages | None:
    """A pair's two tags, or None if it is not two languages, like `banana` or `pt-BR`."""
    tags = split_pair(pair.strip())
    if not (tags and all(map(_is_language, tags))):
        return None
    source, target = tags
    home_region = subtags(get_global("likely_subtags").get(source.lower(), ""))[-1]
    as_a_region = source.islower() and target.isupper() and _is_official(source, target)
    return None if as_a_region or target.upper() == home_region else tags


@lru_cache(maxsize=256)
def plain_pair(pair: str | None) -> str:
    """Normalise a pair: `en-de` for `EN_us-DE`. Anything else is only stripped and lower-cased."""
    tags = languages_of(pair or "")
    return tags.pair if tags else (pair or "").strip().lower()


@cache
def _english_names() -> tuple[dict[str, str], dict[str, str]]:
    """The tags of languages, and the subtags of regions and scripts, by lower-case English name."""
    english = Locale("en")
    languages = {name.lower(): tag for tag, name in english.languages.items()}
    others = {**english.territories, **english.scripts}
    return languages, {name.lower(): subtag for subtag, name in others.items()}


@lru_cache(maxsize=1024)
def tag_named(name: str) -> str:
    """The language tag that a column is named after, if any: `pt-BR` or `Portuguese (Brazil)`."""
    name, (languages, others) = name.strip(), _english_names()
    if re.fullmatch(r"[A-Za-z]{2,3}([-_@]\w+)*", name) and name.lower() not in languages:
        # A column of ids is far likelier than one of Indonesian.
        return name if is_named_language(name) and name.lower() != "id" else ""
    if name.lower() in languages:
        return languages[name.lower()]
    own, _, bracketed = (part.strip(" )") for part in name.lower().partition("("))
    if own in languages and bracketed in others:
        return f"{languages[own]}_{others[bracketed]}"
    tag = name.rpartition("(")[2].strip(" )")  # As in `German(de)`.
    return tag if own in languages and language(languages[own]) == language(tag) else ""


@cache
def tags_by_own_name() -> dict[str, str]:
    """The two-letter language tags by each language's lower-case name for itself: `deutsch`."""
    tags = (tag for tag in localedata.locale_identifiers() if len(tag) == 2)
    return {str(Locale(tag).language_name).lower(): tag for tag in tags}

"""The variants of a language, such as pt_BR and pt_PT, however they are spelt or named."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale
from babel.core import get_global

from mtqe.languages import language, script_of, subtags


class Variant(NamedTuple):
    """The parts of a language tag. One that the tag leaves open is an empty string."""

    language: str
    script: str = ""
    region: str = ""
    rest: str = ""  # Such as `valencia`.

    def covers(self, other: "Variant") -> bool:
        """Whether `other` is this variant or a narrower one: `pt` covers `pt_BR`."""
        parent = get_global("parent_exceptions").get(f"{other.language}_{other.region}", "")
        regions = other.region, subtags(parent)[-1]  # CLDR puts es_MX under es_419.
        return (
            self.language == other.language
            and self.script in ("", other.script)
            and self.region in ("", *regions)
            and self.rest in ("", other.rest)
        )


@lru_cache(maxsize=1024)
def variant_of(tag: str) -> Variant:
    """Parse a tag. A region implies its usual script, so `zh_TW` is `zh-Hant-TW`."""
    tag = re.sub(r"\.[^@]*", "", tag)  # `de_DE.UTF-8` is `de_DE`.
    others = subtags(tag.lower())[1:]
    regions = [subtag for subtag in others if re.fullmatch(r"[a-z]{2}|\d{3}", subtag)]
    scripts = [subtag for subtag in others if re.fullmatch("[a-z]{4}|latin|cyrillic", subtag)]
    rest = "-".join(subtag for subtag in others if subtag not in (*regions, *scripts))
    script = script_of(tag) if regions or scripts else ""
    return Variant(language(tag), script, "".join(regions[:1]).upper(), rest)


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
        return name if language(name) in Locale("en").languages and name.lower() != "id" else ""
    if name.lower() in languages:
        return languages[name.lower()]
    own, _, bracketed = (part.strip(" )") for part in name.lower().partition("("))
    if own in languages and bracketed in others:
        return f"{languages[own]}_{others[bracketed]}"
    return ""

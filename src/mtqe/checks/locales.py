"""The variants of a language, such as pt_BR and pt_PT, however they are spelt."""

import re
from functools import lru_cache
from typing import NamedTuple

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

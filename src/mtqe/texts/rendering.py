"""A pair as a person would read it: without markup, and with a value for each placeholder."""

import html
import re
from collections.abc import Iterator, Mapping
from html.entities import html5
from itertools import count, cycle
from typing import NamedTuple

from mtqe.texts import markup
from mtqe.texts.excerpts import Excerpt, Part, Replacement

_SIGNS = re.compile(r"[%{<\[$\\&*_`~#]|[:@][a-z]")  # All that is rendered has one.

# What placeholders stand for. In most languages, these numbers take the general plural.
_NAMES = ("Anna", "Tom", "Maria", "David", "Laura", "Peter", "Sara", "Martin")
_NUMBERS = ("5", "8", "6", "9", "7", "12", "15", "18")
# A placeholder's name or format may show that it is a number.
_NUMERIC = re.compile(
    r"""(?ix) (?<!ac)count(?!r) | num | amount | total | percent | size | quantity | price | index
    | version | year
    | (?<![a-z]) (?:n|min|max|days|hours|minutes|seconds) (?![a-z]) | :[,\d.]*[dfn]\d*\}"""
)
# After a placeholder, a unit or an English plural shows that it is a number.
_COUNTED = re.compile(r"\s?(?:%(?![\w({@])|(?:hr|min|ms|px|[KMGT]i?B)\b)|\s[a-z]{2,}[^\Waisu]s\b")
_ONE_THING = re.compile(r"(?i)(?:1|one)\s\w+\W*$")  # A singular such as "1 minute".
_ARGUMENT_NAME = re.compile(r"[^\W_][\w.-]*")
_READABLE_VARIABLE = re.compile(r"\$[A-Za-z]+")  # Prose has these too, as in "$HOME" or "$TSLA".

_BLOCK_TAG = re.compile(r"(?i)</?(?:p|div|li|[ou]l|h[1-6r]|t[rdh])\b")
_BREAK_TAG = re.compile(r"(?i)[<\[]br\b|.*/>")
_ESCAPED_LINE_BREAK = re.compile(r"(?:\\r)?\\n")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\|\\\\")
_MARKDOWN = [
    re.compile(r"!?\[(?P<text>[^\[\]\n]{1,300})\]\([^()\s]{0,500}(?: \"[^\"\n]{0,200}\")?\)"),
    re.compile(r"(?<![A-Za-z0-9`])`(?P<text>[^`\n]{1,300})`(?!`)"),
    re.compile(
        r"""(?<![A-Za-z0-9*_~]) (\*{1,3}|_{1,2}|~~) (?=[\w"“„«¿¡])
        (?P<text>[^*_~\n]{1,300}) (?<!\s) \1 (?![A-Za-z0-9*_~])""",
        re.VERBOSE,
    ),
    re.compile(r"(?m)^\#{1,6} (?P<text>(?=\S))"),
]
# A mnemonic marks the key that selects a menu item: "&File", "E_xit", or "ファイル(&F)".
_APPENDED_MNEMONIC = re.compile(r" ?[(（][&_][A-Za-z0-9][)）]")
_MNEMONIC = re.compile(
    r"(?<![^\s(\"'„“«¿¡-])(?P<before>[^\W_]{0,40})[&_](?P<after>[^\W\d_]+)(?![\w=;])"
)
_LONGEST_LABEL = 100
_SPACES = re.compile(r"[ \t]{2,}")


class _Placeholder(NamedTuple):
    """A placeholder in a text. `key` is its name or position, whatever the syntax."""

    start: int
    end: int
    key: str
    is_number: bool


def _markup_as_read(item: str) -> str | None:
    """What a tag, an entity or `%%` is read as. None means that the item is a placeholder."""
    if item.startswith(("<", "[")):
        if _BLOCK_TAG.match(item):
            return "\n"
        return " " if _BREAK_TAG.match(item) else ""
    if item.startswith("&"):
        return html.unescape(item) if item[1:] in html5 or item[1:2] == "#" else item
    if _READABLE_VARIABLE.fullmatch(item):
        return item
    if item.startswith("{% "):  # A template's statement.
        return ""
    return "%" if item == "%%" else None


def _scan(text: str, other: str) -> tuple[list[Replacement], list[_Placeholder]]:
    """A text's markup with what it is read as, and its placeholders. `other` is the other side."""
    replacements, placeholders = [], []
    in_turn = count(1)
    for start, end in markup.offsets(text):
        item = text[start:end]
        if (read := _markup_as_read(item)) is not None:
            replacements.append(Replacement(start, end, read))
            continue
        if item[1:2] == "{" and item[0] != "{" and item not in other and item[1:] in other:
            start += 1  # The sign is text, as in Turkish "%{level}" for "{level}%".
        if directive := markup.LIKELY_PRINTF.fullmatch(item):
            key = directive["number"] or directive["name"] or str(next(in_turn))
            is_number = directive["conversion"] in "diufeEgG"
        else:
            name = _ARGUMENT_NAME.search(re.split(r"(?<=.)[:!,]", item)[0].removeprefix("$t"))
            key, is_number = name[0] if name else str(next(in_turn) - 1), False
        placeholders.append(_Placeholder(start, end, key, is_number or bool(_NUMERIC.search(item))))
    return replacements, placeholders


def _values(
    source_text: str, source: list[_Placeholder], translation: list[_Placeholder]
) -> dict[str, str]:
    """The value of each placeholder, by its key.

    What only one side has may be plain text, such as the Turkish "%3", so it gets no value. But a
    singular may say its count in words on one side, so such a count is 1.
    """
    values = {one.key: "1" for one in source + translation if one.is_number}
    if not source and len(translation) == 1 and _ONE_THING.match(source_text):
        values[translation[0].key] = "1"
    translated = {one.key for one in translation}
    names, numbers = cycle(_NAMES), cycle(_NUMBERS)
    for one in source:
        if one.key in translated:
            translated.remove(one.key)
            is_number = one.is_number or _COUNTED.match(source_text, one.end)
            values[one.key] = next(numbers if is_number else names)
    return values


def _filled(pair: Part, known: Mapping[str, str]) -> Iterator[Excerpt]:
    """Each side without its tags and entities, and with its placeholders' values."""
    source, translation = pair.source.text, pair.translation.text
    scans = _scan(source, translation), _scan(translation, source)
    values = _values(source, scans[0][1], scans[1][1]) | dict(known)
    for side, (replacements, placeholders) in zip(pair, scans, strict=True):
        for one in placeholders:
            if one.key in values:
                replacements.append(Replacement(one.start, one.end, values[one.key]))
        yield side.replaced(sorted(replacements))


def _substituted(side: Excerpt, pattern: re.Pattern[str], text: str) -> Excerpt:
    return side.replaced(Replacement(*match.span(), text) for match in pattern.finditer(side.text))


def _without_markdown(side: Excerpt) -> Excerpt:
    for pattern in _MARKDOWN:
        markers = []
        for match in pattern.finditer(side.text):
            markers.append(Replacement(match.start(), match.start("text"), ""))
            markers.append(Replacement(match.end("text"), match.end(), ""))
        side = side.replaced(markers)
    return side


def _without_mnemonic(side: Excerpt, other: str) -> Excerpt:
    """A label without its mnemonic. "R&D" has none, nor has a name that `other` keeps."""
    if len(side.text) > _LONGEST_LABEL:
        return side
    side = _substituted(side, _APPENDED_MNEMONIC, "")
    matches = list(_MNEMONIC.finditer(side.text))
    if len(matches) != 1:
        return side
    (match,) = matches
    at, is_capital = match.end("before"), match["after"][0].isupper()
    if is_capital:
        is_mnemonic = not match["before"]
    else:
        is_mnemonic = match[0] not in other and (side.text[at] == "&" or "_" in other)
    return side.replaced([Replacement(at, at + 1, "")]) if is_mnemonic else side


def rendered(pair: Part, values: Mapping[str, str]) -> Part:
    """A pair as it is read. `values` are those of any placeholders whose value is known, by name.

    A pair without markup is unchanged, and so is one in which a side has nothing else.
    """
    if not (_SIGNS.search(pair.source.text) or _SIGNS.search(pair.translation.text)):
        return pair
    sides = []
    for original, side, other in zip(pair, _filled(pair, values), reversed(pair), strict=True):
        if not _WINDOWS_PATH.search(side.text):
            side = _substituted(side, _ESCAPED_LINE_BREAK, " ")
        side = _without_mnemonic(_without_markdown(side), other.text)
        if side.text != original.text:
            side = _substituted(side, _SPACES, " ").stripped()
            if not side.text:
                return pair
        sides.append(side)
    return Part(*sides)

"""ICU messages, whose text depends on a number or a choice: `{n, plural, one {…} other {…}}`."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from pyicumessageformat import Parser

from mtqe.languages import locale_of

Argument = dict[str, Any]  # Its `name`, any `type`, and for a choice its cases as `options`.
Message = list[Any]  # Text and arguments.

_SELECTOR = re.compile(r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,")
_PLURAL_KEY = re.compile(r"zero|one|two|few|many|other|=\d+")
# A plural category is needed if it serves more whole numbers than this, up to 200.
_MOST_UNSERVED = 2


@lru_cache(maxsize=16)
def _parsed(text: str) -> Message | str:
    """The message, or what is wrong with it. Angular leaves `other` out of a `select`."""
    try:
        message: Message = Parser({"require_other": ["plural", "selectordinal"]}).parse(text)
    except SyntaxError as error:
        return str(error)
    return message


def is_message(text: str) -> bool:
    return bool(_SELECTOR.search(text)) and not isinstance(_parsed(text), str)


def _arguments(message: Message) -> Iterator[Argument]:
    for argument in (part for part in message if isinstance(part, dict)):
        yield argument
        for case in argument.get("options", {}).values():
            yield from _arguments(case)


def _general_case(message: Message) -> Iterator[str]:
    for part in message:
        if isinstance(part, str):
            yield part
        elif cases := part.get("options"):
            yield from _general_case(cases.get("other") or cases[max(cases)])
        else:
            yield f"{{{part['name']}}}"


def flattened(text: str) -> str:
    """A message's `other` cases, with its arguments as `{name}`. Any other text is unchanged."""
    message = _parsed(text) if _SELECTOR.search(text) else ""
    return text if isinstance(message, str) else "".join(_general_case(message))


@cache
def _categories(language: str) -> list[str]:
    """The plural category of each whole number up to 200."""
    locale = locale_of(language)
    return [locale.plural_form(number) for number in range(201)] if locale else []


def _missing_categories(cases: dict[str, Message], language: str) -> list[str]:
    unserved = Counter(
        category
        for number, category in enumerate(_categories(language))
        if category not in cases and f"={number}" not in cases
    )
    return [category for category, count in unserved.items() if count > _MOST_UNSERVED]


def _case_problem(argument: Argument, in_source: list[Argument], language: str) -> str:
    """What is wrong with the cases of a translation's `plural` or `select`, if anything."""
    cases = argument["options"]
    source_cases = [
        one["options"] for one in in_source if one["name"] == argument["name"] and "options" in one
    ]
    if argument["type"] == "select":
        unshared = cases.keys() ^ source_cases[0].keys() if source_cases else set()
        return f"only one side has the case {min(unshared)}" if unshared else ""
    if invalid := [key for key in cases if not _PLURAL_KEY.fullmatch(key)]:
        return f"{min(invalid)} is no plural category"
    is_inflected = argument["type"] == "plural" and any(len(own) > 1 for own in source_cases)
    if is_inflected and (missing := _missing_categories(cases, language)):
        return f"it lacks the plural category {missing[0]}"
    return ""


def _selectors(arguments: list[Argument]) -> set[str]:
    return {argument["name"] for argument in arguments if argument.get("type") == "select"}


def difference(source: str, translation: str, language: str) -> str:
    """What the translation of a message gets wrong in its structure, if anything."""
    ours, theirs = _parsed(source), _parsed(translation)
    if isinstance(theirs, str):
        return f"it is no valid ICU message: {theirs}"
    assert not isinstance(ours, str)
    known, used = list(_arguments(ours)), list(_arguments(theirs))
    if unshared := {one["name"] for one in known} ^ {one["name"] for one in used}:
        return f"only one side has the argument {min(unshared)}"
    for argument in used:
        if "options" in argument and (problem := _case_problem(argument, known, language)):
            return problem
    # A language with no plural needs no choice, but a choice by anything else must stay.
    lost = _selectors(known) - _selectors(used)
    return f"it does not choose by {min(lost)}" if lost else ""

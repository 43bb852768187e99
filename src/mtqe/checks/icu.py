"""Checking that the translation of an ICU message has the arguments and cases that it needs."""

import re
from collections import Counter
from functools import cache

from mtqe.languages import locale_of
from mtqe.texts.icu import Argument, Message, arguments_in, parsed

_PLURAL_KEY = re.compile(r"zero|one|two|few|many|other|=\d+")
# A plural category is needed if it serves more whole numbers than this, up to 200.
_MOST_UNSERVED = 2


@cache
def _categories(language: str) -> list[str]:
    """The plural category of each whole number up to 200."""
    locale = locale_of(language)
    return [locale.plural_form(number) for number in range(201)] if locale else []


def _missing_categories(cases: dict[str, Message], language: str) -> list[str]:
    """The plural categories that the language needs and `cases` do not have."""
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
    """The names of the arguments that are a `select`."""
    return {argument["name"] for argument in arguments if argument.get("type") == "select"}


def difference(source: str, translation: str, language: str) -> str:
    """What the translation of a message gets wrong in its structure, if anything."""
    source_message, message = parsed(source), parsed(translation)
    if isinstance(message, str):
        return f"it is no valid ICU message: {message}"
    assert not isinstance(source_message, str)
    known, used = list(arguments_in(source_message)), list(arguments_in(message))
    if unshared := {one["name"] for one in known} ^ {one["name"] for one in used}:
        return f"only one side has the argument {min(unshared)}"
    for argument in used:
        if "options" in argument and (problem := _case_problem(argument, known, language)):
            return problem
    # A language with no plural needs no choice, but a choice by anything else must stay.
    lost = _selectors(known) - _selectors(used)
    return f"it does not choose by {min(lost)}" if lost else ""

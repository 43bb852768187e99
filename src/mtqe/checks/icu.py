"""Checking that the translation of an ICU message has the arguments and cases that it needs."""

import re
from collections import Counter
from functools import cache

from mtqe.checks.differences import surest
from mtqe.formats.rule_names import Reason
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


def _names(message: Message) -> set[str]:
    return {argument["name"] for argument in arguments_in(message)}


def _lost_in_a_case(argument: Argument, source_cases: dict[str, Message], language: str) -> str:
    """An argument that a case of the translation lacks, and the source's same case has."""
    for key, case in argument["options"].items():
        lost = _names(source_cases.get(key) or source_cases.get("other", [])) - _names(case)
        if key != "other" and _categories(language).count(key) <= _MOST_UNSERVED:
            lost.discard(argument["name"])  # It may say its one number in words.
        if lost:
            return f"its case {key} lacks {{{min(lost)}}}"
    return ""


def _case_problem(argument: Argument, in_source: list[Argument], language: str) -> Reason | None:
    """What is wrong with the cases of a translation's `plural` or `select`, if anything."""
    cases = argument["options"]
    source_cases = [
        one["options"] for one in in_source if one["name"] == argument["name"] and "options" in one
    ]
    if argument["type"] == "select":
        if source_cases and (unshared := cases.keys() ^ source_cases[0].keys()):
            return Reason(f"only one side has the case {min(unshared)}")
    elif invalid := [key for key in cases if not _PLURAL_KEY.fullmatch(key)]:
        return Reason(f"{min(invalid)} is no plural category")
    # The rest is bad grammar, or text that may have moved out of the cases.
    if len(source_cases) == 1 and (lost := _lost_in_a_case(argument, source_cases[0], language)):
        return Reason(lost, "medium")
    is_inflected = argument["type"] == "plural" and any(len(own) > 1 for own in source_cases)
    if is_inflected and (missing := _missing_categories(cases, language)):
        return Reason(f"it lacks the plural category {missing[0]}", "medium")
    return None


def _selectors(arguments: list[Argument]) -> set[str]:
    """The names of the arguments that are a `select`."""
    return {argument["name"] for argument in arguments if argument.get("type") == "select"}


def difference(source: str, translation: str, language: str) -> Reason | None:
    """What the translation of a message gets wrong in its structure, if anything."""
    source_message, message = parsed(source), parsed(translation)
    if isinstance(message, str):
        return Reason(f"it is no valid ICU message: {message}")
    assert not isinstance(source_message, str)
    if unshared := _names(source_message) ^ _names(message):
        return Reason(f"only one side has the argument {min(unshared)}")
    known, used = list(arguments_in(source_message)), list(arguments_in(message))
    # A language with no plural needs no choice, but a choice by anything else must stay.
    if lost := _selectors(known) - _selectors(used):
        return Reason(f"it does not choose by {min(lost)}")
    return surest(_case_problem(one, known, language) for one in used if "options" in one)

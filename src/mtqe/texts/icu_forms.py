"""The forms of an ICU message: the texts that it shows for different numbers and choices."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mtqe.texts import icu
from mtqe.texts.excerpts import Excerpt, Part, Replacement

# A number that is in each plural category, in most of the languages that have the category.
_NUMBERS = {"zero": "0", "one": "1", "two": "2", "few": "3", "many": "11"}
# The case that serves in place of one that a message does not have.
_ALIKE = {"zero": "=0", "one": "=1", "two": "=2", "=1": "one"}
# Each form repeats the text around it. Past this product of a pair's length and its number of
# forms, a message is read as it is written.
_MOST_CHARACTERS = 100_000

Selection = dict[str, str]  # The case that is wanted of each choice, by its argument's name.


class Form(NamedTuple):
    """One form of a message on both sides, and the number that each plural argument has in it."""

    part: Part
    numbers: dict[str, str]


@dataclass
class _Argument:
    """A `#`, or an argument with its braces. `cases` is empty unless it is a choice."""

    start: int
    end: int = 0
    name: str = ""
    type: str = ""
    cases: dict[str, "_Case"] = field(default_factory=dict)


@dataclass
class _Case:
    """The offsets of a message or of one case's text, and the arguments in it."""

    start: int
    end: int = 0
    arguments: list[_Argument] = field(default_factory=list)


def _located(text: str) -> _Case:
    """A text's arguments with their offsets. A text that is no message has none."""
    whole = _Case(0, len(text))
    cases: list[_Case] = [whole]  # Those that are open. An argument opens between any two.
    arguments: list[_Argument] = []
    end, key = 0, ""
    for kind, token in icu.tokens(text):
        start, end = end, end + len(token)
        is_in_case = len(cases) > len(arguments)
        if kind == "hash":
            cases[-1].arguments.append(_Argument(start, end, arguments[-1].name, "#"))
        elif kind == "name":
            arguments[-1].name = token
        elif kind == "type":
            arguments[-1].type = token
        elif kind == "selector":
            key = token
        elif (kind, token) == ("syntax", "{") and is_in_case:
            arguments.append(_Argument(start))
            cases[-1].arguments.append(arguments[-1])
        elif (kind, token) == ("syntax", "{"):
            cases.append(_Case(end))
            arguments[-1].cases[key] = cases[-1]
        elif (kind, token) == ("syntax", "}") and is_in_case:
            cases.pop().end = start
        elif (kind, token) == ("syntax", "}"):
            arguments.pop().end = end
    return whole


def _selections(case: _Case) -> Iterator[Selection]:
    """For each case inside this one, the selection that shows it."""
    for argument in case.arguments:
        for key, inner in argument.cases.items():
            for nested in list(_selections(inner)) or [{}]:
                yield nested | {argument.name: key}


def _chosen(argument: _Argument, selection: Selection) -> tuple[str, _Case]:
    """The key and the case that a choice shows."""
    wanted = selection.get(argument.name, "other")
    keys = [wanted, _ALIKE.get(wanted, wanted), "other", *argument.cases]
    return next((key, argument.cases[key]) for key in keys if key in argument.cases)


def _replacements(
    case: _Case, selection: Selection, numbers: dict[str, str]
) -> Iterator[Replacement]:
    """What leaves only the selected cases, with a number for each `#`. It adds to `numbers`."""
    for argument in case.arguments:
        if argument.type == "#":
            yield Replacement(argument.start, argument.end, numbers[argument.name])
        elif argument.cases:
            key, shown = _chosen(argument, selection)
            if argument.type != "select":
                other = str(100 * (len(numbers) + 1))
                number = key[1:] if key.startswith("=") else _NUMBERS.get(key, other)
                numbers.setdefault(argument.name, number)
            yield Replacement(argument.start, shown.start, "")
            yield from _replacements(shown, selection, numbers)
            yield Replacement(shown.end, argument.end, "")


def _shown(
    excerpt: Excerpt, message: _Case, selection: Selection, numbers: dict[str, str]
) -> Excerpt:
    if not message.arguments:
        return excerpt
    form = excerpt.replaced(_replacements(message, selection, numbers))
    return form.replaced(Replacement(*match.span(), "'") for match in re.finditer("''", form.text))


def forms(pair: Part) -> list[Form]:
    """Each form of the translation, beside the source's form for the same case, or its `other`.

    A pair without an ICU message is its own only form.
    """
    source, translation = (_located(side.text) for side in pair)
    selections = list(_selections(translation)) or [{}]
    if len(selections) * (source.end + translation.end) > _MOST_CHARACTERS:
        return [Form(pair, {})]
    found = []
    for selection in selections:
        numbers: dict[str, str] = {}
        # The translation goes first, since its case decides which number both sides show.
        shown = _shown(pair.translation, translation, selection, numbers)
        found.append(Form(Part(_shown(pair.source, source, selection, numbers), shown), numbers))
    return found

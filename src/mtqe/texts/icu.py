"""ICU messages, whose text depends on a number or a choice: `{n, plural, one {…} other {…}}`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pyicumessageformat import Parser

Argument = dict[str, Any]  # Its `name`, any `type`, and for a choice its cases as `options`.
Message = list[Any]  # Text and arguments.

_SELECTOR = re.compile(r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,")
# Angular leaves `other` out of a `select`, so only the two kinds of plural must have it.
_PARSER = Parser({"require_other": ["plural", "selectordinal"]})


@lru_cache(maxsize=16)
def parsed(text: str) -> Message | str:
    """Parse a message. If it is not valid, the result is a string that says why."""
    try:
        message: Message = _PARSER.parse(text)
    except SyntaxError as error:
        return str(error)
    return message


def is_message(text: str) -> bool:
    """Whether the text is a valid message with a `plural` or a `select`."""
    return bool(_SELECTOR.search(text)) and not isinstance(parsed(text), str)


def tokens(text: str) -> list[tuple[str, str]]:
    """A message's tokens, each as its kind and its text. Any other text has none."""
    found: list[dict[str, str]] = []
    if is_message(text):
        _PARSER.parse(text, found)
    return [(token["type"], token["text"]) for token in found]


def arguments_in(message: Message) -> Iterator[Argument]:
    """Every argument of a message, also those inside the cases of others."""
    for argument in (part for part in message if isinstance(part, dict)):
        yield argument
        for case in argument.get("options", {}).values():
            yield from arguments_in(case)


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
    message = parsed(text) if _SELECTOR.search(text) else ""
    return text if isinstance(message, str) else "".join(_general_case(message))

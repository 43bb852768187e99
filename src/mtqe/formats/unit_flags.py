"""The flags that gettext and Weblate put on a unit, such as `c-format` and `max-length:10`."""

import re
from functools import lru_cache

from mtqe.formats import exemptions
from mtqe.formats.rows import Rules

_FLAG = re.compile(r'(?:[^,"]|"(?:[^"\\]|\\.)*+"?)++')  # A quoted value may hold a comma.
_FORMAT = re.compile(r"(?!no-|impossible-|ignore-)(?:possible-)?(.+)-format")
_MAX_LENGTH = re.compile(r'max-length\s*:\s*"?([0-9]{1,9})"?')


def split(text: str) -> tuple[str, ...]:
    """The flags in a list that is separated by commas."""
    return tuple(flag.strip() for flag in _FLAG.findall(text))


@lru_cache(maxsize=256)  # Most units of a file have the same flags.
def rules_of(flags: tuple[str, ...]) -> Rules:
    """The format, the greatest length and the exemptions that a unit's flags state."""
    lengths = (int(match[1]) for match in map(_MAX_LENGTH.fullmatch, flags) if match)
    return Rules(
        formats=tuple(match[1] for match in map(_FORMAT.fullmatch, flags) if match),
        most_characters=min(lengths, default=None),
        exempt=exemptions.of_weblate_flags(flags),
    )

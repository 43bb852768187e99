"""The rules that a file turns off for one of its units, by a comment, a cell or Weblate's flags.

An exemption that is not well formed turns nothing off, and gets a warning.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from mtqe.console import say
from mtqe.formats.rule_names import EVERY_RULE, FLAGS, MODEL_RULES
from mtqe.formats.text import display_name

_NO_RULE: frozenset[str] = frozenset()
KEYWORD = "mtqe-ignore"
_DIRECTIVE = re.compile(
    rf"""(?: ^ | (?<!\b\w)[.!;]\s+ )  # It begins a line or a sentence.
    (?: translators:\s* )?  # xgettext copies the comments that begin so.
    {KEYWORD} (?: (?::\s*{EVERY_RULE})?\.?$ | :\s*(?P<names>\w[\w-]*+(?:[\s,]++\w[\w-]*+)*+) )""",
    re.VERBOSE,
)
_YES, _NO = ("yes", "true", "x", "1", EVERY_RULE), ("", "no", "false", "0")
_OF_WEBLATE = {
    "ignore-same": "copied",
    "ignore-max-length": "too_wide",
    "ignore-check-glossary": "term_missing",
    "ignore-all-checks": EVERY_RULE,
}


@lru_cache(maxsize=1024)  # A job reads its file several times, and should warn once.
def _warn(path: Path, text: str, valid_forms: str) -> None:
    """Warn that `text` is a malformed exemption, and say how to write one."""
    say(f"Warning: {display_name(path)}: {text[:80]!r} turns no rule off. Write {valid_forms}.")


def _rules_in(listed: str) -> frozenset[str]:
    """The rules in a list of names, or none if it has any other word."""
    names = frozenset(re.findall(r"[^\s,;]+", listed))
    return names if names.issubset([*FLAGS, *MODEL_RULES]) else _NO_RULE


def of_comments(lines: Iterable[str], path: Path) -> frozenset[str]:
    """The rules that lines of people's comments name after `mtqe-ignore:`, or all for it alone."""
    exempt = _NO_RULE
    for line in (line.strip() for line in lines if KEYWORD in line.lower()):
        named = [
            _rules_in(directive["names"]) if directive["names"] else frozenset([EVERY_RULE])
            for directive in _DIRECTIVE.finditer(line.lower())
        ]
        if not any(named):
            _warn(path, line, f"`{KEYWORD}` alone, or `{KEYWORD}: copied, numbers_differ`")
        exempt = exempt.union(*named)
    return exempt


def of_cell(cell: str, path: Path) -> frozenset[str]:
    """The rules that a cell of the column `mtqe_ignore` names, or all for `yes`."""
    text = cell.strip().lower()
    if text in _YES:
        return frozenset([EVERY_RULE])
    names = _rules_in(re.sub(r"""[\[\]"']""", " ", text))  # It may be a list in JSON.
    if not names and text not in (*_NO, "[]"):
        _warn(path, cell, "`yes` in mtqe_ignore, or rules such as `copied, numbers_differ`")
    return names


def of_weblate_flags(flags: Iterable[str]) -> frozenset[str]:
    """The rules that Weblate's flags, such as `ignore-same`, turn off."""
    return frozenset(_OF_WEBLATE[flag] for flag in flags if flag in _OF_WEBLATE)

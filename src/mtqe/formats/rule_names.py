"""The rules' names, by which findings are reported and units are exempted, and their levels."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Level = Literal["error", "warning"]
Confidence = Literal["high", "medium", "low"]

# Each flag with its default level, in the order in which a row lists them. An error breaks the
# program or is surely wrong.
_FLAG_LEVELS: dict[str, Level] = {
    "empty": "warning",
    "copied": "warning",
    "wrong_language": "warning",
    "cut_off": "warning",
    "unknown_script": "warning",
    "too_long": "warning",
    "repeated": "warning",
    "numbers_differ": "warning",
    "placeholders_differ": "error",
    "addresses_differ": "warning",
    "term_missing": "warning",
    "too_wide": "error",
    "protected_changed": "error",
}
FLAGS = tuple(_FLAG_LEVELS)
# The flags that a back end raises, with their reasons. `checks/flags.py` raises the others.
MODEL_FLAGS = {
    "unknown_script": "the model cannot read its letters",
    "too_long": "it was scored in parts",
}
MODEL_RULES = "major_error", "not_accepted"
LEVELS: Mapping[str, Level] = _FLAG_LEVELS | dict.fromkeys(MODEL_RULES, "warning")

EVERY_RULE = "all"


class Reason(NamedTuple):
    """Why a segment breaks a rule, and how sure the rule is of that. See `level_of`."""

    text: str
    confidence: Confidence = "high"


def level_of(rule: str, reason: Reason, levels: Mapping[str, Level] = LEVELS) -> Level | None:
    """The level of a finding, or None if `check` does not report it.

    With high confidence it is the rule's level in `levels`, and with medium confidence a warning.
    A reason with low confidence is a flag in machine translation or a crawled corpus, but is
    mostly a false alarm in people's translations.
    """
    if reason.confidence == "low":
        return None
    return levels[rule] if reason.confidence == "high" else "warning"

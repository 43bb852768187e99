"""Wording the reasons of the checks that compare what two texts contain."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from mtqe.formats.rule_names import Confidence, Reason

_CONFIDENCES = get_args(Confidence)  # From the highest to the lowest.


def lacks_and_adds(lost: Iterable[str], added: Iterable[str]) -> str:
    """Such as `lacks %s; adds %d`. What is spelt alike on both sides has only moved."""
    lost_counts, added_counts = Counter(lost), Counter(added)
    if lost_counts == added_counts:
        return f"changes the order of {' '.join(lost_counts)} without numbering them"
    parts = {"lacks": lost_counts - added_counts, "adds": added_counts - lost_counts}
    return "; ".join(f"{verb} {' '.join(items)}" for verb, items in parts.items() if items)


def surest(reasons: Iterable[Reason | None]) -> Reason | None:
    """The first of the reasons with the highest confidence, if there is any."""
    if found := list(filter(None, reasons)):
        return min(found, key=lambda reason: _CONFIDENCES.index(reason.confidence))
    return None

"""The assessment of a segment: its estimate, and every reason why a person should look at it."""

import math
from collections.abc import Collection
from typing import NamedTuple, Self

from mtqe.checks.flags import Reasons, is_within_one_language, prose
from mtqe.estimate import Estimate
from mtqe.formats.rows import is_same_text
from mtqe.formats.rule_names import EVERY_RULE, Reason
from mtqe.texts.segment import Segment

UNSCORED = Estimate(math.nan)  # The estimate of a segment that no model has seen.


class Assessment(NamedTuple):
    """All that is known about a segment. Every output, page and finding is made from this.

    `reasons` has each rule that the segment breaks and is not exempt from: first its flags, and
    then the model's `major_error` and `not_accepted`.
    """

    segment: Segment
    reasons: Reasons
    estimate: Estimate = UNSCORED

    def without(self, rules: Collection[str]) -> Self:
        """The same assessment, without the reasons of these rules."""
        if self.reasons.keys().isdisjoint(rules):
            return self
        kept = {rule: reason for rule, reason in self.reasons.items() if rule not in rules}
        return self._replace(reasons=kept)

    def without_limits_of_the_model(self) -> Self:
        """The same assessment, with only the reasons that are evidence of an error."""
        limits = {"too_long", "not_accepted", "unknown_script"}
        if "unknown_script" in self.reasons:  # The risk of an unreadable text means nothing.
            limits.add("major_error")
        return self.without(limits)


def _is_meant_as_copy(segment: Segment) -> bool:
    """Whether the source is repeated, as its file or a pair like `en-en_GB` says it may be."""
    if not is_same_text(segment.source, segment.translation):
        return False
    if "copied" in segment.rules.exempt or segment.source.strip() in segment.rules.protected:
        return True
    return is_within_one_language(segment, prose(segment.source))


def _major_error_reason(segment: Segment, estimate: Estimate) -> str:
    marked = [
        segment.translation[span.start : span.end]
        for span in estimate.spans or ()
        if span.severity == "major" and span.start < span.end
    ]
    reason = f"risk {estimate.risk:.0%}"
    return f"{reason}; check: {' | '.join(marked)}" if marked else reason


def assess(
    segment: Segment, flags: Reasons, estimate: Estimate, is_no_translation: bool, max_risk: float
) -> Assessment:
    """Assess a scored segment, by adding the model's reasons to those of its `flags`.

    A risk of `max_risk` or more is a major error, unless a flag already explains that risk.
    """
    reasons = dict(flags)
    is_at_risk = estimate.risk is not None and estimate.risk >= max_risk
    if is_at_risk and not (is_no_translation or "empty" in flags or _is_meant_as_copy(segment)):
        reasons["major_error"] = Reason(_major_error_reason(segment, estimate))
    if estimate.decision == "review" and reasons.keys() <= {"too_long"}:
        reasons["not_accepted"] = Reason("the model cannot vouch for it")
    if EVERY_RULE in segment.rules.exempt:
        return Assessment(segment, {}, estimate)
    return Assessment(segment, reasons, estimate).without(segment.rules.exempt)

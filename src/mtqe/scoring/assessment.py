"""The assessment of a segment: its estimate, and every reason why a person should look at it."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, Self

from mtqe.checks.flags import Reasons, prose
from mtqe.checks.no_translation import is_within_one_language
from mtqe.estimate import Estimate
from mtqe.formats.rows import is_same_text
from mtqe.formats.rule_names import EVERY_RULE, Reason
from mtqe.scoring.quotes import quotes
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Spans

UNSCORED = Estimate(math.nan)  # The estimate of a segment that no model has seen.


class Assessment(NamedTuple):
    """All that is known about a segment. Every output, page and finding is made from this.

    `reasons` has each rule that the segment breaks and is not exempt from: first its flags, and
    then the model's `major_error` and `not_accepted`.
    """

    segment: Segment
    reasons: Reasons
    estimate: Estimate = UNSCORED

    @property
    def explained(self) -> Estimate:
        """The estimate with its `reasons`, as the Python interface returns it."""
        if not self.reasons:
            return self.estimate
        texts = {rule: reason.text for rule, reason in self.reasons.items()}
        return replace(self.estimate, reasons=texts)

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


def _major(spans: Spans) -> Spans:
    return tuple(span for span in spans if span.severity == "major")


def _major_error_reason(segment: Segment, estimate: Estimate) -> str:
    """The risk, with the words of the major errors or, if there are none, all marked words."""
    spans, source_spans = estimate.spans or (), estimate.source_spans or ()
    phrases = quotes(segment, _major(spans), _major(source_spans))
    if not phrases:
        phrases = quotes(segment, spans, source_spans)
    return "; ".join([f"risk {estimate.risk:.0%}", *phrases])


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

"""Why a scored row is for review: its flags, its risk, and the model's decision."""

from collections.abc import Mapping

from mtqe.checks import flags
from mtqe.checks.no_translation import is_surely_no_translation
from mtqe.checks.rows import RowChecker
from mtqe.estimate import Estimate
from mtqe.formats.rows import Row, is_same_text
from mtqe.formats.rule_names import EVERY_RULE
from mtqe.pages.review import Assessment
from mtqe.scoring.choices import AT_RISK
from mtqe.texts.segment import Segment


def _is_meant_as_copy(segment: Segment) -> bool:
    """Whether the row repeats its source, as its file or a pair like `en-en_GB` says it may."""
    source, translation = segment.texts
    if not is_same_text(source, translation):
        return False
    if "copied" in segment.rules.exempt or source.strip() in segment.rules.protected:
        return True
    return flags.is_within_one_language(segment, flags.prose(source))


def _major_error(row: Row, estimate: Estimate) -> str:
    spans = (span for span in estimate.spans or () if span.severity == "major")
    words = " | ".join(filter(None, (row.values[1][slice(*span)] for span in spans)))
    return f"risk {estimate.risk:.0%}" + (f"; check: {words}" if words else "")


def assessed(
    row: Row, estimate: Estimate, checker: RowChecker, max_risk: float = AT_RISK
) -> Assessment:
    """A scored row with the reason for each rule that it breaks and is not exempt from."""
    segment = checker.segment(row)
    (reasons,) = flags.reasons([segment], checker.glossary) if estimate.flags else [{}]
    reasons = flags.with_model_flags(reasons, estimate.flags, row.rules)
    if estimate.risk is not None and estimate.risk >= max_risk:
        # The risk of a row that is no translation follows from its flag, and says nothing more.
        is_explained = "empty" in reasons or is_surely_no_translation(segment, reasons)
        if not (is_explained or _is_meant_as_copy(segment)):
            reasons["major_error"] = _major_error(row, estimate)
    if estimate.decision == "review" and not reasons.keys() - {"too_long"}:
        reasons["not_accepted"] = "the model cannot vouch for it"
    exempt = row.rules.exempt
    reasons = {rule: why for rule, why in reasons.items() if exempt.isdisjoint((rule, EVERY_RULE))}
    outputs = estimate.score, estimate.risk, estimate.spans
    return Assessment(segment.languages.pair, reasons, *outputs, bool(estimate.decision))


def evidence_of_errors(reasons: Mapping[str, str]) -> dict[str, str]:
    """The reasons that speak against the translation, and not merely of the model's limits."""
    limits = {"too_long", "not_accepted", "unknown_script"}
    if "unknown_script" in reasons:  # The risk of a text that the model cannot read means nothing.
        limits.add("major_error")
    return {rule: why for rule, why in reasons.items() if rule not in limits}

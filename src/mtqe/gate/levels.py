"""Turning a row's reasons into errors and warnings, as a project's settings say."""

from collections.abc import Collection
from typing import Any

from mtqe.formats.rule_names import LEVELS, Level, Reason, level_of
from mtqe.gate.findings import Finding
from mtqe.gate.settings import OFF, CheckSettings
from mtqe.scoring.assessment import Assessment
from mtqe.texts.segment import Segment


class Levels:
    """The level of each finding. The rules that are `left_out` give none, whatever their level.

    Attributes:
        rules_off: The rules that the settings or the options turn off.
    """

    def __init__(self, settings: CheckSettings, left_out: Collection[str]) -> None:
        self._settings = settings
        self._levels: dict[str, Any] = {**LEVELS, **settings.rules}
        self.rules_off = frozenset(rule for rule, level in settings.rules.items() if level == OFF)
        self._unreported = {"too_long", *self.rules_off, *left_out}  # Being long is no error.

    def _may_fail(self, segment: Segment) -> bool:
        """An unfinished row does not ship, so it fails the check only if that was asked for."""
        return self._settings.unfinished or not segment.rules.is_unfinished

    def level_of(self, segment: Segment, rule: str, reason: Reason) -> Level | None:
        """The level of a finding, or None if it is not reported."""
        level = None if rule in self._unreported else level_of(rule, reason, self._levels)
        return "warning" if level and not self._may_fail(segment) else level

    def findings(self, assessment: Assessment) -> list[Finding]:
        segment, findings = assessment.segment, []
        for rule, reason in assessment.reasons.items():
            if level := self.level_of(segment, rule, reason):
                fails = self._may_fail(segment) and (level == "error" or self._settings.strict)
                findings.append(Finding(segment, rule, reason.text, level, fails))
        return findings

    def reported(self, assessment: Assessment) -> Assessment:
        """The assessment with only the reasons that are findings."""
        rules = {finding.rule for finding in self.findings(assessment)}
        return assessment.without(assessment.reasons.keys() - rules)

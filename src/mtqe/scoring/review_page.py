"""The page that a reviewer works from: every row for review, errors first, with the reasons."""

import heapq
import math
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mtqe import pages
from mtqe.formats import rule_names
from mtqe.formats.rule_names import Level, Reason
from mtqe.formats.text import display_name
from mtqe.languages import Languages, language, subtags
from mtqe.pages.texts import shown
from mtqe.scoring.assessment import Assessment
from mtqe.texts.segment import Segment

# So many of the worst rows are shown even if nothing is known against them.
_WORST_ROWS = 100

LevelOf = Callable[[Segment, str, Reason], Level | None]  # It takes a rule's name and its reason.


def _default_level(segment: Segment, rule: str, reason: Reason) -> Level | None:
    return rule_names.level_of(rule, reason)


class _Listed(NamedTuple):
    """A row of the page. Of two rows with the same level, the greater comes first."""

    has_evidence: bool  # Whether a reason tells of an error, and not only of the model's limits.
    is_finished: bool
    badness: float
    minus_position: int  # So that an earlier row wins a tie.
    assessment: Assessment
    levels: list[Level | None]  # Of each reason.


def _rounded(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else round(value, 3)


@lru_cache(maxsize=1024)
def _pair_name(languages: Languages) -> str:
    """A pair with its scripts and regions, in one spelling: `en-zh_Hant` for `EN` and `zh-hant`."""
    names = []
    for tag in languages:
        others = [part.upper() if len(part) == 2 else part.title() for part in subtags(tag)[1:]]
        names.append("_".join([language(tag), *others]) or "?")
    return "-".join(names) if any(languages) else "unknown"


def _shown_id(segment: Segment) -> str:
    """The unit's id, unless it only repeats the start of the source, as most in a PO file do."""
    unit_id, source = segment.place.unit_id, " ".join(segment.source.split())
    is_repeat = segment.rules.is_gettext and source.startswith(unit_id.removesuffix("…"))
    return "" if is_repeat else unit_id


def _as_json(listed: _Listed) -> list[Any]:
    """A row's values, in the order in which `review.js` reads them."""
    segment, reasons, estimate = listed.assessment
    file, line, _ = segment.place
    place = display_name(file), line, _shown_id(segment), _pair_name(segment.languages)
    numbers = _rounded(estimate.score), _rounded(estimate.risk)
    texts = shown(segment, estimate.spans, estimate.source_spans)
    with_levels = [
        [rule, level or "hint", reason.text]
        for (rule, reason), level in zip(reasons.items(), listed.levels, strict=True)
    ]
    state = ""
    if segment.rules.is_unfinished:
        state = "fuzzy" if segment.translation.strip() else "untranslated"
    return [*place, *numbers, *texts, with_levels, state]


class ReviewPage:
    """Collects the rows for review as they pass. `sign` is 1 if a higher `label` is better."""

    def __init__(self, label: str = "", sign: int = 1, level_of: LevelOf = _default_level) -> None:
        self._label, self._sign, self._level_of = label, sign, level_of
        self._rows, self._scores = 0, array("d")
        self._counts: Counter[str] = Counter()
        self._kept: list[_Listed] = []
        self._worst_others: list[_Listed] = []

    def add(self, assessment: Assessment, is_settled: bool = True) -> None:
        """Count a row, and keep it if it is to be listed.

        `is_settled` says that the row needs no review unless it has a reason. Of the unsettled rows
        without a reason, the worst are listed.
        """
        estimate = assessment.estimate
        self._rows += 1
        self._counts.update(assessment.reasons.keys())
        badness = 0.0
        if not math.isnan(estimate.score):
            self._scores.append(estimate.score)
            badness = -self._sign * estimate.score if estimate.risk is None else estimate.risk
        if is_settled and not assessment.reasons:
            return
        has_evidence = bool(assessment.without_limits_of_the_model().reasons)
        segment = assessment.segment
        is_finished = not segment.rules.is_unfinished
        levels = [self._level_of(segment, *reason) for reason in assessment.reasons.items()]
        listed = _Listed(has_evidence, is_finished, badness, -self._rows, assessment, levels)
        if assessment.reasons:
            self._kept.append(listed)
        elif len(self._worst_others) < _WORST_ROWS:
            heapq.heappush(self._worst_others, listed)
        else:
            heapq.heappushpop(self._worst_others, listed)

    def _summary(self) -> str:
        summary = f"{len(self._kept):,} of {self._rows:,} rows are for review."
        if self._worst_others:
            summary += f" The {len(self._worst_others)} worst of the others are listed too."
        if self._scores:
            summary += f" A {'higher' if self._sign > 0 else 'lower'} {self._label} is better, "
            summary += f"and the mean is {np.mean(self._scores):.3f}."
        return summary

    def write(self, path: Path, name: str, unchecked: Sequence[str] = ()) -> None:
        """Write the page. `unchecked` has a message about each file that could not be checked."""
        counts = [
            [rule.replace("_", " "), f"{rows:,}", f"{rows / self._rows:.1%}"]
            for rule, rows in self._counts.most_common()
        ]
        listed = sorted(self._kept + self._worst_others, reverse=True)
        pages.write(
            path,
            "review.html",
            script="review.js",
            title=f"Review of {name}",
            summary=self._summary(),
            unchecked=unchecked,
            charts=[pages.histogram("Scores", self._label, self._scores)] if self._scores else [],
            counts=[["Reason", "Rows", "Share"], *counts],
            rows=[_as_json(one) for one in listed],
        )

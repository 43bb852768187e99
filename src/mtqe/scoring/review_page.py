"""The page that a reviewer works from: every row for review, worst first, with the reasons."""

import heapq
import math
from array import array
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mtqe import pages
from mtqe.formats.text import display_name
from mtqe.scoring.assessment import Assessment

# So many of the worst rows are shown even if nothing is known against them.
_WORST_ROWS = 100


def _rounded(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else round(value, 3)


def _as_json(assessment: Assessment) -> list[Any]:
    """A row's values, in the order in which `review.js` reads them."""
    segment, reasons, estimate = assessment
    runs = [
        [text, span.severity or "error"] if span else text
        for text, span in pages.marked(segment.translation, estimate.spans)
        if text or span
    ]
    file, line, unit_id = segment.place
    numbers = _rounded(estimate.score), _rounded(estimate.risk)
    place = display_name(file), line, unit_id, segment.languages.pair
    reason_texts = {rule: reason.text for rule, reason in reasons.items()}
    return [*place, *numbers, segment.source, runs, reason_texts]


class ReviewPage:
    """Collects the rows for review as they pass. `sign` is 1 if a higher `label` is better."""

    def __init__(self, label: str = "", sign: int = 1) -> None:
        self._label, self._sign = label, sign
        self._rows, self._scores = 0, array("d")
        self._counts: Counter[str] = Counter()
        self._kept: list[tuple[float, int, list[Any]]] = []
        self._worst_others: list[tuple[float, int, list[Any]]] = []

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
        entry = badness, -self._rows, _as_json(assessment)
        if assessment.reasons:
            self._kept.append(entry)
        elif len(self._worst_others) < _WORST_ROWS:
            heapq.heappush(self._worst_others, entry)
        else:
            heapq.heappushpop(self._worst_others, entry)

    def write(self, path: Path, name: str, unchecked: Sequence[str] = ()) -> None:
        """Write the page. `unchecked` has a message about each file that could not be checked."""
        scores = np.asarray(self._scores)
        summary = f"{len(self._kept):,} of {self._rows:,} rows are for review."
        if self._worst_others:
            summary += f" The {len(self._worst_others)} worst of the others are listed too."
        if len(scores):
            summary += f" A {'higher' if self._sign > 0 else 'lower'} {self._label} is better, "
            summary += f"and the mean is {scores.mean():.3f}."
        counts = [
            [rule.replace("_", " "), f"{rows:,}", f"{rows / self._rows:.1%}"]
            for rule, rows in self._counts.most_common()
        ]
        pages.write(
            path,
            "review.html",
            script="review.js",
            title=f"Review of {name}",
            summary=summary,
            unchecked=unchecked,
            charts=[pages.histogram("Scores", self._label, scores)] if len(scores) else [],
            counts=[["Reason", "Rows", "Share"], *counts],
            rows=[values for _, _, values in sorted(self._kept + self._worst_others, reverse=True)],
        )

"""The page that a reviewer works from: every row for review, worst first, with the reasons."""

import heapq
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mtqe import pages
from mtqe.formats.rows import Row
from mtqe.formats.text import display_name
from mtqe.texts.spans import Spans

# So many of the worst rows are shown even if nothing is known against them.
_WORST_ROWS = 100


class Assessment(NamedTuple):
    """What is known of one row. Without a model, that is only its reasons."""

    lang_pair: str
    reasons: Mapping[str, str]  # Why it is for review, by the name of each rule.
    score: float | None = None
    risk: float | None = None
    spans: Spans | None = None
    is_decided: bool = True  # Whether a row with no reason is known to need no review.


class ReviewPage:
    """Collects the rows for review as they pass. `sign` is 1 if a higher `label` is better."""

    def __init__(self, label: str = "", sign: int = 1) -> None:
        self._label, self._sign = label, sign
        self._rows, self._scores = 0, array("d")
        self._counts: Counter[str] = Counter()
        self._kept: list[tuple[float, int, list[Any]]] = []
        self._worst_others: list[tuple[float, int, list[Any]]] = []

    def add(self, row: Row, found: Assessment) -> None:
        self._rows += 1
        self._counts.update(found.reasons.keys())
        badness = 0.0
        if found.score is not None:
            self._scores.append(found.score)
            badness = -self._sign * found.score if found.risk is None else found.risk
        if not found.reasons and found.is_decided:
            return
        source, translation = row.values
        runs = [
            [text, span.severity or "error"] if span else text
            for text, span in pages.marked(translation, found.spans)
            if text or span
        ]
        numbers = (
            None if value is None else round(value, 3) for value in (found.score, found.risk)
        )
        place = display_name(row.file), row.line, row.unit_id, found.lang_pair
        entry = badness, -self._rows, [*place, *numbers, source, runs, dict(found.reasons)]
        if found.reasons:
            self._kept.append(entry)
        else:
            is_full = len(self._worst_others) >= _WORST_ROWS
            (heapq.heappushpop if is_full else heapq.heappush)(self._worst_others, entry)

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
            rows=[entry[2] for entry in sorted(self._kept + self._worst_others, reverse=True)],
        )

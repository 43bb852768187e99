"""`mtqe score --report`: the distribution of the scores, and the worst rows."""

import heapq
from array import array
from collections import Counter
from pathlib import Path

import numpy as np

from mtqe.data.formats.pieces import Row
from mtqe.data.labels import Label
from mtqe.pages import charts, page
from mtqe.scoring.estimate import Estimate
from mtqe.scoring.stream import Scored

WORST_ROWS = 100


class ScoreReport:
    def __init__(self, label: Label, sign: int) -> None:
        self._label, self._sign = label, sign
        self._scores = array("d")
        self._counts: Counter[str] = Counter()
        self._worst: list[tuple[float, int, Row, Estimate]] = []

    def add(self, scored: Scored) -> Scored:
        for row, estimate in zip(scored[0].rows, scored[1], strict=True):
            self._scores.append(estimate.score)
            self._counts.update(filter(None, [*estimate.flags, estimate.decision]))
            keep = heapq.heappush if len(self._worst) < WORST_ROWS else heapq.heappushpop
            keep(self._worst, (-self._sign * estimate.score, -len(self._scores), row, estimate))
        return scored

    def write(self, path: Path, name: str) -> None:
        scores, label = np.asarray(self._scores), self._label.name
        summary = (
            f"{len(scores):,} rows. A {'higher' if self._sign > 0 else 'lower'} {label} is better."
        )
        counts = [
            [flag.replace("_", " "), f"{rows:,}", f"{rows / len(scores):.1%}"]
            for flag, rows in self._counts.most_common()
        ]
        page.write(
            path,
            "scores.html",
            title=f"Estimated quality of {name}",
            summary=f"{summary} The mean is {scores.mean():.3f}." if len(scores) else summary,
            charts=[charts.histogram("Scores", label, scores)] if len(scores) else [],
            counts=[["Flag or decision", "Rows", "Share"], *counts],
            worst=[entry[2:] for entry in sorted(self._worst, reverse=True)],
        )

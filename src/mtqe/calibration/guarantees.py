"""The statistics behind a calibration: conformal margins, and thresholds with a bounded risk."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from mtqe.metrics import Floats, Rows
from mtqe.metrics.significance import effective_size

# A search for the threshold starts by accepting each of these shares of the rows, and adds _STEP.
_STARTS, _STEP = (0.1, 0.25, 0.5), 0.01


def rows_for_interval(coverage: float) -> int:
    """The fewest rows that give an interval with this coverage."""
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def conformal_margin(errors: Floats, coverage: float) -> float:
    """Split conformal prediction (Lei et al. 2018), on absolute errors."""
    return float(np.sort(np.abs(errors))[math.ceil((len(errors) + 1) * coverage - 1e-9) - 1])


def bounded_margin(
    scores: Floats, labels: Floats, bounds: tuple[float, float], coverage: float
) -> float | None:
    """The conformal margin of intervals that are cut off at `bounds`.

    No such interval holds a label beyond them. If too many are, there is no margin.
    """
    is_within = (bounds[0] <= labels) & (labels <= bounds[1])
    margin = conformal_margin(np.where(is_within, scores - labels, np.inf), coverage)
    return margin if math.isfinite(margin) else None


def rows_for_guarantee(risk: float, confidence: float) -> int:
    """The fewest accepted rows that can prove the risk bound, even if none of them is bad."""
    return math.ceil(math.log((1 - confidence) / len(_STARTS)) / math.log(1 - risk))


def _p_value(bad: NDArray[np.bool_], sources: Rows, risk: float) -> float:
    """The chance of so few bad rows, if the true share of bad ones is `risk`.

    With one row of each source, this is the exact binomial test. Rows of one source may all fail
    together, so the counts are scaled down to the effective sample size.
    """
    scale = effective_size(sources) / len(bad)
    good_rows, bad_rows = scale * (~bad).sum(), scale * bad.sum()
    return float(special.betainc(good_rows, bad_rows + 1, 1 - risk)) if good_rows else 1.0


def risk_threshold(
    goodness: Floats,
    bad: NDArray[np.bool_],
    risk: float,
    confidence: float,
    sources: Rows | None = None,
) -> float | None:
    """The lowest goodness above which the share of bad rows is provably at most `risk`.

    This is Learn then Test (Angelopoulos et al. 2021) with binomial tests. From each start, ever
    more rows are accepted until a test fails. The starts split `1 - confidence` evenly.
    `sources` has a number for each row's source, and is needed only if some rows share one.
    """
    order = np.argsort(-goodness, kind="stable")
    descending, bad = goodness[order], bad[order]
    sources = order if sources is None else sources[order]
    rows, passed, alpha = len(order), [], (1 - confidence) / len(_STARTS)
    for start in _STARTS:
        first = max(round(start * rows), rows_for_guarantee(risk, confidence))
        for candidate in descending[first :: max(1, round(_STEP * rows))]:
            accepted = np.searchsorted(-descending, -candidate)
            if not accepted or _p_value(bad[:accepted], sources[:accepted], risk) > alpha:
                break
            passed.append(float(candidate))
    return min(passed, default=None)


class Evidence(NamedTuple):
    """The rows of one language pair that could be accepted, with at most one of each source."""

    goodness: Floats  # What the decision goes by, turned so that higher is better.
    bad: NDArray[np.bool_]
    sources: Rows  # A number for each row's source, which is the same in every language pair.

    def threshold(self, risk: float, confidence: float) -> float | None:
        return risk_threshold(self.goodness, self.bad, risk, confidence, self.sources)

    def refutes(self, threshold: float, risk: float, confidence: float) -> bool:
        """Whether significantly more than `risk` of the rows above the threshold are bad."""
        bad = self.bad[self.goodness > threshold]
        return bool(stats.binom.sf(bad.sum() - 1, len(bad), risk) <= 1 - confidence)


Thresholds = dict[str, float | None]  # By language pair. With None, no row is accepted.


def separate_thresholds(
    pairs: Mapping[str, Evidence], risk: float, confidence: float
) -> Thresholds:
    """A threshold for each language pair. With this `confidence`, all of them keep the guarantee.

    The pairs split `1 - confidence` evenly, or else one of many would pass by luck. A pair with too
    few rows to pass takes no share.
    """
    fewest = rows_for_guarantee(risk, confidence)
    tested = sum(len(rows.bad) > fewest for rows in pairs.values())
    of_each = 1 - (1 - confidence) / max(1, tested)
    return {pair: rows.threshold(risk, of_each) for pair, rows in pairs.items()}


def shared_thresholds(
    pairs: Mapping[str, Evidence], risk: float, confidence: float
) -> tuple[float | None, Thresholds]:
    """One threshold for the language pairs together, if any is proved, and what each pair gets.

    A pair needs a threshold of its own if there is no shared one, or if its rows refute that.
    Half of `1 - confidence` goes to the shared threshold, and half to the separate ones.
    """
    # A single pair's own threshold is the shared one, so nothing is split.
    of_each_half = 1 - (1 - confidence) / 2 if len(pairs) > 1 else confidence
    together = Evidence._make(map(np.concatenate, zip(*pairs.values(), strict=True)))
    shared = together.threshold(risk, of_each_half)
    thresholds = separate_thresholds(pairs, risk, of_each_half)
    for pair, rows in pairs.items():
        if shared is not None and not rows.refutes(shared, risk, confidence):
            thresholds[pair] = shared
    return shared, thresholds

"""Intervals and thresholds that hold on new rows which are like the rows they were fitted on."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import stats

# The shares of the rows at which a search for the threshold begins, and the size of its steps.
STARTS, STEP = (0.1, 0.25, 0.5), 0.01


def rows_for_interval(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def margin(errors: NDArray[np.float64], coverage: float) -> float:
    """Split conformal prediction (Lei et al. 2018), on absolute errors."""
    return float(np.sort(np.abs(errors))[math.ceil((len(errors) + 1) * coverage - 1e-9) - 1])


def rows_for_promise(risk: float, confidence: float) -> int:
    """Fewer accepted rows prove nothing, even if none of them is bad."""
    return math.ceil(math.log((1 - confidence) / len(STARTS)) / math.log(1 - risk))


def threshold(
    goodness: NDArray[np.float64], bad: NDArray[np.bool_], risk: float, confidence: float
) -> float | None:
    """The lowest goodness above which the share of bad rows is provably at most `risk`.

    This is Learn then Test (Angelopoulos et al. 2021) with exact binomial tests. From each start,
    ever more rows are accepted until a test fails. The starts share the chance of being wrong.
    """
    order = np.argsort(-goodness, kind="stable")
    falling, mistakes = goodness[order], np.concatenate([[0], np.cumsum(bad[order])])
    rows, passed = len(order), []
    for start in STARTS:
        first = max(round(start * rows), rows_for_promise(risk, confidence))
        for candidate in falling[first :: max(1, round(STEP * rows))]:
            accepted = np.searchsorted(-falling, -candidate)
            if stats.binom.cdf(mistakes[accepted], accepted, risk) > (1 - confidence) / len(STARTS):
                break
            passed.append(float(candidate))
    return min(passed, default=None)

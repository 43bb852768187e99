"""What a calibration promises, by seeded simulation against the known truth."""

import numpy as np
import pytest
from scipy import stats

from mtqe.calibration import guarantees
from mtqe.calibration.guarantees import Evidence

RISK, CONFIDENCE = 0.1, 0.9


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("rows", [9, 19, 200])
def test_intervals_cover_what_they_should(rng, rows):
    margins = [guarantees.conformal_margin(rng.normal(size=rows), 0.9) for _ in range(2000)]
    assert np.mean(2 * stats.norm.cdf(margins) - 1) == pytest.approx(0.9, abs=0.007)


@pytest.mark.parametrize("floor", [0, 0.051])
def test_the_promise_is_kept_and_is_of_use(rng, floor):
    """A row's chance of being bad rises from the floor by 0.2, from the best score to the worst."""
    shares = []
    for _ in range(300):
        goodness = rng.random(1000)
        bad = rng.random(1000) < floor + 0.2 * (1 - goodness) ** 2
        found = guarantees.risk_threshold(goodness, bad, 0.05, 0.9)
        shares.append(0 if found is None else 1 - found)
    shares = np.array(shares)
    assert np.mean((shares > 0) & (floor + 0.2 * shares**2 / 3 > 0.05)) <= 0.1
    assert floor or np.median(shares) > 0.6


def test_intervals_that_are_cut_to_a_range_still_cover(rng):
    """4% of the labels lie beyond the range, where plain margins would cover only 86%."""

    def drawn(rows):
        scores = rng.uniform(0, 1, rows)
        return scores, scores + 0.05 * rng.normal(size=rows)

    scores, labels = drawn(20_000)
    covered = []
    for _ in range(200):
        margin = guarantees.bounded_margin(*drawn(300), (0, 1), 0.9)
        low, high = (scores - margin).clip(0, 1), (scores + margin).clip(0, 1)
        covered.append(np.mean((low <= labels) & (labels <= high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.007)
    assert guarantees.bounded_margin(*drawn(300), (0, 0.5), 0.9) is None


def simulated(rng, pairs, same_sources=False):
    """Rows for pairs that are given as (rows, floor, slope).

    A row's chance of being bad is `floor + slope * (1 - goodness)`. With `same_sources`, a source
    fares alike in every pair.
    """
    of_sources, evidence, first = rng.random((2, max(rows for rows, *_ in pairs))), {}, 0
    for number, (rows, floor, slope) in enumerate(pairs):
        goodness, luck = of_sources[:, :rows] if same_sources else rng.random((2, rows))
        bad = luck < floor + slope * (1 - goodness)
        evidence[str(number)] = Evidence(goodness, bad, first + np.arange(rows))
        first += 0 if same_sources else rows
    return evidence


def truth(pairs, thresholds):
    """Each pair's expected number of accepted rows, and the true share of bad ones among them."""
    rows, floors, slopes = np.transpose(pairs)
    shares = np.array([0 if one is None else 1 - one for one in thresholds.values()])
    return rows * shares, floors + slopes * shares / 2


PAIRS = {
    "one": [(300, 0.105, 0)],
    "many": [(300, 0.11, 0)] * 22,
    "of unequal sizes": [(rows, 0.102, 0) for rows in (10, 30, 40, 80, 150, 400, 2000)] * 2,
    "of unequal quality": [(1000, 0.02, 0.3), (300, 0.06, 0.2), *[(100, 0.13, 0.1)] * 8],
    "whose mean is just too high": [(1500, 0.05, 0), *[(150, 0.155, 0)] * 10],
}


@pytest.mark.parametrize("same_sources", [False, True])
@pytest.mark.parametrize("name", PAIRS)
def test_a_promise_about_major_errors_holds_for_the_pairs_together(rng, name, same_sources):
    broken = []
    for _ in range(100):
        evidence = simulated(rng, PAIRS[name], same_sources)
        _, thresholds = guarantees.shared_thresholds(evidence, RISK, CONFIDENCE)
        accepted, risks = truth(PAIRS[name], thresholds)
        broken.append(accepted @ risks > RISK * accepted.sum())
    assert np.mean(broken) <= 1 - CONFIDENCE


@pytest.mark.parametrize("name", PAIRS)
def test_a_promise_about_the_label_holds_for_every_pair_at_once(rng, name):
    broken = []
    for _ in range(100):
        thresholds = guarantees.separate_thresholds(simulated(rng, PAIRS[name]), RISK, CONFIDENCE)
        accepted, risks = truth(PAIRS[name], thresholds)
        broken.append((risks[accepted > 0] > RISK).any())
    assert np.mean(broken) <= 1 - CONFIDENCE


def test_pairs_too_small_to_pass_alone_share_a_threshold(rng):
    shared, thresholds = guarantees.shared_thresholds(
        simulated(rng, [(30, 0, 0.2)] * 40), RISK, CONFIDENCE
    )
    assert shared < 0.5
    assert list(thresholds.values()).count(shared) > 30


@pytest.mark.parametrize("bad_rows", [100, 3000])
def test_a_bad_pair_is_not_accepted_and_does_not_block_a_good_one(rng, bad_rows):
    pairs = [(3000, 0.02, 0), (bad_rows, 0.4, 0)]
    shared, thresholds = guarantees.shared_thresholds(simulated(rng, pairs), RISK, CONFIDENCE)
    assert (shared is None) == (bad_rows == 3000)
    assert thresholds["0"] < 0.05 and thresholds["1"] is None


def test_a_pair_too_small_to_pass_costs_the_others_nothing(rng):
    evidence = simulated(rng, [(500, 0, 0.3), *[(20, 0, 0.3)] * 9])
    thresholds = guarantees.separate_thresholds(evidence, RISK, CONFIDENCE)
    assert thresholds["0"] == evidence["0"].threshold(RISK, CONFIDENCE) is not None

"""Equal systems are seldom told apart and unequal ones are, by seeded simulation."""

import numpy as np
import pytest
from scipy import stats

from mtqe.evaluation.permutation import holm, permutation_p_values
from mtqe.metrics import Gold, Predictions, significance


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("sources", "tolerance"), [(2, 1e-9), (9, 1e-9), (15, 0.015)])
def test_the_permutation_test_is_scipys(rng, sources, tolerance):
    scores = rng.normal(size=(3, sources)) + np.array([[0], [0.3], [1]])
    expected = [
        stats.permutation_test(
            [scores[first] - scores[second]],
            np.mean,
            permutation_type="samples",
            n_resamples=np.inf,
        ).pvalue
        for first, second in ((0, 1), (0, 2), (1, 2))
    ]
    assert permutation_p_values(scores) == pytest.approx(expected, abs=tolerance)


def test_holms_correction():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(("systems", "sources"), [(2, 1), (2, 6), (2, 11), (2, 20), (6, 12)])
def test_equal_systems_have_a_winner_at_most_one_time_in_twenty(rng, systems, sources):
    trials = 400
    draws = rng.exponential(size=(trials, systems, sources)) ** 2
    winners = sum(holm(permutation_p_values(scores)).min() < 0.05 for scores in draws)
    assert stats.binomtest(int(winners), trials, 0.05, "greater").pvalue > 0.05


def test_a_better_system_is_found_among_many(rng):
    scores = rng.normal(size=(30, 100))
    scores[0] += 1.5
    adjusted = holm(permutation_p_values(scores))
    assert adjusted[:29].max() < 0.05 < adjusted[29:].min()


@pytest.mark.parametrize(("sources", "copies", "pairs"), [(10, 1, 1), (12, 20, 1), (30, 1, 6)])
def test_equal_estimators_are_seldom_told_apart(rng, monkeypatch, sources, copies, pairs):
    """Each source comes `copies` times in each of the language `pairs`, with the same values."""
    monkeypatch.setattr(significance, "RESAMPLES", 199)
    rows = np.tile(np.arange(sources), copies * pairs)
    groups = dict(enumerate(np.split(np.arange(len(rows)), pairs)))
    trials, by_bootstrap, by_williams = 60, 0, 0
    for labels, *errors in rng.normal(size=(trials, 3, sources))[:, :, rows]:
        gold, systems = Gold.of(labels, [*map(str, rows)]), labels + np.array(errors)
        first, second = (
            significance.resampled_mean("pearson", Predictions(one), gold, groups)
            for one in systems
        )
        by_bootstrap += first.minus(second).p_value < 0.05
        by_williams += significance.williams_p_value(*systems, labels, first.size) < 0.05
    assert stats.binomtest(max(by_bootstrap, by_williams), trials, 0.05, "greater").pvalue > 0.05

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, matthews_corrcoef

from mtqe import metrics
from mtqe.metrics import significance
from mtqe.metrics.words import best_threshold, mcc_interval, word_metrics


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_tag_figures_are_scikit_learns(rng):
    gold = rng.random(500) < 0.2
    logits = gold + rng.normal(size=500)
    cut, best = best_threshold(logits, gold)
    assert best == pytest.approx(max(matthews_corrcoef(gold, logits > one) for one in logits))
    expected = {"mcc": best, "f1_mult": f1_score(gold, logits > cut, average=None).prod()}
    assert word_metrics(logits > cut, gold) == pytest.approx(expected)


def test_the_bootstrap_interval_is_near_fishers(rng):
    gold = rng.normal(size=1000)
    scores = 50 + gold + rng.normal(size=1000)
    resamples = significance.bootstrap(scores, gold)
    expected = stats.pearsonr(scores, gold).confidence_interval()
    assert significance.confidence_interval(resamples["pearson"]) == pytest.approx(
        expected, abs=0.006
    )
    middles = {name: np.median(values) for name, values in resamples.items()}
    assert middles == pytest.approx(metrics.sentence_metrics(scores, gold), abs=0.005)


def test_an_mcc_interval_is_no_narrower_for_errors_that_come_in_runs(rng):
    gold = rng.random(500) < 0.3
    predicted, rows = gold ^ (rng.random(500) < 0.2), np.arange(500)
    draws = rng.integers(500, size=(1000, 500))
    plain = [np.corrcoef(predicted[at], gold[at])[0, 1] for at in draws]
    in_runs = mcc_interval(predicted.repeat(9), gold.repeat(9), rows.repeat(9))
    assert in_runs == pytest.approx(np.quantile(plain, [0.025, 0.975]), abs=0.015)


def test_williams_rejects_equal_systems_as_often_as_it_should(rng):
    def p_value(noise):
        gold, shared, first, second = rng.normal(size=(4, 200))
        return significance.williams_p_value(
            gold + shared + first, gold + shared + noise * second, gold, 200
        )

    assert np.mean([p_value(1) < 0.05 for _ in range(2000)]) == pytest.approx(0.05, abs=0.015)
    assert np.mean([p_value(3) < 0.05 for _ in range(100)]) > 0.9

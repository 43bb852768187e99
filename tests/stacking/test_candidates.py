import numpy as np
import pytest

from mtqe.labels.labelled import LabelledPairs
from mtqe.stacking.candidates import Candidates, Gains
from mtqe.stacking.weights import ridge
from tests.support import write_lines

ROWS = 500
GOLD, *NOISE = np.random.default_rng(0).normal(size=(5, ROWS))


def features(scores, bad_words=0):
    return np.stack(np.broadcast_arrays(scores, bad_words), 1)


@pytest.fixture
def dev(tmp_path):
    rows = [f"Source {n}\tTarget {n}\t{label}" for n, label in enumerate(GOLD)]
    return LabelledPairs.read(
        [str(write_lines(tmp_path / "dev.tsv", ["src\tmt\tz_mean", *rows]))], None
    )


def test_a_weak_but_different_model_adds_more_than_a_strong_twin(dev):
    strong = GOLD + 0.8 * NOISE[0]
    scores = {"first": strong, "twin": strong + NOISE[1] / 10, "weak": GOLD + 1.3 * NOISE[2]}
    scores["constant"] = np.zeros(ROWS)
    gains = Gains({name: features(own) for name, own in scores.items()}, dev)
    assert gains.of("weak") > 0.02 > 0.002 > abs(gains.of("twin"))
    assert gains.of("first", "twin") > gains.of("weak")
    assert gains.of("constant") == 0


def test_bad_words_count_against_a_score_where_higher_is_better():
    own = features(GOLD + NOISE[0], 0.3 - (GOLD + NOISE[1]) / 20)
    candidates = Candidates.of({"words": own, "plain": features(GOLD + NOISE[2])})
    fit = ridge(candidates.predictions, GOLD)
    weights, intercept = candidates.ensemble(fit)
    assert weights["words"].bad_words < 0 == weights["plain"].bad_words
    scores = own @ weights["words"] + weights["plain"].score * (GOLD + NOISE[2]) + intercept
    assert scores == pytest.approx(fit.predict(candidates.predictions))

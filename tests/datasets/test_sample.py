import pytest

from mtqe.datasets import sample
from mtqe.texts.edits import hter
from tests.support import read_lines


def column(split, name):
    return read_lines(sample.prefix(split).with_suffix(f".{name}"))


def test_the_sample_follows_its_seed(monkeypatch):
    monkeypatch.setattr(sample, "SPLITS", {"parallel": 50, "dev": 20})
    assert sample.generate(1) == sample.generate(1) != sample.generate(2)


def test_no_source_occurs_twice():
    sources = [source for split in sample.SPLITS for source in column(split, "src")]
    assert len(set(sources)) == sum(sample.SPLITS.values())


def test_the_labels_are_the_true_hter():
    labels = list(map(float, column("dev", "hter")))
    true = list(map(hter, column("dev", "mt"), column("dev", "pe")))
    assert labels == pytest.approx(true, abs=1e-6)
    assert 0.15 < labels.count(0) / len(labels) < 0.45


def test_hter_counts_a_shift_once_ignores_case_and_stops_at_one():
    assert hter("c d a b", "A B C D") == 0.25
    assert hter("x y z", "a") == 1

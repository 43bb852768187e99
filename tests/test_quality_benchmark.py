"""The parts of the default model's benchmark that decide what its figures mean."""

import numpy as np
import pytest

from benchmarks.quality import challenge_set, planted_errors
from benchmarks.quality.rated_sets import Agreements, Difference, Rated, RatedSet
from mtqe import Estimate
from tests.support import write_lines


def test_a_paragraph_has_one_error_among_four_right_sentences_of_its_language_pair():
    columns = challenge_set.read("dev")
    made = planted_errors.paragraphs(columns)
    assert {one.rows.index(one.row) for one in made} == set(range(5))
    for row, paragraph in enumerate(made):
        assert len(set(paragraph.rows)) == 5
        assert {columns["lang_pair"][one] for one in paragraph.rows} == {columns["lang_pair"][row]}
        right, wrong = (
            paragraph.text(columns["right"], columns[s], "de") for s in ("right", "wrong")
        )
        assert right.replace(columns["right"][row], columns["wrong"][row]) == wrong != right


@pytest.fixture
def rated_set(tmp_path):
    """Thirty sources in two language pairs. Only the even ones have ratings that differ by 1."""
    lines = [
        f"{pair}\ts{n}\t{'t' * (1 + rank)}\t0\t{-rank * (0.4 if n % 2 else 1)}"
        for pair in ("en-de", "en-ru")
        for n in range(30)
        for rank in range(3)
    ]
    path = write_lines(tmp_path / "dev.tsv", ["lang_pair\tsrc\tmt\tz_mean\tmqm", *lines])
    return RatedSet(str(path), [], Difference("mqm", 1), tokens=200, translations=2)


def test_only_clear_pairs_of_one_source_and_language_pair_count(rated_set):
    rated = Rated.read(rated_set, "dev")
    # The second model has the best two translations the wrong way round.
    models = [[Estimate(score) for score in own * 60] for own in ([3, 2, 1], [2, 3, 1])]
    agreements = Agreements.of(rated, models, 1)
    assert agreements.terms[0, 1].sum() == 2 * 15 * 3
    cells = agreements.figure("set").cells()
    assert cells == ["set", "180", "1.000", "1.000", "0.667 [-0.333, -0.333]", ""]


def test_a_sample_takes_sources_that_count_from_every_language_pair(rated_set):
    sample = Rated.read(rated_set, "dev").sample(rated_set)
    assert set(np.unique(sample.items, return_counts=True)[1]) == {2}
    assert all(int(source[1:]) % 2 == 0 for source in sample.rows.sources)
    assert [len(rows) for rows in sample.rows.by_lang_pair().values()] == [20, 20]

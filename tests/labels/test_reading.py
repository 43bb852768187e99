"""Training and `evaluate` get the same labels from a table."""

import pytest

from mtqe.evaluation.inputs import read_gold
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.labels.labelled import LabelledPairs
from tests.support import write_lines

TABLES = {
    "numbers, and a row with only an id": (
        ["id,src,mt,z_mean", "1,a,b,0.5", "2,,,", "3,c,d,-1"],
        ("z_mean", [0.5, -1], ["b", "d"], [None, None]),
    ),
    "post-edits, which replace other spans": (
        ["src,mt,pe,spans", "a,x y z,x w z,[0:1]", "b,x,,", "c,y,y,[0:1]"],
        ("hter", [0.333333, 0], ["x y z", "y"], [((2, 3),), ()]),
    ),
    "spans with severities": (
        ["src,mt,spans,severities", "a,x y,[0:1] [2:3],major minor", "b,z,,"],
        ("mqm_from_spans", [-6, 0], ["x y", "z"], [((0, 1), (2, 3)), ()]),
    ),
    "a contrast set": (
        ["src,right,wrong", "a,x,y"],
        ("is_right", [1, 0], ["x", "y"], [None, None]),
    ),
}


@pytest.mark.parametrize(("lines", "expected"), TABLES.values(), ids=TABLES)
def test_training_rows_and_gold_agree(tmp_path, lines, expected):
    write_lines(tmp_path / "a.csv", lines)
    data = str(tmp_path / "a.csv")
    rows, gold = LabelledPairs.read([data], None), read_gold(data, None, None, DEFAULT_OPTIONS)
    assert (rows.column, rows.labels.tolist(), rows.translations, rows.spans) == expected
    gold_spans = [one.spans for one in gold.rows]
    assert (gold.label, gold.numbers.tolist(), gold.translations, gold_spans) == expected


def test_a_post_edit_of_a_right_translation_is_compared_with_it(tmp_path):
    write_lines(tmp_path / "a.csv", ["src,right,post_edit", "a,x y,x y", "b,x y,x z"])
    assert LabelledPairs.read([str(tmp_path / "a.csv")], None).labels.tolist() == [0, 0.5]

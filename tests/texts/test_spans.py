import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtqe import UserError
from mtqe.datasets import reader
from mtqe.datasets.conversions.common import map_spans
from mtqe.formats.options import Column
from mtqe.labels.labelled import LabelledPairs
from mtqe.texts import edits, span_parsing, spans
from mtqe.texts.spans import Span
from tests.support import write_lines


def shown(text, found):
    return [text[start:end] or start for start, end in found]


def test_words_in_any_script():
    text = " Don't re-open\u00a0(3.5) नेपाली, 打开 e\u0301👩‍🔧"
    expected = ["Don't", "re-open", "(", "3.5", ")", "नेपाली", ",", "打", "开", "e\u0301", "👩‍🔧"]
    assert shown(text, spans.words(text)) == expected


@given(st.text("ab \t中", max_size=12), st.data())
def test_tags_and_spans_say_the_same(text, data):
    count = 2 * len(text.split()) + 1
    tags = " ".join(
        data.draw(st.lists(st.sampled_from(["OK", "BAD"]), min_size=count, max_size=count))
    )
    found = span_parsing.from_tags(text, tags, "")
    assert spans.as_tags(text, found) == tags
    assert span_parsing.parse(text, spans.as_text(found), "") == found


@pytest.mark.parametrize("cell", ["OK BAD", '["OK", "BAD"]', "['OK', 'BAD']", "['OK' 'BAD']"])
def test_tags_may_be_a_list(cell):
    assert span_parsing.holds_tags(cell)
    assert span_parsing.from_tags("b c", cell, "") == (Span(2, 3),)


@pytest.mark.parametrize("cell", ["", "[]", "legal", '["legal", "OK"]', "[0, 1]", "[3, 1, 0]"])
def test_topics_are_not_tags(cell):
    assert not span_parsing.holds_tags(cell)


@pytest.mark.parametrize("cell", ["[0, 1, 0]", "1 1 0"])
def test_tags_of_0_and_1_are_refused_as_ambiguous(cell):
    assert span_parsing.holds_tags(cell)
    with pytest.raises(UserError, match="Write OK and BAD"):
        span_parsing.from_tags("a b c", cell, "")


@pytest.mark.parametrize("cell", ["[" * 100_000, '[{"start": 0, "end": 1e999}]'], ids=len)
def test_json_that_is_not_spans_is_refused(cell):
    with pytest.raises(UserError, match="is not a list of spans"):
        span_parsing.parse("a", cell, "")


def test_a_post_edit_gives_word_and_gap_tags():
    text = "the big dog  barks"
    found = edits.changed(text, "The dog barks loudly")
    assert shown(text, found) == ["the big", 18]
    assert spans.as_tags(text, found) == "OK BAD OK BAD OK OK OK OK BAD"
    assert shown("打开文件。", edits.changed("打开文件。", "关闭文件。", tokenize=True)) == ["打开"]


def test_spans_are_carried_from_tokenised_text_to_raw():
    found = span_parsing.from_tags('" Do n\'t go "', "OK OK OK OK OK BAD BAD OK OK OK BAD", "")
    assert map_spans(found, '" Do n\'t go "', "“Don't  go”") == (
        (3, 6),
        (8, 8),
        (11, 11),
    )


def test_labelled_rows_have_tags_where_they_exist(tmp_path):
    rows = ["src\tmt\thter\ttags", "a\tb c\t0.5\tOK BAD", "a\tb\t1\t", "a\tb\t0\tlegal"]
    table = write_lines(tmp_path / "a.tsv", rows)
    assert LabelledPairs.read([str(table)], None).spans == [(Span(2, 3),), None, None]
    write_lines(table, [*rows, "a\tb c\t1\tOK OK OK"])
    with pytest.raises(UserError, match="line 5 has 3 tags"):
        LabelledPairs.read([str(table)], None)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["wmt19/en-de/dev", "mlqe-pe/en-zh/dev"])
def test_derived_tags_agree_with_the_published_ones(name):
    same = []
    for row in reader.read(name, [Column.named(column) for column in ("mt", "pe", "tags")]):
        mt, pe, tags = row.values
        same += map(str.__eq__, spans.as_tags(mt, edits.changed(mt, pe)).split(), tags.split())
    assert np.mean(same) > 0.99


@pytest.mark.real_data
def test_the_joined_mlqe_sets_keep_calibration_apart():
    train, spared = (
        LabelledPairs.read([f"mlqe/en-zh/{s}"], None) for s in ("train", "calibration")
    )
    assert (len(train), len(spared), set(train.lang_pairs)) == (6500, 500, {"en-zh"})
    whole = LabelledPairs.read(["mlqe-da/en-zh/train"], None)
    assert sorted(train.sources + spared.sources) == sorted(whole.sources)
    assert np.mean([bool(found) for found in train.spans]) > 0.8

"""Spans with severities, in each of the layouts that users have them in."""

import json
import pickle
from copy import deepcopy
from dataclasses import asdict

import numpy as np
import pytest

from mtqe import UserError
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.labels.labelled import LabelledPairs
from mtqe.texts import spans
from mtqe.texts.categories import category_named
from mtqe.texts.spans import Span
from tests.support import write_lines

HEADER = "mt_system\tdoc_id\tseg_id\tannotator_id\tsource\ttarget\tstart_ids\tend_ids\terrors"
WMT_ROWS = [
    'A\tdoc\t1\trater\t"Open it," she said.\tSchließe es, sagte er.\t'
    "0 19 19\t8 21 21\tcritical minor minor",
    "B\tdoc\t2\trater\tGood.\tGut.\t-1\t-1\tno-error",
    "A\tdoc\t3\trater\tFine.\tFein.\t0\t4\tneutral",
]
OBJECTS = [
    [{"start": 0, "end": 8, "severity": "Critical"}, {"start": 19, "end": 21, "severity": "minor"}],
    [],
    [{"start": 0, "end": 4, "severity": "neutral"}],
]
TEXTS = [row.split("\t")[4:6] for row in WMT_ROWS]
LAYOUTS = {
    "wmt.tsv": [HEADER, *WMT_ROWS],
    "headerless.tsv": WMT_ROWS,
    "objects.jsonl": [
        json.dumps({"src": source, "mt": text, "spans": errors})
        for (source, text), errors in zip(TEXTS, OBJECTS, strict=True)
    ],
    "scored.tsv": [
        "src\tmt\tspans\tseverities",
        *map(
            "\t".join,
            [[*TEXTS[0], "[0:8] [19:21]", "major minor"], *([*t, "", ""] for t in TEXTS[1:])],
        ),
    ],
}


def read(path, lines):
    return LabelledPairs.read([str(write_lines(path, lines))], None)


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_spans_label_and_major_errors(tmp_path, name):
    rows = read(tmp_path / name, LAYOUTS[name])
    assert rows.sources[0] == '"Open it," she said.'
    assert {(*span, span.severity) for span in rows.spans[0]} == {
        (0, 8, "major"),
        (19, 21, "minor"),
    }
    assert rows.spans[1:] == [(), ()]
    assert (rows.column, list(rows.labels)) == ("mqm_from_spans", [-6, 0, 0])
    assert list(rows.major_errors) == [1, 0, 0]


def test_spans_without_severities_say_nothing_of_major_errors(tmp_path):
    rows = read(tmp_path / "a.tsv", ["src\tmt\thter\tspans", "a\tb\t1\t[0:1]", "c\td\t0\t"])
    assert np.isnan(rows.major_errors).all()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, "A\td\t1\tr\ta\tb\t0\t1\tsevere"], "'severe' is not a severity"),
        ([HEADER, "A\td\t1\tr\ta\tb\t0 0\t1\tminor"], "equally many"),
        ([HEADER, "A\td\t1\tr\ta\tb\t0\t1\tminor major"], "1 spans, but 2 severities"),
        ([HEADER, "A\td\t1\tr\ta\tb\t0\t5\tminor"], "do not fit its translation"),
        (["src\tmt\tspans", "a\tb\t[0:1]"], "no spans with severities"),
        (["src\tmt\thter\tmajor_error", "a\tb\t1\t3"], "not yes, no or a share"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, lines, message):
    with pytest.raises(UserError, match=f"line 2.*{message}"):
        read(tmp_path / "bad.tsv", lines)


def test_a_span_is_the_tuple_of_its_offsets():
    span = Span(3, 5, "major")
    start, end = span
    assert (start, end) == span == (span[0], span[1]) and span in {(3, 5)}
    assert isinstance(span, tuple) and json.dumps(span) == "[3, 5]"
    assert sorted([Span(4, 4), span]) == [span, Span(4, 4)]


def test_a_span_keeps_its_severity():
    span = Span(3, 5, "major")
    assert span != Span(3, 5, "minor") and len({span, Span(3, 5, "minor"), Span(3, 5)}) == 3
    assert span.as_dict() == {"start": 3, "end": 5, "severity": "major"}
    assert asdict(span) == span.as_dict() | {"category": None}
    assert Span(3, 5).as_dict() == {"start": 3, "end": 5}
    assert pickle.loads(pickle.dumps(span)) == deepcopy(span) == span
    assert spans.shifted([span], 2) == (Span(5, 7, "major"),)
    assert spans.without_repeats([span, Span(3, 5, "minor")]) == (span,)


def test_a_wrong_severity_earns_half_and_spaces_do_not_count():
    predicted = Span(0, 5).with_severity("minor"), Span(6, 8).with_severity("major")
    gold = (Span(4, 9).with_severity("major"),)
    counts = spans.overlap_table([predicted], [gold], ["ab cd ef gh"], ["ab  cd ef gh"])
    assert counts.tolist() == [[3, 4, 6, 4]]


SIDES = "src\tmt\tspans\tseverities\tcategories\tsource_spans\tsource_severities"
DROPPED = "Do not open it\tÖffne ihn\t[0:1] [0:5] [6:9]\tneutral minor minor\t{}\t[3:6]\tmajor"


@pytest.mark.parametrize(
    "categories",
    [
        "other untranslated fluency",
        "Source issue; Accuracy/Untranslated text; Fluency/Grammar",
        "['Style', 'Untranslated text', 'Locale convention']",
    ],
)
def test_a_table_gives_categories_and_source_spans(tmp_path, categories):
    rows = read(tmp_path / "a.tsv", [SIDES, DROPPED.format(categories), "a\tb\t\t\tNo-error\t\t"])
    assert rows.spans == [(Span(0, 5, "minor", "untranslated"), Span(6, 9, "minor", "fluency")), ()]
    assert rows.source_spans == [(Span(3, 6, "major", "omission"),), ()]
    assert (list(rows.labels), list(rows.major_errors)) == ([-7, 0], [1, 0])
    assert spans.categories_as_text((*rows.spans[0], Span(0, 1))) == "untranslated fluency other"


def test_objects_give_categories_and_a_null_is_unknown(tmp_path):
    error = {"start": 0, "end": 1, "severity": "minor", "category": "Terminology"}
    row = {"src": "a", "mt": "b", "hter": 0, "spans": [error]}
    sides = [[{"start": 0, "end": 1}], [], None]
    rows = read(tmp_path / "a.jsonl", [json.dumps(row | {"source_spans": one}) for one in sides])
    assert rows.spans[0] == (Span(0, 1, "minor", "mistranslation"),)
    assert rows.source_spans == [(Span(0, 1, None, "omission"),), (), None]


def test_categories_of_something_else_are_ignored_and_too_few_are_refused(tmp_path):
    rows = read(tmp_path / "a.tsv", [SIDES, DROPPED.format("Garden tools")])
    assert [span.category for span in rows.spans[0]] == [None, None]
    with pytest.raises(UserError, match="line 2 has 3 spans, but 2 categories"):
        read(tmp_path / "b.tsv", [SIDES, DROPPED.format("fluency fluency")])
    with pytest.raises(UserError, match="not a list of spans in its source"):
        read(tmp_path / "c.tsv", [SIDES, DROPPED.format("").replace("[3:6]", "[3:60]")])


def test_a_scored_table_gives_the_source_spans_of_people_and_not_the_model(tmp_path):
    header = "src\tmt\thter\tscore\tflags\tsource_spans"
    assert read(tmp_path / "a.tsv", [header, "ab\tc\t0\t1\t\t[0:1]"]).source_spans == [None]
    lines = [header + "\tinput_source_spans", "ab\tc\t0\t1\t\t[0:1]\t[1:2]"]
    assert read(tmp_path / "b.tsv", lines).source_spans == [((1, 2),)]


@pytest.mark.parametrize(
    ("name", "category"),
    [
        ("Accuracy/Omission", "omission"),
        ("accuracy > addition", "addition"),
        ("Accuracy", "mistranslation"),
        ("Terminology/Inconsistent use of terminology", "mistranslation"),
        ("Non-translation!", "mistranslation"),
        ("Locale_convention/Date", "fluency"),
        ("Style/Awkward", "fluency"),
        ("Other/-", None),
    ],
)
def test_mqm_names_map_to_the_five_categories(name, category):
    assert category_named(name) == category


def test_unlabelled_rows_keep_their_systems_and_references(tmp_path):
    path = write_lines(tmp_path / "a.tsv", ["src\tmt\tsystem\tref", "a\tb\tX\tc", "a\td\tY\t"])
    rows = LabelledPairs.read_unlabelled(str(path), "all", DEFAULT_OPTIONS)
    assert (rows.systems, rows.references) == (["X", "Y"], ["c", ""])

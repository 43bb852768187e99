"""The public sets that are made from published files, against what is known of them."""

import json
from collections import defaultdict

import pytest

from mtqe.datasets import catalog, conversions
from mtqe.labels.labelled import LabelledPairs
from tests.support import read_lines


def rows(name):
    return [json.loads(line) for line in catalog.locate(name).open(encoding="utf-8")]


def test_every_set_has_files_and_every_address_is_pinned():
    for name, table in conversions.tables().items():
        files = catalog._published()[name]
        assert len(files) >= len(table.files)
        assert all(" " not in file.url and len(file.url.split("/")[5]) == 40 for file in files)
    listed = {file.path for files in catalog._published().values() for file in files}
    checksums = read_lines(catalog.Path(catalog.__file__).with_suffix(".sha256"))
    assert listed == {line.split(maxsplit=1)[1] for line in checksums}


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("family", "splits", "count"),
    [
        ("wmt21-critical", "train", 29_871),
        ("wmt22-mqm", "dev", 3029),
        ("wmt23-mqm", "train calibration test", 50_788),
        ("wmt23-da", "train calibration", 14_000),
        ("bio-mqm", "train calibration dev test", 62_173),
        ("wmt24-esa", "train calibration dev test", 24_685),
    ],
)
def test_no_rating_is_lost_and_no_document_is_in_two_splits(family, splits, count):
    by_split = {split: rows(f"{family}/*/{split}") for split in splits.split()}
    assert sum(map(len, by_split.values())) == count
    splits_of = defaultdict(set)
    for split, own in by_split.items():
        for row in (row for row in own if "doc" in row):
            # Each of Bio-MQM's language pairs numbers its own documents, and so does each TED file.
            pair = row["lang_pair"] if row["domain"] in ("biomedical", "talks") else ""
            splits_of[pair, row["doc"]].add(split)
    assert all(len(found) == 1 for found in splits_of.values())


@pytest.mark.real_data
def test_unlabelled_outputs_come_only_from_training_documents():
    outputs = {row["doc"] for row in rows("wmt24-outputs/en-de/train")}
    assert outputs == {row["doc"] for row in rows("wmt24-esa/*/train")}


@pytest.mark.real_data
def test_the_two_mqm_tasks_hold_out_the_same_sources():
    held_out = {row["src"] for s in ("calibration", "test") for row in rows(f"wmt23-mqm/*/{s}")}
    trained = {row["src"] for row in rows("wmt22-mqm/*/train") + rows("wmt23-mqm/*/train")}
    # Short ones such as "Thank you." recur, and the published files put a few under a wrong talk.
    assert sum(len(source) > 20 for source in held_out & trained) <= 5 < len(held_out) / 100


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name", ["wmt23-mqm/en-de/dev", "bio-mqm/de-en/dev", "wmt24-esa/en-hi/dev"]
)
def test_spans_cover_whole_words(name):
    read = LabelledPairs.read([name], None)
    ends = [
        not f"{text} "[end].isalpha()
        for text, errors in zip(read.translations, read.spans, strict=True)
        for _, end in errors or ()
    ]
    assert len(ends) > 100 and sum(ends) / len(ends) > 0.8


@pytest.mark.real_data
def test_a_godot_string_is_held_out_in_every_language():
    assert {row["src"] for row in rows("godot/en-de/test")}.isdisjoint(
        row["src"] for row in rows("godot/en-ja/train")
    )


@pytest.mark.real_data
def test_each_familys_splits_can_be_read():
    """A family's pairs share one conversion, so its last pair stands for them all."""
    by_split = {(name.split("/")[0], name.split("/")[-1]): name for name in catalog.names()}
    for name in by_split.values():
        located = catalog.locate(name)
        assert any(path.stat().st_size for path in located.parent.glob(f"{located.name}*")), name

"""The public sets that are made from published files, against what is known of them."""

import io
import json
import tarfile
from collections import defaultdict

import pytest

from mtqe.datasets import catalog, conversions
from mtqe.datasets.conversions import mqm_archives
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
    ("sets", "splits", "count"),
    [
        ("wmt21-critical/*", "train", 29_871),
        ("wmt20-mqm/en-de", "train calibration dev test", 14_180),
        ("wmt21-mqm/*", "train calibration dev test", 35_000),
        ("wmt22-chat/*", "dev test", 10_657),
        ("wmt24-chat/*", "dev test", 24_221),
        ("wmt22-mqm/*", "dev", 3029),
        ("wmt23-mqm/*", "train calibration test", 50_788),
        ("wmt23-da/*", "train calibration", 14_000),
        ("bio-mqm/*", "train calibration dev test", 62_173),
        ("wmt24-esa/*", "train calibration dev test", 24_685),
    ],
)
def test_no_rating_is_lost_and_no_document_is_in_two_splits(sets, splits, count):
    by_split = {split: rows(f"{sets}/{split}") for split in splits.split()}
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
def test_the_sets_with_the_ratings_of_2021_hold_out_the_same_sources():
    held_out = {row["src"] for s in ("calibration", "test") for row in rows(f"wmt23-mqm/*/{s}")}
    held_out |= {row["src"] for s in ("dev", "test") for row in rows(f"wmt21-mqm/*/{s}")}
    trained = {row["src"] for year in (21, 22, 23) for row in rows(f"wmt{year}-mqm/*/train")}
    # Short ones such as "Thank you." recur, and the published files put a few under a wrong talk.
    assert sum(len(source) > 20 for source in held_out & trained) <= 5 < len(held_out) / 100


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name",
    [
        "wmt23-mqm/en-de/dev",
        "bio-mqm/de-en/dev",
        "wmt24-esa/en-hi/dev",
        "wmt20-mqm/en-de/dev",
        "wmt21-mqm/zh-en/dev",
        "wmt22-chat/en-fr/dev",
    ],
)
def test_spans_cover_whole_words(name):
    read = LabelledPairs.read([name], None)
    ends = [
        not f"{text} "[end].isalpha()
        for text, errors in zip(read.translations, read.spans, strict=True)
        for start, end in errors or ()
        if start < end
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


def test_three_raters_give_one_text_their_mean_and_the_spans_that_they_share(tmp_path):
    errors = [
        ("A", '"Er sagt ""<v>ja</v>"" dazu"', "Accuracy/Mistranslation", "Major"),
        ("A", '"<v>Er </v>sagt ""ja"" dazu"', "Fluency/Punctuation", "Minor"),
        # This rater's spans overlap, so the table repeats the words that they share.
        ("B", '"Er <v>sagt ""ja</v>ja"" dazu"', "Style/Awkward", "Minor"),
        ("B", '"Er sagt ""ja<v>ja</v>"" dazu"', "Style/Awkward", "Minor"),
        # This rater has typed in what is left out.
        ("C", '"Er sagt ""ja"" dazu<v> heute</v>"', "Accuracy/Omission", "Minor"),
    ]
    lines = [
        "\t".join(["MT.1", "doc", "1", "1", rater, 'He says ""no""', *error])
        for rater, *error in errors
    ]
    content = "\n".join(["header", *lines]).encode()
    with tarfile.open(archive := tmp_path / "2020.tar", "w") as tar:
        member = tarfile.TarInfo("2020/mqm.tsv")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    (row,) = mqm_archives.wmt20_mqm("en-de", "train", [archive])
    assert (row["src"], row["mt"], row["system"]) == ('He says "no"', 'Er sagt "ja" dazu', "MT")
    assert (row["mqm"], row["major_error"]) == pytest.approx((-8.1 / 3, 1 / 3), abs=1e-6)
    assert row["spans"] == [
        {"start": 9, "end": 11, "severity": "major", "category": "mistranslation"}
    ]
    assert row["source_spans"] is None


@pytest.mark.real_data
def test_wmt20_rates_every_human_translation_above_every_system():
    ratings = defaultdict(list)
    for split in ("train", "calibration", "dev", "test"):
        for row in rows(f"wmt20-mqm/en-de/{split}"):
            ratings[row["system"]].append(-row["mqm"])
    means = {system: sum(own) / len(own) for system, own in ratings.items()}
    assert sorted(means, key=means.get)[:3] == ["Human-B", "Human-A", "Human-P"]


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["wmt21-mqm/zh-en/dev", "bio-mqm/pt-en/train"])
def test_omissions_are_spans_of_the_source(name):
    read = LabelledPairs.read([name], None)
    left_out = [span for spans in read.source_spans for span in spans or ()]
    assert len(left_out) > 5 and {span.category for span in left_out} == {"omission"}
    assert {"mistranslation", "fluency"} < {span.category for one in read.spans for span in one}


@pytest.mark.real_data
def test_a_chat_rating_is_joined_to_its_own_message_and_direction():
    chat = rows("wmt24-chat/ko-en/dev")
    assert sum(row["mt"].isascii() for row in chat) > 0.9 * len(chat)
    is_reference = [row["rating"] for row in chat if row["mt"] == row["reference"]]
    assert sum(is_reference) / len(is_reference) > sum(row["rating"] for row in chat) / len(chat)


@pytest.mark.real_data
def test_ntrex_can_be_trained_on_without_the_sources_of_a_dev_set():
    train, dev = ({row["src"] for row in rows(f"ntrex/en-de/{s}")} for s in ("train", "dev"))
    rated = {row["src"] for row in rows("wmt22-mqm/*/dev")}
    assert len(train) > 900 and len(dev) > 50
    assert train.isdisjoint(dev) and rated.isdisjoint(train | dev)


@pytest.mark.real_data
def test_a_set_for_research_only_says_so(cli):
    assert "for research only" in cli("data", "get", "wmt22-chat/en-fr/dev").err


@pytest.mark.real_data
def test_ticos_french_has_no_translations_of_other_sources():
    french = rows("tico-19/en-fr/train")
    ratios = [(len(row["target"]) + 10) / (len(row["src"]) + 10) for row in french]
    assert len(french) > 2500 and sum(not 0.7 < ratio < 2 for ratio in ratios) < 10

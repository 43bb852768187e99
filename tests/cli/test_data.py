import json
import re

import pytest

from mtqe.datasets import catalog
from mtqe.formats.options import label_column
from mtqe.formats.text import existing
from mtqe.labels.labelled import LabelledPairs
from mtqe.models.translator import Translator
from mtqe.perturbation.kinds import KINDS
from mtqe.texts import span_parsing
from tests import hugging_face
from tests.support import numbers, read_lines, write_lines


@pytest.fixture
def synthesize(cli, tmp_path):
    def run(sources, references, *how):
        files = write_lines(tmp_path / "src", sources), write_lines(tmp_path / "ref", references)
        out = tmp_path / "out.jsonl"
        assert (
            cli("data", "synthesize", "-s", files[0], "-r", files[1], "-o", out, *how).status == 0
        )
        return [json.loads(line) for line in read_lines(out)]

    return run


def test_label_gives_hter(cli, tmp_path):
    mt, pe = (
        write_lines(tmp_path / "mt", ["a b x.", ""]),
        write_lines(tmp_path / "pe", ["a b c.", "a"]),
    )
    assert cli("data", "label", "-t", mt, "-p", pe).out == "0.333333\n1.000000\n"
    assert cli("data", "label", "-t", mt, "-p", pe, "--tokenize").out == "0.250000\n1.000000\n"


def test_text_without_spaces_is_not_one_word(cli, tmp_path):
    mt = write_lines(tmp_path / "mt", ["请打开文件", "请 打开 文件", "กขคง"])
    pe = write_lines(tmp_path / "pe", ["请打开文档", "请 打开 文档", "กขคจ"])
    assert cli("data", "label", "-t", mt, "-p", pe).out.split() == [
        "0.200000",
        "0.333333",
        "0.250000",
    ]


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["wmt19/en-de/dev", "wmt19/en-ru/dev", "mlqe-pe/ro-en/dev"])
def test_label_reproduces_the_published_labels(cli, name):
    mt, pe = (existing(catalog.locate(name).with_suffix(end)) for end in (".mt", ".pe"))
    labels = list(map(float, cli("data", "label", "-t", mt, "-p", pe).out.split()))
    assert labels == pytest.approx(numbers(name, label_column(None)), abs=1e-5)


def test_another_systems_output_is_labelled_and_can_be_trained_on(synthesize, tmp_path):
    moses = write_lines(tmp_path / "moses", ["eins , drei ."])
    rows = synthesize(["One, two."], ["Eins, zwei."], "-t", moses)
    assert rows == [{"src": "One, two.", "mt": "eins , drei .", "pe": "Eins, zwei.", "hter": 0.25}]
    assert LabelledPairs.read([str(tmp_path / "out.jsonl")], None).labels.tolist() == [0.25]


def test_a_translators_output_stays_with_its_source(synthesize, text, tmp_path):
    folder = hugging_face.t5(tmp_path / "t5", text)
    sources, references = (read_lines(text / f"dev.{side}")[:6] for side in ("src", "pe"))
    rows = synthesize(sources, references, "--translator", folder)
    assert [row["src"] for row in rows] == sources
    assert [row["mt"] for row in rows] == Translator(folder, "en-de")(sources[::-1])[::-1]
    assert len({row["mt"] for row in rows}) > 1


def test_translating_says_how_far_it_is(cli, text, tmp_path, monkeypatch):
    monkeypatch.setattr("mtqe.perturbation.synthesis.CHUNK_ROWS", 2)
    monkeypatch.setattr("mtqe.console.SECONDS_BETWEEN_LINES", 0)
    lines = write_lines(tmp_path / "lines", read_lines(text / "dev.src")[:5])
    how = "--translator", hugging_face.t5(tmp_path / "t5", text), "-o", tmp_path / "out.tsv"
    said = cli("data", "synthesize", "-s", lines, "-r", lines, *how).err
    assert re.findall(r"Making rows: (\d) rows", said) == ["2", "4", "5"]


def test_damage_keeps_the_sources_in_order_and_marks_its_errors(synthesize, text):
    sources, references = (read_lines(text / f"parallel.{side}") for side in ("src", "pe"))
    rows = synthesize(sources, references, "--damage")
    assert [row["src"] for row in rows] == sources
    assert {row["damage"] for row in rows} >= {"negation", "number", "word", "omission", "cut"}
    for row, good in zip(rows, references, strict=True):
        assert row["mt"] != good
        assert row["badness"] == KINDS[row["damage"]].badness > 0
        assert row["severity"] == ("minor" if row["damage"] in ("form", "order") else "major")
        assert span_parsing.parse(row["mt"], row["spans"], "")


def test_synthesize_needs_one_method_and_a_table(refusal):
    start = "data", "synthesize", "-s", "a", "-r", "b", "-o"
    assert "one of --translator" in refusal(*start, "out.tsv")
    assert "should end in one of .tsv" in refusal(*start, "out", "--damage")


@pytest.mark.parametrize("command", ["label -s a -t a -p a", "synthesize -s a -r a -t a"])
def test_files_are_read_in_a_stated_encoding_and_kept(cli, refusal, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_bytes("Größe\n".encode("cp1252"))
    start = "data", *command.split(), "-o", "out.jsonl"
    assert "--encoding cp1252" in refusal(*start)
    cli(*start, "--encoding", "cp1252")
    assert json.loads(read_lines(tmp_path / "out.jsonl")[0])["mt"] == "Größe"
    (tmp_path / "out.jsonl").unlink()
    (tmp_path / "out.jsonl").symlink_to("a")
    assert "would overwrite an input or another output" in refusal(*start)

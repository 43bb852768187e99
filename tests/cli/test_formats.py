"""What `score` and `filter` write."""

import gzip
import json
import shutil
import statistics
import subprocess
import sys

import openpyxl
import psutil
import pytest

from mtqe.datasets import reader
from mtqe.formats.options import DEFAULT_OPTIONS
from tests.formats.test_bilingual import EXPECTED
from tests.support import columns, read_lines, scores, write_lines


@pytest.fixture(scope="module")
def rows(text):
    sources, translations, _ = columns(text, "dev")
    return list(zip(sources, translations, strict=True))[:20]


@pytest.fixture(scope="module")
def expected(model, rows):
    return [round(score, 6) for score in scores(model, *zip(*rows, strict=True))]


@pytest.fixture
def table(tmp_path, rows):
    lines = (f"{at + 5}\t{'AB'[at % 2]}\t{source}\t{mt}" for at, (source, mt) in enumerate(rows))
    return write_lines(tmp_path / "in.tsv", ["segid\tSystem\tsrc\tmt", *lines])


def objects(out):
    return [json.loads(line) for line in out.splitlines()]


def test_a_submission_to_wmt20_can_be_evaluated(cli, refusal, model, table, expected, tmp_path):
    assert "--lang-pair" in refusal("score", table, "-m", model, "--format", "wmt")
    out = tmp_path / "predictions.txt"
    cli("score", table, "-m", model, "--format", "wmt", "--lang-pair", "en-de", "-o", out)
    assert read_lines(out)[1].split("\t")[:3] == ["en-de", "mtqe", "6"]
    gold = write_lines(tmp_path / "gold", expected)
    assert json.loads(cli("evaluate", "--gold", gold, out, "--json").out)["mae"] < 1e-6


def test_a_submission_repeats_no_id(cli, model, tmp_path):
    def ids(*rows):
        lines = ["lp,system,segid,src,mt", *(f"{row},a house,ein Haus" for row in rows)]
        out = cli("score", write_lines(tmp_path / "a.csv", lines), "-m", model, "--format", "wmt")
        return [line.split("\t")[2] for line in out.out.splitlines()]

    assert ids("en-de,A,7", "en-de,A,8", "en-de,B,7") == ["0", "1", "2"]
    assert ids("en-de,A,7", "en-zh,A,7") == ["7", "7"]


def test_the_lowest_hter_ranks_first(cli, model, table):
    found = objects(cli("score", table, "-m", model, "--rank", "--format", "jsonl").out)
    assert [row["segid"] for row in found] == [str(at) for at in range(5, 25)]
    for row in found:
        assert row["rank"] == 1 + sum(other["score"] < row["score"] for other in found)


def test_means_by_a_column(cli, refusal, model, table, expected):
    command = "score", table, "-m", model, "--format", "jsonl", "--rank", "--mean-by"
    first, second = objects(cli(*command, "system").out)
    assert (first["system"], first["rows"], second["system"]) == ("A", 10, "B")
    assert second["score"] == pytest.approx(statistics.mean(expected[1::2]), abs=2e-6)
    assert first["rank"] == 1 + (second["score"] < first["score"])
    assert "no 'doc' to take means by" in refusal(*command, "doc")


def test_a_workbook_is_scored_and_filtered(cli, model, table, expected, tmp_path):
    cli("score", table, "-m", model, "-o", tmp_path / "a.xlsx")
    cli("filter", tmp_path / "a.xlsx", "-m", model, "--best-share", 0.1, "-o", tmp_path / "b.xlsx")
    header, *kept = openpyxl.load_workbook(tmp_path / "b.xlsx").active.values
    assert header == ("segid", "System", "src", "mt", "score", "flags")
    assert sorted(row[4] for row in kept) == pytest.approx(sorted(expected)[:2], abs=2e-6)


@pytest.mark.parametrize("name", EXPECTED)
def test_scores_and_flags_are_written_back_as_notes(cli, model, tmp_path, name):
    content, pairs = EXPECTED[name]
    job, out = write_lines(tmp_path / name, [content]), tmp_path / f"out.{name}"
    found = objects(cli("score", job, "-m", model, "--format", "jsonl").out)
    assert [[row["source"], row["target"]] for row in found] == pairs
    assert ["empty" in row["flags"] for row in found] == [not target for _, target in pairs]
    cli("score", job, "-m", model, "-o", out)
    for row in found:
        note = f"score {row['score']:.6f} (hter, lower is better)"
        assert "; ".join([note, ", ".join(row["flags"])]).rstrip("; ") in out.read_text("utf-8")


@pytest.mark.parametrize("name", EXPECTED)
def test_filtering_a_bilingual_file_leaves_a_valid_one(cli, model, tmp_path, name):
    job, out = write_lines(tmp_path / name, [EXPECTED[name][0]]), tmp_path / f"out.{name}"
    cli("filter", job, "-m", model, "--best-share", 1, "-o", out)
    pieces = reader.open_file(job, DEFAULT_OPTIONS.pair, DEFAULT_OPTIONS)[1]
    translated = [one.raw for one in pieces if all(row.values[1] for row in one.rows)]
    assert out.read_bytes() == b"".join(
        x if isinstance(x, bytes) else x.encode() for x in translated
    )
    cli("filter", job, "-m", model, "--best-share", 0, "-o", out)
    assert cli("score", out, "-m", model)[:2] == (0, "")


def test_filter_keeps_lines_as_they_were_written(cli, model, rows, expected, tmp_path):
    lines = ["Job 7\r\n", "Source;MT;Preis\r\n", *(f'"{s}";"{t}";=1,5 €\r\n' for s, t in rows)]
    (tmp_path / "in.csv").write_bytes("".join(lines).encode("utf-16"))
    bar = statistics.median(expected)
    options = "--encoding", "utf-16", "--better-than", bar, "-o", tmp_path / "out.csv"
    assert "Kept 10 of 20" in cli("filter", tmp_path / "in.csv", "-m", model, *options).err
    kept = [line for line, score in zip(lines[2:], expected, strict=True) if score < bar]
    assert (tmp_path / "out.csv").read_bytes() == "".join(lines[:2] + kept).encode("utf-16")


def test_filter_keeps_aligned_files_aligned(cli, model, rows, expected, tmp_path):
    source, mt = (write_lines(tmp_path / str(at), [row[at] for row in rows]) for at in (0, 1))
    cli(
        "filter", "-s", source, "-t", mt, "-m", model, "--best-share", 0.25, "-o", tmp_path / "k.gz"
    )
    sides = (gzip.decompress((tmp_path / f"k.{end}.gz").read_bytes()) for end in ("src", "mt"))
    best = [row for row, score in zip(rows, expected, strict=True) if score <= sorted(expected)[4]]
    assert list(zip(*(side.decode().splitlines() for side in sides), strict=True)) == best


def test_filter_follows_a_label_for_which_higher_is_better(cli, model, table, expected, tmp_path):
    flipped = tmp_path / "flipped"
    flipped.mkdir()
    for path in model.iterdir():
        content = path.read_bytes().replace(b'is_better": false', b'is_better": true')
        (flipped / path.name).write_bytes(content)
    kept = cli("filter", table, "-m", flipped, "--best-share", 0.05).out.splitlines()
    assert kept[1:] == [read_lines(table)[1 + expected.index(max(expected))]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score -o a.po", "copy of an XLIFF, TMX or PO input"),
        ("score --rank --format scores", "as a table"),
        ("score --device cuda:99", "cuda:99 was asked for"),
        ("score --device tpu", "not a device"),
        ("score --encoding latin-99", "not an encoding"),
        ("score --source-column en", "--source-column"),
        ("score -o .", "is a folder"),
        ("score --format scores -o in.tsv", "would overwrite an input or another output"),
        ("filter --best-share 1 -o in.tsv", "would overwrite an input or another output"),
        ("score --report in.tsv", "would overwrite an input or another output"),
        ("filter", "one of --better-than, --best-share and --accepted"),
        ("filter --best-share 25", "from 0 to 1"),
        ("filter --best-share 1 --better higher", "A higher hter is worse"),
        ("filter --best-share 1 -o a.tmx", "input's kind"),
    ],
)
def test_mistakes_are_named(refusal, model, table, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*arguments.split(), table, "-m", model)
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("title.csv", b"Job 12\nsrc,mt\na,b\n"),
        ("semicolons.csv", b"src;mt\na;b\n"),
        ("raw.tsv", b'src\tmt\nSay "hi\tb\n'),
        ("windows.csv", "\ufeffsrc,mt\r\na,b\r\n".encode()),
        ("wide.tsv", "src\tmt\na\tb\n".encode("utf-16")),
        ("digits.jsonl", b'{"src": "a", "mt": "b", "id": 1234567890.1234567890123}\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_is_not_replaced_by_one_that_has_less(refusal, model, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    assert "would overwrite an input or another output" in refusal(
        "score", path, "-m", model, "-o", path
    )
    assert path.read_bytes() == content


def test_a_plain_table_is_scored_in_place_and_keeps_its_mode(cli, model, tmp_path):
    before = ["id\tsrc\tmt", "007\tOpen, now\tÖffnen", '8\t"Say ""hi"""\t']
    table = write_lines(tmp_path / "a.tsv", before)
    table.chmod(0o640)
    cli("score", table, "-m", model, "-o", table)
    assert [line.rsplit("\t", 2)[0] for line in read_lines(table)] == before
    assert read_lines(table)[0].endswith("\tscore\tflags")
    assert table.stat().st_mode & 0o777 == 0o640


def test_the_file_behind_standard_input_is_not_replaced(model, table):
    command = [
        sys.executable,
        "-m",
        "mtqe",
        "score",
        "-m",
        model,
        "--format",
        "scores",
        "-o",
        table,
    ]
    with table.open() as file:
        assert b"would overwrite" in subprocess.run(command, stdin=file, capture_output=True).stderr


def test_a_line_break_survives_a_tsv(cli, model, tmp_path):
    job = write_lines(tmp_path / "a.csv", ["src,mt", '"Open.\nClose it.","Auf.\nDatei\tzu."'])
    cli("score", job, "-m", model, "-o", tmp_path / "a.tsv")
    (first,), (again,) = (
        objects(cli("score", path, "-m", model, "--format", "jsonl").out)
        for path in (job, tmp_path / "a.tsv")
    )
    assert first["mt"] == "Auf.\nDatei\tzu."
    assert first.items() <= again.items()


def test_no_open_file_is_removed_as_windows_needs(cli, model, table, tmp_path, monkeypatch):
    still_open, rmtree = [], shutil.rmtree

    def watched(folder, **options):
        files = psutil.Process().open_files()
        still_open.append([one.path for one in files if one.path.startswith(str(folder))])
        rmtree(folder, **options)

    monkeypatch.setattr(shutil, "rmtree", watched)
    cli("score", table, "-m", model, "-o", tmp_path / "out.tsv")
    assert still_open == [[]]
    assert {path.name for path in tmp_path.iterdir()} == {"in.tsv", "out.tsv"}


def test_excels_lock_file_is_named(refusal, model):
    assert "'~$job.xlsx' is not a file" in refusal("score", "~$job.xlsx", "-m", model)


def test_finetune_reads_with_the_same_flags(cli, finetuning, text, tmp_path):
    lines = ["en\tde\thter", *map("\t".join, zip(*columns(text, "train"), strict=True))]
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-16")
    flags = "--source-column", "en", "--translation-column", "de", "--encoding", "utf-16"
    data = "--train", tmp_path / "a.txt", "--out", tmp_path / "run"
    assert "160 rows to train on" in cli("finetune", finetuning, *data, *flags).err

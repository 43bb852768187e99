"""`mtqe filter` on noisy corpora."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtqe.datasets import reader
from mtqe.datasets.reader import Corpus
from mtqe.errors import UserError
from mtqe.formats import text as text_format
from mtqe.formats.options import Column
from mtqe.scoring.torch_backend import TorchBackend
from tests.support import read_lines, scores, write_lines

GOOD = [(f"The gate opens at {n}.", f"Das Tor öffnet um {n} Uhr.") for n in range(1, 7)]
LINES = {
    b"The bridge is closed today.\tThe bridge is closed today.": "copied",
    b"Nothing follows.\t": "empty",
    b"The bridge is closed today.\tLe pont est ferm\xc3\xa9 aujourd'hui.": "wrong_language",
    b"A bridge\tEine Br\xfccke": "invalid_bytes",
    b"Only one cell": "malformed",
    b"a\tb\tc": "malformed",
    b"long\t" + b"lang " * 3000: "too_long",
    "The  gate opens at 1.\tDas Tor o\u0308ffnet um 1 Uhr. ".encode(): "duplicate",
}
KEEP_ALL = "--better-than", 9, "--lang-pair", "en-de"


def objects(path):
    return list(map(json.loads, read_lines(path)))


@pytest.fixture
def corpus(tmp_path):
    good = ["\t".join(pair).encode() for pair in GOOD]
    (tmp_path / "in.tsv").write_bytes(b"\n".join([b"src\tmt", *good[:3], *LINES, *good[3:], b""]))
    return tmp_path / "in.tsv"


def test_each_row_is_kept_or_rejected_and_only_sound_ones_are_scored(
    cli, model, corpus, tmp_path, monkeypatch
):
    asked, start, rejected = [], TorchBackend.start, tmp_path / "rejected.jsonl"
    monkeypatch.setattr(TorchBackend, "start", lambda me, p: asked.extend(p) or start(me, p))
    result = cli("filter", corpus, "-m", model, *KEEP_ALL, "--dedupe", "--rejected", rejected)
    assert result.out.splitlines() == ["src\tmt", *map("\t".join, GOOD)]
    assert [segment.texts for segment in asked] == GOOD
    rows = objects(rejected)
    assert [(row["line"], row["reason"]) for row in rows] == list(enumerate(LINES.values(), 5))
    assert rows[3]["mt"] == r"Eine Br\xfccke" and rows[4]["raw"] == "Only one cell"
    assert "Kept 6 of 14 rows" in result.err and "2 malformed, 1 copied" in result.err
    assert "line 8: not UTF-8" in result.err


@pytest.mark.parametrize("name", ["a.tsv", "a.csv.gz", "a.parquet", "a.xlsx"])
def test_rejected_rows_go_into_any_table(cli, model, corpus, tmp_path, name):
    options = "--best-share", 0.2, "--lang-pair", "en-de", "--rejected", tmp_path / name
    assert "Kept 2 of 14" in cli("filter", corpus, "-m", model, *options).err
    rows = list(reader.read(str(tmp_path / name), [Column.named("reason")]))
    assert len(rows) == 12 and sum(row.values == ["score"] for row in rows) == 5


def test_score_still_refuses_a_bad_row(refusal, model, corpus):
    assert "line 8: not UTF-8" in refusal("score", corpus, "-m", model)


def test_a_file_in_another_encoding_is_refused_and_not_thinned(refusal, model, tmp_path):
    rows = "".join(f"Bridge {n}\t{'Brücke' if n % 2 else 'Steg'} {n}\n" for n in range(400))
    (tmp_path / "in.tsv").write_text(f"src\tmt\n{rows}", "cp1252")
    command = "filter", tmp_path / "in.tsv", "-m", model, *KEEP_ALL, "-o", tmp_path / "out.tsv"
    assert "--encoding cp1252" in refusal(*command) and not (tmp_path / "out.tsv").exists()


def test_aligned_files_stay_aligned_and_feed_pretraining(cli, model, tmp_path, monkeypatch):
    monkeypatch.setattr(text_format, "LONGEST_LINE", 11_000)
    sources, targets = ([text.encode() for text in side] for side in zip(*GOOD, strict=True))
    sources[1], targets[3] = b"word " * 9000, b"\xff"
    for name, lines in {"en": sources, "de": targets}.items():
        (tmp_path / name).write_bytes(b"\n".join(lines))
    files = "-s", tmp_path / "en", "-t", tmp_path / "de", "-o", tmp_path / "kept.gz"
    assert "1 too_long, 1 invalid_bytes" in cli("filter", *files, "-m", model, *KEEP_ALL).err
    assert [*map(tuple, Corpus(data=str(tmp_path / "kept")).pairs())] == [
        GOOD[0],
        GOOD[2],
        *GOOD[4:],
    ]


def test_rated_translations_are_no_corpus(tmp_path):
    path = write_lines(tmp_path / "a.tsv", ["src\tmt\thter", "a\tb\t0.5"])
    with pytest.raises(UserError, match="rated machine translations"):
        list(Corpus(data=str(path)).pairs())


def test_bad_objects_are_rejected(cli, model, tmp_path):
    good = [json.dumps({"src": source, "mt": target}) for source, target in GOOD[:2]]
    path = write_lines(tmp_path / "a.jsonl", [good[0], '{"src": "a"}', '{"src": ', good[1]])
    result = cli("filter", path, "-m", model, *KEEP_ALL)
    assert result.out.splitlines() == good and "2 malformed" in result.err
    columns = {"src": [b"The gate", b"a", None], "mt": [b"Das Tor", b"\xff", b"b"]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    result = cli(
        "filter", tmp_path / "a.parquet", "-m", model, *KEEP_ALL, "-o", tmp_path / "b.parquet"
    )
    assert "1 invalid_bytes, 1 empty" in result.err
    assert pq.read_table(tmp_path / "b.parquet").to_pylist() == [
        {"src": b"The gate", "mt": b"Das Tor"}
    ]


def test_the_best_candidate_of_each_group_is_kept(cli, refusal, model, tmp_path):
    groups, hters = "abaabc", scores(model, *zip(*GOOD, strict=True))
    lines = [f"{group}\t{s}\t{t}" for group, (s, t) in zip(groups, GOOD, strict=True)]
    lines += [f"d{lines[0][1:]}", "c\tNothing follows.\t"]
    path = write_lines(tmp_path / "a.tsv", ["id\tsrc\tmt", *lines])
    best = [min((n for n in range(6) if groups[n] == g), key=hters.__getitem__) for g in "abc"]
    command = "filter", path, "-m", model, "--dedupe", "--best-of"
    result = cli(*command, "id")
    assert result.out.splitlines()[1:] == [lines[n] for n in sorted([*best, 6])]
    assert "3 not_best, 1 empty" in result.err
    assert "Kept 0 of 8" in cli(*command, "id", "--better-than", -1).err
    assert "has no 'key' to group by" in refusal(*command, "key")


@pytest.mark.parametrize("options", [["--dedupe", "--better-than", 9], ["--best-of", "src"]])
def test_rows_compete_only_within_their_languages(cli, model, tmp_path, options):
    pairs = "en-pt", "en-gl", "en-pt_BR", "en-pt_PT", "EN_pt", "en-pt-br"
    lines = ["src\tmt\tlang_pair", *(f"The hotel\tO hotel\t{pair}" for pair in pairs)]
    result = cli("filter", write_lines(tmp_path / "a.tsv", lines), "-m", model, *options)
    assert result.out.splitlines() == lines[:5]


@pytest.mark.parametrize("name", ["kept.csv", "kept.xlsx", "kept.parquet"])
def test_an_empty_result_keeps_its_columns(cli, model, corpus, tmp_path, name):
    assert cli("filter", corpus, "-m", model, "--best-share", 0, "-o", tmp_path / name).status == 0
    assert not list(reader.read(str(tmp_path / name), [Column.named("mt")]))
    with pytest.raises(UserError, match=r"src, ?mt"):
        list(reader.read(str(tmp_path / name), [Column.named("other")]))

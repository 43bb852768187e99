import gzip
import lzma
import os

import pytest
from xopen import xopen

from mtqe import UserError
from mtqe.data import reader
from mtqe.data.text import COMPRESSIONS

PAIR = [reader.SOURCE, reader.TRANSLATION]
ROWS = [['Say "hi', "Sag, „hallo“"], ["NA", "null"]]
TSV = 'src\tmt\nSay "hi\tSag, „hallo“\nNA\tnull\n'


def read(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [row.values for row in reader.read(str(path), PAIR)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.tsv", TSV),
        ("windows.txt", "\ufeff" + TSV.replace("\n", "\r\n")),
        ("unended.tsv", TSV.rstrip()),
        ("spaced.tsv", "\n" + TSV.replace("\n", "\n\n")),
        ("titled.tsv", "Export of job 7\n\n" + TSV),
        ("trailing.tsv", TSV.replace("\n", "\t\n")),
        ("named.tsv", TSV.replace("src\tmt", " Source Text \tTRANSLATION")),
        ("spreadsheet.tsv", TSV.replace('Say "hi', '"Say ""hi"')),
        ("packed.tsv.gz", gzip.compress(TSV.encode())),
        ("packed.tsv.xz", lzma.compress(TSV.encode())),
        ("comma.csv", 'mt,id,src\n"Sag, „hallo“",1,"Say ""hi"\nnull,2,NA\n'),
        ("typed.csv", 'src, mt\n"Say ""hi", "Sag, „hallo“"\nNA, null\n'),
        ("semicolon.csv", 'src;mt\n"Say ""hi";Sag, „hallo“\nNA;null\n'),
        ("rows.jsonl", '{"src": "Say \\"hi", "mt": "Sag, „hallo“"}\n{"mt": "null", "src": "NA"}'),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_table_as_people_save_it(tmp_path, name, content):
    assert read(tmp_path / name, content) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "en\tde\na\tb\n", "no header with a source"),
        ("a.tsv", "src\tmt\na\n", "line 2 has 1 cells"),
        ("a.csv", "src,mt\na,b,c\n", "line 2 has 3 cells"),
        ("a.csv", 'src,mt\na,"b\nc,d\n', "line 2: unexpected end"),
        ("a.tsv", "src\tmt\na\tü\n".encode("latin-1"), "line 2: not UTF-8"),
        ("a.tsv", "src\tmt\ra\tb\r", "CR alone"),
        ("a.tsv.gz", gzip.compress(TSV.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.jsonl", '{"src": "a", "mt": "b"}\n[1]\n', "line 2 is not a valid JSON object"),
        ("a.jsonl", '{"src": "a"}\n', "line 1 has no column for a translation"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


def test_only_a_line_feed_ends_a_line_of_aligned_files(tmp_path):
    (tmp_path / "train.src").write_bytes("a\u2028b\rc\x0cd\n\nlast".encode())
    (tmp_path / "train.mt.gz").write_bytes(gzip.compress(b"one\ntwo\nthree\n"))
    rows = [row.values for row in reader.read(str(tmp_path / "train"), PAIR)]
    assert rows == [["a\u2028b\rc\x0cd", "one"], ["", "two"], ["last", "three"]]


@pytest.mark.parametrize(
    "content", ["0.5\n-1\n\n", "0,5\r\n−1\r\n", "\ufeff5e-1\n -1 ", "id\thter\n1\t.5\n2\t-1\n"]
)
def test_numbers_as_people_write_them(tmp_path, content):
    (tmp_path / "gold").write_text(content, encoding="utf-8")
    assert reader.read_numbers(str(tmp_path / "gold"), reader.label_column(None)) == [0.5, -1]


def test_numbers_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"1\n2\n")
    os.close(writing)
    assert reader.read_numbers(f"/dev/fd/{reading}", reader.label_column(None)) == [1, 2]
    os.close(reading)


def test_aligned_files_may_share_their_last_ending(tmp_path):
    for name in ("en.tok", "de.tok"):
        (tmp_path / f"corpus.{name}").write_text(name)
    columns = [reader.Column.named("en.tok"), reader.Column.named("de.tok")]
    (row,) = reader.read(str(tmp_path / "corpus"), columns)
    assert row.values == ["en.tok", "de.tok"]


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_a_corrupt_compressed_file_is_named(tmp_path, suffix):
    path = tmp_path / f"a.tsv{suffix}"
    with xopen(path, "wt", encoding="utf-8", threads=0) as file:
        file.write(TSV * 50)
    content = path.read_bytes()
    with pytest.raises(UserError, match=path.name):
        read(path, content[:20] + b"\xff" * 20 + content[40:])

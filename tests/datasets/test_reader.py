import csv
import gzip
import io
import lzma
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from mtqe import UserError, formats
from mtqe.datasets import reader
from mtqe.formats import COMPRESSIONS, delimited, text
from mtqe.formats.delimited import escape_formula, unescape_formula
from mtqe.formats.options import (
    DEFAULT_OPTIONS,
    SOURCE,
    TRANSLATION,
    Column,
    ReadOptions,
    label_column,
)
from tests.support import numbers

PAIR = [SOURCE, TRANSLATION]
ROWS = [['Say "hi', "Sag, „hallo“"], ["NA", "null"]]
TSV = 'src\tmt\nSay "hi\tSag, „hallo“\nNA\tnull\n'


def read(path, content, how=DEFAULT_OPTIONS):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [row.values for row in reader.read(str(path), how.pair, how)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.tsv", TSV),
        ("windows.txt", "\ufeff" + TSV.replace("\n", "\r\n")),
        ("mac.tsv", TSV.replace("\n", "\r")),
        ("mac-edited.tsv", TSV.replace("\n", "\r") + "\n"),
        ("unicode.txt", TSV.encode("utf-16")),
        ("unicode.txt.gz", gzip.compress(("\ufeff" + TSV).encode("utf-32-be"))),
        ("broken.csv", 'src,mt,"Note,\nif any"\n"Say ""hi","Sag, „hallo“",\nNA,null,\n'),
        ("broken.tsv", TSV.replace("src\tmt", '"Source\ntext"\tmt')),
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
        ("stray.csv", 'src,mt\nSay "hi,"Sag, „hallo“"\nNA,null\n'),
        ("excel.csv", 'sep=;\r\n;;\r\n;src;mt\r\n;"Say ""hi";Sag, „hallo“\r\n;;\r\n;NA;null'),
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
        ("a.tsv", "fr\tde\na\tb\n", "no header with a source"),
        ("a.tsv", "src\tmt\na\n", "line 2 has 1 cells"),
        ("a.csv", "src,mt\na,b,c\n", "line 2 has 3 cells"),
        ("a.tsv", "src\tmt\tMT\na\tb\tc\n", "two columns called 'MT'"),
        ("a.tsv", TSV.encode("utf-16-le"), "line 1: not UTF-8"),
        ("a.jsonl", '{"src": "a", "mt": {"de": "b"}}', "an object as its 'mt'"),
        ("a.jsonl", "[" * 100_000, "line 1 is not a valid JSON object"),
        ("a.jsonl", '{"src":"","mt":"","target":""}\n{"src":"","target":""}', "above it have 'mt'"),
        ("a.xlsx", TSV, "not an xlsx workbook"),
        ("a.ods", TSV, "Save it as xlsx or CSV"),
        ("a.tsv", "src\tmt\na\tü\n".encode("latin-1"), "line 2: not UTF-8"),
        ("a.csv", "src,mt,id\ra,b,1\nc,d,2\n", "line 1 ends with CR, and other lines with LF"),
        (
            "a.jsonl",
            '{"src": "", "mt": "", "a": ' + "[" * 100 + "]" * 100 + "}",
            "at most 100 deep",
        ),
        ("a.jsonl", '{"translation": {"en": "a", "de": "b"}}', "texts by language: en, de"),
        ("a.tsv.gz", gzip.compress(TSV.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.jsonl", '{"src": "a", "mt": "b"}\n[1]\n', "line 2 is not a valid JSON object"),
        ("a.jsonl", '{"src": "a"}\n', "line 1 has no column for a translation"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


def test_a_stray_cr_does_not_shift_aligned_files(tmp_path):
    (tmp_path / "train.src").write_bytes("a\u2028b\rc\x0cd\n\nlast".encode())
    (tmp_path / "train.mt.gz").write_bytes(gzip.compress(b"one\ntwo\nthree\n"))
    rows = [row.values for row in reader.read(str(tmp_path / "train"), PAIR)]
    assert rows == [["a\u2028b\rc\x0cd", "one"], ["", "two"], ["last", "three"]]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("a\rb\r\rc", ["a", "b", "", "c"]),
        ("a\rb", ["a", "b"]),
        ("a\rb\rc\r\n", ["a", "b", "c"]),
        ("a\rb\n", ["a\rb"]),
        ("a\rb\rc\rd\ne\rf\n", ["a\rb\rc\rd", "e\rf"]),
        ("a\r\r\nb\r\r\n", ["a", "b"]),
    ],
)
def test_a_cr_ends_lines_only_where_no_line_feed_does(tmp_path, content, lines):
    (tmp_path / "a").write_bytes(content.encode())
    assert list(text.lines(tmp_path / "a")) == lines


@pytest.mark.parametrize(
    "content", ["0.5\n-1\n\n", "0,5\r\n−1\r\n", "\ufeff5e-1\n -1 ", "id\thter\n1\t.5\n2\t-1\n"]
)
def test_numbers_as_people_write_them(tmp_path, content):
    (tmp_path / "gold").write_text(content, encoding="utf-8")
    assert numbers(str(tmp_path / "gold"), label_column(None)) == [0.5, -1]


def test_numbers_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"1\n2\n")
    os.close(writing)
    assert numbers(f"/dev/fd/{reading}", label_column(None)) == [1, 2]
    os.close(reading)


def test_aligned_files_may_share_their_last_ending(tmp_path):
    for name in ("en.tok", "de.tok"):
        (tmp_path / f"corpus.{name}").write_text(name)
    columns = [Column.named("en.tok"), Column.named("de.tok")]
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


@pytest.mark.parametrize("separator", "\t,;")
def test_a_quotation_mark_that_opens_no_cell_is_text(tmp_path, separator):
    rows = [['"Hi', "Hallo"], ["a", '"b" c'], ["d", "e"]]
    content = "".join(f"{separator.join(row)}\n" for row in [["src", "mt"], *rows])
    assert read(tmp_path / "a.csv", content) == rows


def test_two_stray_marks_do_not_join_the_rows_of_a_tsv(tmp_path):
    assert read(tmp_path / "a.tsv", 'src\tmt\n"a\tb\nc"\td\n') == [['"a', "b"], ['c"', "d"]]


def test_rows_that_a_csvs_quotes_join_are_named(tmp_path, capsys):
    assert read(tmp_path / "a.csv", 'src,mt\na,"b\nc,d"\n') == [["a", "b\nc,d"]]
    assert "line 2: quotation marks make one row of 2 lines" in capsys.readouterr().err


def test_a_spreadsheets_tsv_may_break_a_line_in_a_cell(tmp_path):
    assert read(tmp_path / "a.tsv", 'src\tmt\na\t"b\nc"\nd\te\n') == [["a", "b\nc"], ["d", "e"]]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        (['a\t"b\nc"', '"d\ne"\t"f\ng"'], [["a", "b\nc"], ["d\ne", "f\ng"]]),
        (['"Yes, please"\t"Ja; bitte"', "a\tb"], [["Yes, please", "Ja; bitte"], ["a", "b"]]),
        (['"a b"\tc, d', 'e\t"""f"""'], [["a b", "c, d"], ["e", '"f"']]),
        # No spreadsheet wrote these, so their marks are text.
        (['"Yes, please"\ta', "b, c\td"], [['"Yes, please"', "a"], ["b, c", "d"]]),
        (['"Yes, please"\ta', 'b "c"\td'], [['"Yes, please"', "a"], ['b "c"', "d"]]),
        (['"Yes"\t"Ja"'], [['"Yes"', '"Ja"']]),
        (['"a\tb"\t'], [['"a', 'b"']]),
    ],
)
def test_a_tsvs_marks_are_syntax_if_a_spreadsheet_wrote_them(tmp_path, lines, rows, piped):
    content = "".join(f"{line}\r\n" for line in ["src\tmt", *lines]).encode()
    if not piped:
        assert read(tmp_path / "a.tsv", content) == rows
        return
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    assert [row.values for row in reader.read(f"/dev/fd/{reading}", PAIR)] == rows
    os.close(reading)


@pytest.mark.parametrize("first", ['"Hi', '"Yes"'])
def test_a_pipe_that_waits_for_its_answer_gets_its_row(monkeypatch, first):
    monkeypatch.setattr(delimited, "LONGEST_WAIT", 0.01)
    reading, writing = os.pipe()
    os.write(writing, f"src\tmt\n{first}\tb\n".encode())
    rows = reader.read(f"/dev/fd/{reading}", PAIR)
    assert next(rows).values == [first, "b"]
    os.close(writing)
    assert not list(rows)
    os.close(reading)


@pytest.mark.parametrize(
    ("cell", "typed"),
    [
        *((cell, cell) for cell in ["'-' is a dash", "'+'-Taste", "'-v'は", "''='' isn't", "'tis"]),
        ("'=1+1", "=1+1"),
        ("'- I don't say 'no'.", "- I don't say 'no'."),
    ],
)
def test_only_an_apostrophe_that_guards_a_formula_is_dropped(tmp_path, cell, typed):
    assert read(tmp_path / "a.tsv", f"src\tmt\n{cell}\ta\n") == [[typed, "a"]]


@given(st.text("'=-a 1", max_size=6))
@settings(max_examples=500)
def test_a_guarded_cell_is_no_formula_and_reads_back(cell):
    assert unescape_formula(escape_formula(cell)) == cell
    assert not escape_formula(cell).startswith("=")


NESTED = '{"source": "web", "translation": {"fr": "c", "en": "a", "de_DE": "b"}}'


def test_texts_that_are_nested_by_language(tmp_path):
    path = tmp_path / "a.jsonl"
    assert read(path, NESTED, ReadOptions(lang_pair="en-de")) == [["a", "b"]]
    assert read(path, NESTED, ReadOptions(source_column="fr", translation_column="en")) == [
        ["c", "a"]
    ]
    with_output = NESTED.replace('"source"', '"hyp"')
    assert read(path, with_output, ReadOptions(lang_pair="en-de")) == [["a", "web"]]
    with pytest.raises(UserError, match="line 1 has no 'it' among fr, en, de_DE"):
        read(path, NESTED, ReadOptions(lang_pair="en-it"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_stated_encoding(tmp_path, encoding):
    assert read(tmp_path / "a.tsv", TSV.encode(encoding), ReadOptions(encoding=encoding)) == ROWS


def test_the_line_that_is_in_another_encoding_is_named_with_the_flag(tmp_path):
    content = ("src\tmt\n" + "a\tb\n" * 9000 + "ü\tc\n").encode("cp1252")
    with pytest.raises(UserError, match=r"line 9002: not UTF-8.*--encoding"):
        read(tmp_path / "a.tsv", content, ReadOptions())


@pytest.mark.parametrize(
    "content", ["1\ta, b\tc\n2\td\te\n", "1;a, b;c\n2;d;e", '1,"a, b",c\n2,d,e']
)
def test_columns_by_number_need_no_header(tmp_path, content):
    how = ReadOptions(source_column=3, translation_column=2)
    assert read(tmp_path / "a.txt", content, how) == [["c", "a, b"], ["e", "d"]]


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 20)
    with pytest.raises(UserError, match="line 2 is over the limit"):
        read(tmp_path / "a.tsv", "src\tmt\na\t" + "b" * 20)


CELL = st.text('ab ü中\u2028",;\t\n=\\_x0D\x0b', max_size=8)
TABLE = st.lists(st.tuples(CELL, CELL).map(list).filter(lambda r: "".join(r).strip()), max_size=6)


@given(
    st.lists(
        st.lists(st.text("a ,\"'-\t\n\r\ufeff", max_size=4), min_size=3, max_size=3), max_size=4
    )
)
@settings(max_examples=300)
@pytest.mark.parametrize("form", ["tsv", "csv"])
def test_any_text_reads_back_from_a_delimited_file(tmp_path_factory, form, rows):
    cells = [dict(zip(["src", "mt", "a, b"], row, strict=True)) for row in rows]
    cells = [row for row in cells if "".join(row.values()).strip()]
    path = tmp_path_factory.getbasetemp() / f"text.{form}"
    with path.open("wb") as file:
        formats.FORMATS[form].write(cells, file)
    assert [row.cells for row in reader.read(str(path), PAIR)] == cells


@given(TABLE, st.sampled_from(["jsonl", "xlsx"]))
def test_what_is_written_reads_back(tmp_path_factory, rows, form):
    file = io.BytesIO()
    formats.FORMATS[form].write(({"src": source, "mt": mt} for source, mt in rows), file)
    again = read(tmp_path_factory.getbasetemp() / f"again.{form}", file.getvalue())
    assert again == rows


@given(TABLE, st.sampled_from(",;"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_the_pieces_of_any_csv_add_up_to_it(tmp_path_factory, rows, separator, end, all_quoted):
    file, quoting = io.StringIO(), csv.QUOTE_ALL if all_quoted else csv.QUOTE_MINIMAL
    table = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
    table.writerows([["src", "mt"], *rows])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    assert read(path, file.getvalue()) == rows
    pieces = reader.open_file(path, PAIR, DEFAULT_OPTIONS)[1]
    assert "".join(piece.raw for piece in pieces) == file.getvalue()

"""Reading and writing Parquet."""

import gzip
import io
import json
import os
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtqe import formats
from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats import parquet, parquet_output, text
from mtqe.formats.objects import cell_of
from mtqe.formats.options import ReadOptions, label_column
from tests.support import write_lines

PAIRS = {"src": ["Size", "Yes"], "mt": ["Größe", "Ja"]}
VALUES = [["Size", "Größe"], ["Yes", "Ja"]]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_READ", 2)
    monkeypatch.setattr(parquet_output, "_ROWS_WRITTEN", 2)


@pytest.fixture
def saved(tmp_path):
    def save(columns):
        pq.write_table(pa.table(columns), tmp_path / "a.parquet")
        return tmp_path / "a.parquet"

    return save


def rows(path, **settings):
    options = ReadOptions(**settings)
    return list(reader.read(str(path), options.pair, options))


def values(path, **settings):
    return [row.values for row in rows(path, **settings)]


def written(cells, form="parquet"):
    formats.FORMATS[form].write(cells, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def test_nulls_are_empty_and_numbers_are_text(saved):
    read = rows(saved({"Source": [1, None, 3], "target": [None, None, 0.5]}))
    assert [row.values for row in read] == [["1", ""], ["", ""], ["3", "0.5"]]
    assert [row.line for row in read] == [1, 2, 3]


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.string())]
)
def test_text_is_read_however_it_is_stored(saved, kind):
    assert values(saved({name: pa.array(texts, kind) for name, texts in PAIRS.items()})) == VALUES


def test_columns_by_number_keep_their_names(saved):
    path = saved({"id": [7], "de": ["Ja"], "en": ["Yes"]})
    (row,) = rows(path, source_column=3, translation_column="2")
    assert (row.values, list(row.cells)) == (["Yes", "Ja"], ["id", "de", "en"])
    with pytest.raises(UserError, match=r"'4'.*id, de, en"):
        rows(path, source_column=3, translation_column=4)


def test_a_nested_translation_is_read_by_language(saved):
    texts = [{"en": "Yes", "de": "Ja", "fr": None}, None]
    path = saved({"translation": texts})
    assert values(path, lang_pair="de-en") == [["Ja", "Yes"], ["", ""]]
    assert values(path, source_column="en", translation_column="fr") == [["Yes", ""], ["", ""]]
    with pytest.raises(UserError, match=r"by language: .*--lang-pair"):
        rows(path)
    as_map = pa.array(texts[:1], pa.map_(pa.string(), pa.string()))
    assert values(saved({"translation": as_map}), lang_pair="en-de") == [["Yes", "Ja"]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"src": ["a"], "other": ["b"]}, "src, other.*--translation-column"),
        ({"other": pa.array([], pa.string())}, "--source-column"),
        ({"src": ["a"], "SRC": ["b"], "mt": ["c"]}, "two columns called"),
        ({"src": ["a"], "mt": [["b"]]}, "a list or an object as its 'mt'"),
        ({"src": ["a"], "mt": [b"\xff"]}, "not UTF-8 text in 'mt'"),
    ],
)
def test_unusable_columns_are_refused(saved, columns, message):
    with pytest.raises(UserError, match=message):
        rows(saved(columns))


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: b"src\tmt\na\tb\n",
        lambda whole: whole[:-20],
        lambda whole: whole.replace(b"Size", b"Sise", 1),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    whole = written([{"src": "Size", "mt": "Größe"}]).getvalue()
    (tmp_path / "a.parquet").write_bytes(damage(whole))
    with pytest.raises(UserError, match=r"a\.parquet is not a Parquet file, or is cut short"):
        rows(tmp_path / "a.parquet")


def test_compressed_files_and_pipes_work(tmp_path):
    with text.open_output(path := tmp_path / "a.parquet.gz") as file:
        formats.FORMATS["parquet"].write(({"src": src, "mt": mt} for src, mt in VALUES), file)
    assert values(path) == VALUES
    output, into = os.pipe()
    with os.fdopen(output, "rb"):
        with os.fdopen(into, "wb") as file:
            file.write(gzip.decompress(path.read_bytes()))
        assert values(f"/dev/fd/{output}", input_format="parquet") == VALUES


def test_no_rows_read_back(tmp_path):
    (tmp_path / "a.parquet").write_bytes(written([]).getvalue())
    assert rows(tmp_path / "a.parquet") == []


@pytest.mark.parametrize(
    "column",
    [
        [None, None, None, "a"],
        [None, None, 1, 2, 0.5],
        [None, None, None],
        ["007", "", "=1"],
        [True, None, False],
        [[], [], ["a"]],
        [[], None, [{"start": 1, "text": "a"}]],
        [{"a": None}, {"a": 1}, {"a": 0.5}],
        [Decimal("1.5"), None, Decimal("100.125")],
        [None, None, datetime(2020, 1, 2, 3, tzinfo=UTC)],
        [b"\xff", None, b"a"],
    ],
)
def test_a_column_takes_the_type_of_all_its_values(column):
    table = pq.read_table(written({"a": cell_of(value)} for value in column))
    assert table["a"].to_pylist() == column


@pytest.mark.parametrize(
    "column",
    [
        [1, None, "a", 2, 3],
        [0.5, True],
        [2**53 + 1, 1, 0.5],
        [1, 2, 2**70],
        [date(2020, 1, 2), datetime(2020, 1, 2, 3)],
        [[1], [2], ["a"], [3], [4]],
        [[1, "a"]],
        [{}, {}],
    ],
)
def test_values_that_share_no_type_are_written_as_text(column):
    table = pq.read_table(written({"a": cell_of(value)} for value in column))
    assert table["a"].to_pylist() == [None if one is None else cell_of(one) for one in column]


def test_a_column_may_appear_late():
    table = pq.read_table(written([{"a": "1"}, {"a": "2"}, {"b": "3"}]))
    assert table.to_pydict() == {"a": ["1", "2", None], "b": [None, None, "3"]}


def test_types_that_other_formats_lack_are_written_as_text(saved):
    moment = datetime(2020, 1, 2, 3, tzinfo=UTC)
    path = saved({"src": ["a"], "mt": ["b"], "at": [moment], "raw": [b"\xff"]})
    cells = [row.cells for row in rows(path)]
    expected = ["a", "b", str(moment), str(b"\xff")]
    assert list(json.load(written(cells, "jsonl")).values()) == expected
    assert list(list(openpyxl.load_workbook(written(cells, "xlsx")).active.values)[1]) == expected


def test_commands_read_and_write_it(cli, model, saved, tmp_path):
    scored, kept = tmp_path / "scored.parquet", tmp_path / "kept.parquet"
    cli("score", saved({"id": [1, 2], **PAIRS}), "-m", model, "-o", scored)
    cli("filter", scored, "-m", model, "--best-share", 1, "-o", kept)
    table = pq.read_table(kept)
    assert table.equals(pq.read_table(scored))
    assert table.schema.types[:4] == [pa.int64(), pa.string(), pa.string(), pa.float64()]


def test_labels_are_written_as_numbers_and_read_back(cli, tmp_path):
    mt, pe = write_lines(tmp_path / "mt", ["a b"]), write_lines(tmp_path / "pe", ["a c"])
    cli("data", "label", "-t", mt, "-p", pe, "-s", mt, "-o", path := tmp_path / "a.parquet")
    assert pq.read_table(path)["hter"].to_pylist() == [0.5]
    assert [row.values for row in reader.read_column(str(path), label_column(None))] == [["0.5"]]


@pytest.fixture
def typed(tmp_path):
    """Five rows with types that Python's values would lose. The second and third are empty."""
    moments = pa.array(range(1, 6), pa.timestamp("ns"))
    columns = {
        "src": pa.array(["Size", "Yes", "No", "Gate", "Bridge"], pa.large_string()),
        "mt": pa.array(["Größe", "", "", "Tor", "Brücke"]).dictionary_encode(),
        "id": pa.array([2**64 - 1, 1, 2, 3, None], pa.uint64()),
        "at": moments,
        "within": pa.StructArray.from_arrays([moments], ["at"]),
        "map": pa.array([[("a", 1), ("a", 2)]] * 5, pa.map_(pa.string(), pa.int32())),
        "vector": pa.array([[0.1, 0.2]] * 5, pa.list_(pa.float32(), 2)),
        "view": pa.array(list("abcde"), pa.string_view()),
        " nothing ": pa.array([None] * 5, pa.int8()),
    }
    pq.write_table(pa.table(columns, metadata={"made by": "us"}), tmp_path / "typed.parquet")
    return tmp_path / "typed.parquet"


def assert_has_rows(table, original, numbers):
    assert table.schema.equals(original.schema, check_metadata=True) and len(table) == len(numbers)
    for position, number in enumerate(numbers):
        for ours, theirs in zip(table.columns, original.columns, strict=True):
            if pa.types.is_dictionary(ours.type):
                ours, theirs = ours.cast(pa.string()), theirs.cast(pa.string())
            assert ours[position].equals(theirs[number])


@pytest.mark.parametrize(
    ("rule", "kept"),
    [("--better-than 9", [0, 3, 4]), ("--best-share 1", [0, 3, 4]), ("--best-share 0", [])],
)
def test_filter_keeps_the_schema_and_the_values(cli, model, typed, tmp_path, rule, kept):
    outputs = "-o", tmp_path / "kept.parquet", "--rejected", tmp_path / "rejected.parquet"
    assert cli("filter", typed, "-m", model, *rule.split(), *outputs).status == 0
    original, rejected = pq.read_table(typed), pq.read_table(tmp_path / "rejected.parquet")
    assert_has_rows(pq.read_table(tmp_path / "kept.parquet"), original, kept)
    dropped = [number for number in range(5) if number not in kept]
    assert_has_rows(rejected.select(original.column_names), original, dropped)


@pytest.mark.parametrize("options", [[], ["--rank"]])
def test_score_keeps_the_inputs_columns(cli, model, typed, tmp_path, options):
    original = pq.read_table(typed)
    cli("score", typed, "-m", model, *options, "-o", tmp_path / "once.parquet")
    once = pq.read_table(tmp_path / "once.parquet")
    assert_has_rows(once.select(original.column_names), original, range(5))
    pq.write_table(original.append_column("score", original["id"]), tmp_path / "clash.parquet")
    cli("score", tmp_path / "clash.parquet", "-m", model, *options, "-o", tmp_path / "two.parquet")
    two = pq.read_table(tmp_path / "two.parquet")
    assert two["input_score"].equals(original["id"]) and two["score"].equals(once["score"])


def test_filter_keeps_a_nested_translation_from_a_pipe(cli, model, saved, tmp_path):
    path = saved({"translation": [{"en": "Yes", "de": "Ja"}, {"en": "No", "de": ""}]})
    output, into = os.pipe()
    with os.fdopen(output, "rb"):
        with os.fdopen(into, "wb") as file:
            file.write(path.read_bytes())
        reading = f"/dev/fd/{output}", "--input-format", "parquet", "--lang-pair", "en-de"
        cli("filter", *reading, "-m", model, "--better-than", 9, "-o", tmp_path / "b.parquet")
    assert_has_rows(pq.read_table(tmp_path / "b.parquet"), pq.read_table(path), [0])

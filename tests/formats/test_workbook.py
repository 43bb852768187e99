import datetime
import io
import re
import zipfile

import openpyxl
import pytest

from mtqe import UserError, formats
from mtqe.datasets import reader
from mtqe.formats import workbook
from mtqe.formats.options import ReadOptions

ROWS = [
    ["Job 7"],
    [],
    ["ID", "Source", "Target", "Due"],
    [1, "NA", 2.5],
    [],
    [2, "a\nb_xD83D__xDE00_", None],
]


def saved(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def read(path, **settings):
    how = ReadOptions(**settings)
    return list(reader.read(str(path), how.pair, how))


def test_the_sheet_and_its_header_are_found(tmp_path):
    rows = read(saved(tmp_path / "a.xlsx", about=[["Made by us"]], job=ROWS))
    assert [(row.line, row.values) for row in rows] == [(4, ["NA", "2.5"]), (6, ["a\nb😀", ""])]


def test_several_sheets_need_a_choice(tmp_path):
    path = saved(tmp_path / "a.xlsx", de=ROWS, fr=[["src", "mt"], ["a", "b"]])
    with pytest.raises(UserError, match=r"There are: de, fr\. Choose one with --sheet"):
        read(path)
    with pytest.raises(UserError, match="no sheet called 'it'"):
        read(path, sheet="it")
    assert [row.values for row in read(path, sheet="FR")] == [["a", "b"]]


def test_values_keep_their_types_and_text_stays_text(tmp_path):
    due = datetime.datetime(2024, 2, 1)
    (row,) = read(saved(tmp_path / "a.xlsx", job=[ROWS[2], [7, "a", "b", due]]))
    file = io.BytesIO()
    formats.FORMATS["xlsx"].write([row.cells | {"Source": "=1+1", "Target": "#N/A"}], file)
    cells = [(cell.value, cell.data_type) for cell in openpyxl.load_workbook(file).active[2]]
    assert cells == [(7, "n"), ("=1+1", "s"), ("#N/A", "s"), (due, "d")]


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [["system", "src", "mt"], [], ["A", "a", "b"], [None, "c", "d"], [], [None, "e", "f"]]
    for row in rows:
        book.active.append(row)
    for merged in ("A1:A2", "B1:B2", "A3:A5"):
        book.active.merge_cells(merged)
    book.save(tmp_path / "a.xlsx")
    found = [list(row.cells.values()) for row in read(tmp_path / "a.xlsx")]
    assert found == [["A", "a", "b"], ["A", "c", "d"], ["", "e", "f"]]


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("><f>B1</f><v/>", None),
        ("><f>B1</f><v>0</v>", None),  # The workbook asks to be calculated when it is opened.
        ("><f>B1</f><v>7</v>", "7"),
        (' t="str"><f>B1</f><v></v>', ""),
    ],
)
def test_a_formula_is_read_as_its_value_or_named(tmp_path, stored, text):
    path = saved(tmp_path / "a.xlsx", job=[["=TODAY()"], ["src", "mt"], ["a", "=B1"]])
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as changed:
        for name in given.namelist():
            cell = f'<c r="B3"{stored}</c>'.encode()
            changed.writestr(name, re.sub(rb'<c r="B3".*?</c>', cell, given.read(name)))
    if text is None:
        with pytest.raises(UserError, match="formula with no value, in cell B3"):
            read(tmp_path / "b.xlsx")
    else:
        assert [row.values for row in read(tmp_path / "b.xlsx")] == [["a", text]]


def test_a_number_that_a_spreadsheet_would_change_is_written_as_text(tmp_path):
    line = '{"src": 1234567890123456789, "mt": 123456789012345, "a": Infinity}'
    (tmp_path / "a.jsonl").write_text(line)
    file = io.BytesIO()
    formats.FORMATS["xlsx"].write([row.cells for row in read(tmp_path / "a.jsonl")], file)
    _, row = openpyxl.load_workbook(file).active.values
    assert row == ("1234567890123456789", 123456789012345, "Infinity")


def test_a_workbook_cannot_expand(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.xlsx", job=ROWS)
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as changed:
        for name in given.namelist():
            entity = b'<!DOCTYPE a [<!ENTITY e "e">]>' * ("sheets/" in name)
            changed.writestr(name, entity + given.read(name))
    with pytest.raises(UserError, match=r"b\.xlsx cannot be read"):
        read(tmp_path / "b.xlsx")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", path.stat().st_size)
    with pytest.raises(UserError, match="over the limit"):
        read(path)

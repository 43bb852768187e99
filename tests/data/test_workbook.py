import datetime
import io
import zipfile

import openpyxl
import pytest

from mtqe import UserError
from mtqe.data import reader, writer
from mtqe.data.formats import workbook
from mtqe.data.reading import Reading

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
    how = Reading(**settings)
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
    writer.write_table([row.cells | {"Source": "=1+1", "Target": "#N/A"}], file, "xlsx")
    cells = [(cell.value, cell.data_type) for cell in openpyxl.load_workbook(file).active[2]]
    assert cells == [(7, "n"), ("=1+1", "s"), ("#N/A", "s"), (due, "d")]


def test_a_workbook_cannot_expand(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.xlsx", job=ROWS)
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as changed:
        for name in given.namelist():
            entity = b'<!DOCTYPE a [<!ENTITY e "e">]>' * ("sheets/" in name)
            changed.writestr(name, entity + given.read(name))
    with pytest.raises(UserError, match=r"b\.xlsx cannot be read"):
        read(tmp_path / "b.xlsx")
    monkeypatch.setattr(workbook, "LARGEST", path.stat().st_size)
    with pytest.raises(UserError, match="over the limit"):
        read(path)

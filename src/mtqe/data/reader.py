"""The one reader of DATA: a table, the prefix of aligned files, or a data set's name."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mtqe.data import catalog, tables, text
from mtqe.errors import UserError

LONGEST_SEGMENT = 10_000  # characters


class Column(NamedTuple):
    """A wanted column, and the names that it goes by, in order of preference."""

    role: str
    names: tuple[str, ...]

    @classmethod
    def named(cls, name: str | int) -> "Column":
        return cls(str(name), (str(name),))

    def among(self, names: Iterable[str]) -> str | None:
        spelling = {_plain(name): name for name in reversed(list(names))}
        return next((spelling[n] for n in map(_plain, self.names) if n in spelling), None)


SOURCE = Column("source", ("src", "source", "original", "source_text"))
TRANSLATION = Column(
    "translation", ("mt", "translation", "hypothesis", "hyp", "target", "tgt", "target_text")
)
GOOD_TRANSLATION = Column(
    "target", ("pe", "post_edit", "ref", "reference", "tgt", "target", "target_text", "translation")
)
LANG_PAIR = Column("language pair", ("lang_pair", "language_pair", "lp"))


def label_column(name: str | None) -> Column:
    return Column.named(name) if name else Column("label", ("z_mean", "hter", "label", "score"))


class Row(NamedTuple):
    file: Path  # That of the last wanted column.
    line: int
    names: tuple[str, ...]  # What the wanted columns are called here.
    cells: dict[str, str]  # All of the row, wanted or not.

    @property
    def values(self) -> list[str]:
        return [self.cells[name] for name in self.names]

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def locate(data: str) -> Path:
    """The table or prefix that DATA stands for. The user's own files win over a data set's name."""
    path = Path(data).expanduser()
    if data in catalog.names() and not (path.is_file() or any(Path().glob(f"{data}.*"))):
        return catalog.locate(data)
    return path


def files(data: str, columns: Sequence[Column]) -> list[Path]:
    """One table, or an aligned file for each column."""
    path = locate(data)
    if path.exists() and not path.is_dir():
        return [path]
    found = [
        next(filter(None, (text.find(Path(f"{path}.{name}")) for name in column.names)), None)
        for column in columns
    ]
    if not any(found):
        raise UserError(
            f"'{data}' is not a file, a data set's name, or the prefix of a file such as "
            f"{data}.{columns[0].names[0]}."
        )
    for column, file in zip(columns, found, strict=True):
        if file is None:
            raise UserError(f"{path}.{column.names[0]} does not exist.")
    return [file for file in found if file]


def read(data: str, columns: Sequence[Column]) -> Iterator[Row]:
    """Stream the rows. Columns that are named by numbers are those of a table with no header."""
    paths, named = files(data, columns), locate(data)
    if paths == [named]:
        return _table(named, columns)
    endings = [text.uncompressed(path).name.removeprefix(f"{named.name}.") for path in paths]
    return read_aligned(paths, endings)


def read_aligned(paths: Sequence[Path], names: Sequence[str]) -> Iterator[Row]:
    names = tuple(names)
    return (
        Row(paths[-1], number, names, dict(zip(names, cells, strict=True)))
        for number, cells in enumerate(text.aligned(paths), 1)
    )


def _table(path: Path, columns: Sequence[Column]) -> Iterator[Row]:
    @lru_cache(maxsize=64)
    def match(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(column.among(names) or "" for column in columns)

    if all(column.role.isdigit() for column in columns):
        records = tables.headless_records(path)
    else:
        records = tables.records(path, lambda names: all(match(tuple(names))))
    try:
        for number, cells in records:
            names = match(tuple(cells))
            if not all(names):
                missing = describe_columns([columns[names.index("")]])
                raise UserError(f"{path}, line {number} has no column for {missing}.")
            yield Row(path, number, names, cells)
    except tables.NoHeader as error:
        raise UserError(
            f"{path} has no header with {describe_columns(columns)}. "
            f"It begins: {error.args[0][:80]!r}"
        ) from None


def describe_columns(columns: Sequence[Column]) -> str:
    return " and ".join(
        f"a {role} ({', '.join(names)})" if len(names) > 1 else f"'{role}'"
        for role, names in columns
    )


def check_length(*segments: str, place: str) -> None:
    """Attention takes time with the square of the length, so there is a limit."""
    if (length := max(map(len, segments))) > LONGEST_SEGMENT:
        raise UserError(
            f"{place} has a segment of {length:,} characters, and the limit is "
            f"{LONGEST_SEGMENT:,}. Split it into sentences."
        )


def as_number(cell: str, place: str) -> float:
    """A decimal comma is read as a point: scores have no thousands to separate."""
    try:
        value = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{place}: {cell[:40]!r} is not a number.")
    return value


def read_numbers(data: str, column: Column) -> list[float]:
    """A column of DATA, or a file with one number a line."""
    (path,) = files(data, [column])
    lines = text.lines(path)
    first = next(lines, "")
    if path == locate(data) and not re.fullmatch(r"\s*[-+−]?[\d.,]+([eE][-+]?\d+)?\s*", first):
        text.existing(path)
        return [as_number(row.values[0], row.place) for row in read(data, [column])]
    cells = [first, *lines]
    while cells and not cells[-1].strip():
        cells.pop()
    return [as_number(cell, f"{path}, line {number}") for number, cell in enumerate(cells, 1)]

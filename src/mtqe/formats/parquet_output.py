"""Writing Parquet. A Parquet input's own columns are copied, and the others' types are inferred.

Rows wait in a temporary file, since the columns' types are known only after the last.
"""

import pickle
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from tempfile import TemporaryFile
from types import NoneType
from typing import IO, TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from mtqe.formats.objects import cell_of
from mtqe.formats.rows import Row, value_of

if TYPE_CHECKING:
    from mtqe.formats.parquet import Reader

_ROWS_WRITTEN = 8192  # Each batch becomes a row group.
_MISSING = cell_of(None)
_CANNOT_CONVERT = (pa.ArrowException, OverflowError, TypeError, ValueError)

_Batch = list[tuple[int, dict[str, str]]]  # Each row's number in the input, and its cells.


class _ColumnType:
    """Finds the type that holds all of a column's values unchanged. Failing that, it is text."""

    def __init__(self) -> None:
        self.type = pa.null()
        self._kinds: set[type] = set()

    def widen(self, cells: Sequence[str]) -> None:
        """Widen the type so that it also holds these cells."""
        values = list(map(value_of, cells))
        self._kinds |= set(map(type, values)) - {NoneType}
        # Arrow would make other mixtures fit, such as by dropping the time from a date and time.
        if len(self._kinds) > 1 and self._kinds not in ({int, float}, {list, tuple}):
            self.type = pa.string()
            return
        try:
            schemas = [pa.schema({"": one}) for one in (self.type, pa.infer_type(values))]
            self.type = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except _CANNOT_CONVERT:
            self.type = pa.string()

    def verify(self, cells: Sequence[str]) -> None:
        """Fall back to text if the type cannot hold these cells, as with a long id or `{}`."""
        try:
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema({"": self.array(cells).type})).close()
        except _CANNOT_CONVERT:
            self.type = pa.string()

    def array(self, cells: Sequence[str]) -> Any:
        if self.type == pa.string():
            return pa.array([None if value_of(cell) is None else cell for cell in cells], self.type)
        return pa.array(list(map(value_of, cells)), self.type)


class _CopiedColumns:
    """The output's columns that are those of a Parquet input, unchanged in every row."""

    def __init__(self, original: "Reader") -> None:
        self._original = original
        self._seen: set[str] = set()
        self._batches = original.batches()
        self._batch, self._first = pa.record_batch({}), 1  # With its first row's number.
        self.origins: dict[str, str] = {}  # The input's name for each of those columns.

    def observe(self, own_cells: dict[str, str], cells: dict[str, str]) -> None:
        """Update `origins` from a row's cells in the input and those to be written for it.

        A column counts as copied for as long as its cells are the very objects that were read.
        """
        for name, cell in cells.items():
            if name not in self._seen:
                self._seen.add(name)
                for own in self._original.names:
                    # A column that clashes with an added one has `input_` in front.
                    if own_cells[own] is cell and re.fullmatch(f"(input_)*{re.escape(own)}", name):
                        self.origins[name] = own
            elif name in self.origins and own_cells[self.origins[name]] is not cell:
                del self.origins[name]

    def _position(self, name: str) -> int:
        return self._original.names.index(self.origins[name])

    def schema(self, names: Iterable[str], inferred: dict[str, _ColumnType]) -> Any:
        fields = []
        for name in names:
            if name in inferred:
                fields.append(pa.field(name, inferred[name].type))
            else:
                field = self._original.schema.field(self._position(name))
                fields.append(field if self.origins[name] == name else field.with_name(name))
        # Metadata, such as pandas's, describes the input's columns by their names.
        is_intact = all(self.origins.get(name) == name for name in self._original.names)
        return pa.schema(fields, self._original.schema.metadata if is_intact else None)

    def _rows_at(self, numbers: Sequence[int]) -> Any:
        """A table of the input's rows. Their numbers must rise, from call to call too."""
        pieces, done = [], 0
        while done < len(numbers):
            while numbers[done] >= self._first + len(self._batch):
                self._first += len(self._batch)
                self._batch = next(self._batches)
            end = bisect_left(numbers, self._first + len(self._batch))
            # Slices, since `take` does not support every type.
            rows = [self._batch.slice(number - self._first, 1) for number in numbers[done:end]]
            pieces.append(pa.concat_batches(rows))
            done = end
        return pa.Table.from_batches(pieces)

    def arrays(self, batch: _Batch) -> dict[str, Any]:
        """The copied columns of a batch."""
        table = self._rows_at([number for number, _ in batch])
        return {name: table.column(self._position(name)) for name in self.origins}


def _column(batch: _Batch, name: str) -> list[str]:
    return [cells.get(name, _MISSING) for _, cells in batch]


def _spooled(spool: IO[bytes]) -> Iterator[_Batch]:
    spool.seek(0)
    while batch := pickle.load(spool):
        yield batch


def _write(
    rows: Iterator[tuple[int, dict[str, str]]],
    file: BinaryIO,
    if_empty: Any,
    copies: _CopiedColumns | None,
) -> None:
    """Write numbered rows or, if there are none, the schema `if_empty`."""
    columns: dict[str, _ColumnType] = defaultdict(_ColumnType)
    copied = copies.origins if copies else {}
    with TemporaryFile() as spool:
        while batch := list(islice(rows, _ROWS_WRITTEN)):
            pickle.dump(batch, spool)
            for name in dict.fromkeys(name for _, cells in batch for name in cells):
                column = columns[name]
                if name not in copied:
                    column.widen(_column(batch, name))
        pickle.dump([], spool)
        inferred = {name: column for name, column in columns.items() if name not in copied}
        if inferred:
            for batch in _spooled(spool):
                for name, column in inferred.items():
                    column.verify(_column(batch, name))
        if not columns:
            schema = if_empty
        elif copies:
            schema = copies.schema(columns, inferred)
        else:
            schema = pa.schema({name: column.type for name, column in columns.items()})
        with pq.ParquetWriter(file, schema, write_page_checksum=True) as writer:
            for batch in _spooled(spool):
                arrays = copies.arrays(batch) if copies else {}
                for name, column in inferred.items():
                    arrays[name] = column.array(_column(batch, name))
                writer.write_table(pa.table([arrays[name] for name in columns], schema=schema))


def write(
    rows: Iterable[dict[str, str]], file: BinaryIO, form: str, names: Sequence[str] = ()
) -> None:
    _write(enumerate(rows), file, pa.schema(dict.fromkeys(names, pa.string())), None)


def write_from(
    original: "Reader", rows: Iterable[tuple[Row, dict[str, str]]], file: BinaryIO
) -> None:
    """Write the cells that were made from some of `original`'s rows, which must be in its order."""
    copies = _CopiedColumns(original)

    def numbered() -> Iterator[tuple[int, dict[str, str]]]:
        for row, cells in rows:
            if row.cells:  # A malformed row has none.
                copies.observe(row.cells, cells)
            yield row.line, cells

    _write(numbered(), file, original.schema, copies)

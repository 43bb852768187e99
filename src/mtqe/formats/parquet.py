"""Reading Parquet, a batch of rows at a time."""

import shutil
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mtqe.errors import UserError, first_line
from mtqe.formats import text, uncompressed
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.objects import NESTED, cell_of, row_of
from mtqe.formats.options import Column
from mtqe.formats.parquet_output import write as write
from mtqe.formats.rows import Record

_ROWS_READ = 1024
_BUFFER_BYTES = 2**20  # Without a buffer, a whole row group is read at once.
_ALL_ITEMS = 2**29  # Arrow shortens the text of a list that has more.


def _open(path: Path, stack: ExitStack) -> Any:
    """Open a file. Its index is at its end, so a pipe or a compressed file is copied first."""
    seekable = str(path)
    if text.is_stream(path) or uncompressed(path) != path:
        copy = stack.enter_context(NamedTemporaryFile())  # noqa: SIM115
        with text.opened(path) as file:
            shutil.copyfileobj(file, copy)
        copy.flush()
        seekable = copy.name
    source = stack.enter_context(pa.OSFile(seekable))
    with _explaining_damage(path):
        return pq.ParquetFile(
            source, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{text.display_name(path)} is not a Parquet file, or is cut short or damaged: "
            f"{first_line(error)}"
        ) from None


def _batches(file: Any, path: Path) -> Iterator[Any]:
    with _explaining_damage(path):
        yield from file.iter_batches(_ROWS_READ, use_threads=False)


def _by_name(finder: ColumnFinder, names: Sequence[str]) -> ColumnFinder:
    """A copy of `finder` that wants columns by their `names` where it wanted them by number."""
    numbered = {str(number): Column.named(name) for number, name in enumerate(names, 1)}
    columns = [numbered.get(column.role, column) for column in finder.columns]
    return ColumnFinder(finder.path, columns, finder.options)


def _python_values(array: Any) -> list[Any]:
    """An array's values, or their text if Python has no type for them, as for nanoseconds."""
    with suppress(KeyError, OverflowError, ValueError):
        return array.to_pylist(maps_as_pydicts="strict")
    with suppress(pa.ArrowException):
        return array.cast(pa.string()).to_pylist()
    limits = {"window": _ALL_ITEMS, "container_window": _ALL_ITEMS}
    values = (array.slice(index, 1) for index in range(len(array)))
    return [one.to_string(skip_new_lines=True, **limits)[1:-1] for one in values]


def _values(array: Any, name: str, finder: ColumnFinder) -> list[Any]:
    """The values of the column `name`. If it is a wanted column, its bytes are decoded."""
    values = _python_values(array)
    if name == NESTED and pa.types.is_struct(array.type):
        return [texts or dict.fromkeys(array.type.names) for texts in values]
    if not any(column.among([name]) for column in finder.columns):
        return values
    errors = "surrogateescape" if finder.options.is_tolerant else "strict"
    try:  # Some programs store text as plain bytes.
        return [one.decode(errors=errors) if isinstance(one, bytes) else one for one in values]
    except UnicodeDecodeError:
        place = text.display_name(finder.path)
        raise UserError(f"{place} has bytes that are not UTF-8 text in '{name}'.") from None


def _column_names(schema: Any, finder: ColumnFinder) -> list[str]:
    names = [name.strip() or f"#{number}" for number, name in enumerate(schema.names, 1)]
    return finder.header(1, names) if names else []


def _records(file: Any, names: Sequence[str], finder: ColumnFinder) -> Iterator[Record]:
    if not names:
        return
    finder = _by_name(finder, names)
    is_nested = any(f.name == NESTED and pa.types.is_nested(f.type) for f in file.schema_arrow)
    if not (is_nested or finder.is_header(names)):
        raise finder.no_header(", ".join(names))
    done = 0
    with text.reading(finder.path):
        for batch in _batches(file, finder.path):
            arrays = zip(batch.columns, names, strict=True)
            columns = [_values(array, name, finder) for array, name in arrays]
            for number, values in enumerate(zip(*columns, strict=True), done + 1):
                cells = dict(zip(names, map(cell_of, values), strict=True))
                try:
                    yield Record("", [row_of(cells, number, finder)])
                except UserError as error:
                    yield finder.malformed("\t".join(cells.values()), number, error)
            done += len(batch)


class Reader(Iterator[Record]):
    """A file's records. The file stays open, so that an output can copy its columns exactly."""

    def __init__(self, finder: ColumnFinder) -> None:
        stack, self._path = ExitStack(), finder.path
        weakref.finalize(self, stack.close)
        with text.reading(finder.path):
            self._file = _open(finder.path, stack)
        self.schema = self._file.schema_arrow
        self.names = _column_names(self.schema, finder)
        self._records = _records(self._file, self.names, finder)

    def __next__(self) -> Record:
        return next(self._records)

    def batches(self) -> Iterator[Any]:
        """The file's Arrow batches, from its beginning."""
        return _batches(self._file, self._path)


def read(finder: ColumnFinder) -> Reader:
    return Reader(finder)

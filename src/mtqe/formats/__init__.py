"""The file formats, and what each can do. A format's module is imported only when it is used."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from mtqe.errors import explaining_missing_extras

if TYPE_CHECKING:
    from mtqe.formats.columns import ColumnFinder
    from mtqe.formats.rows import Record


@dataclass(frozen=True)
class Format:
    """A file format. By default it can only be read, by its module's `read(finder)`."""

    name: str  # As `--input-format` and `--format` spell it.
    module: str  # In this package.
    extensions: tuple[str, ...]
    reader: str = "read"  # The function's name, if the module reads several formats.
    # An application's file. It is never written, and its extension may serve other things too.
    is_resource: bool = False
    # Any rows can be written in it, by its module's `write(rows, file, name, columns)`.
    is_table: bool = False
    # Its module has `parse(lines, finder)` in place of `read`.
    is_line_based: bool = False
    # Its records reproduce the file, and have `with_notes` to add the scores as comments.
    takes_notes: bool = False
    has_review_state: bool = False  # `with_notes` can also mark a unit for review.
    is_multilingual: bool = False  # `--lang-pair` chooses two of its languages, by its own tags.
    has_header: bool = False  # Its first row names the columns.
    has_multiline_rows: bool = False  # A line break in a cell is one in the file.
    reads_blank_as_null: bool = False  # It cannot tell an empty text from a missing value.
    colours_text: bool = False  # It shows error spans within the translation.
    has_column_types: bool = False  # An output of the same format copies the input's columns.

    @property
    def keeps_raw_text(self) -> bool:
        """Whether records hold the file's own text, so that some can be copied unchanged."""
        return self.is_line_based or self.takes_notes

    def _module(self) -> Any:
        with explaining_missing_extras():  # mtqe-light cannot read Parquet.
            return import_module(f"mtqe.formats.{self.module}")

    def read(self, finder: "ColumnFinder") -> Iterator["Record"]:
        """Read the records of the finder's file, in a format that is not line-based."""
        records: Iterator[Record] = getattr(self._module(), self.reader)(finder)
        return records

    def parse(self, lines: Iterator[str], finder: "ColumnFinder") -> Iterator["Record"]:
        """Turn the lines of a line-based format, with their line ends, into records."""
        records: Iterator[Record] = self._module().parse(lines, finder)
        return records

    def write(
        self, rows: Iterable[dict[str, str]], file: BinaryIO, columns: Sequence[str] = ()
    ) -> None:
        """Write a table so that it reads back unchanged and a spreadsheet runs no formula.

        `columns` is the header to write if there turn out to be no rows.
        """
        self._module().write(rows, file, self.name, columns)


def _resource(name: str, module: str, *extensions: str, is_multilingual: bool = False) -> Format:
    """A format that `read_NAME` reads, in a module of `resources`."""
    traits = {"is_resource": True, "is_multilingual": is_multilingual}
    return Format(name, f"resources.{module}", extensions, f"read_{name}", **traits)


_DELIMITED: dict[str, Any] = {
    "is_table": True,
    "is_line_based": True,
    "has_header": True,
    "has_multiline_rows": True,
}
_ALL = (
    Format("tsv", "delimited", (".tsv",), **_DELIMITED),
    Format("csv", "delimited", (".csv",), **_DELIMITED),
    Format(
        "jsonl", "json_lines", (".jsonl", ".ndjson", ".json"), is_table=True, is_line_based=True
    ),
    Format(
        "xlsx",
        "workbook",
        (".xlsx", ".xlsm"),
        is_table=True,
        has_header=True,
        reads_blank_as_null=True,
        colours_text=True,
    ),
    Format("parquet", "parquet", (".parquet",), is_table=True, has_column_types=True),
    Format(
        "xliff",
        "xliff",
        (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
        takes_notes=True,
        has_review_state=True,
    ),
    Format("tmx", "tmx", (".tmx",), takes_notes=True, is_multilingual=True),
    Format("po", "po", (".po", ".pot"), takes_notes=True, has_review_state=True),
    _resource("android", "xml_resources", ".xml"),
    _resource("resx", "xml_resources", ".resx", ".resw"),
    _resource("qt", "xml_resources", ".ts"),
    _resource("json", "trees", ".json"),
    _resource("arb", "trees", ".arb"),
    _resource("yaml", "trees", ".yml", ".yaml"),
    _resource("strings", "apple", ".strings"),
    _resource("stringsdict", "apple", ".stringsdict"),
    _resource("xcstrings", "apple", ".xcstrings", is_multilingual=True),
    _resource("properties", "properties", ".properties"),
    _resource("fluent", "fluent", ".ftl"),
)
FORMATS = {one.name: one for one in _ALL}
TABLES = {one.name: one for one in _ALL if one.is_table}
_BY_EXTENSION = {end: one for one in _ALL if not one.is_resource for end in one.extensions}
RESOURCES_BY_EXTENSION = {end: one for one in _ALL if one.is_resource for end in one.extensions}
KEYED_EXTENSIONS = *RESOURCES_BY_EXTENSION, ".po"  # Such a file may have its sources in another.

# typer and pydantic take their choices from a Literal, which mypy cannot compute.
if TYPE_CHECKING:
    FormatName = str
    TableName = str
else:
    FormatName, TableName = Literal[*FORMATS], Literal[*TABLES]

UNSUPPORTED_ENDINGS = (".xls", ".xlsb", ".ods", ".numbers")
COMPRESSIONS = (".gz", ".xz", ".bz2", ".zst")
STANDARD_INPUT = STANDARD_OUTPUT = Path("-")


def uncompressed(path: Path) -> Path:
    """The path without any extension of a compression: `job.tsv` for `job.tsv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def plain_suffix(path: Path) -> str:
    """The extension in lower case, ignoring compression: `.tsv` for `job.TSV.gz`."""
    return uncompressed(path).suffix.lower()


def format_of(path: Path | None, name: str | None = None) -> Format | None:
    """The format called `name`, if one is given, or else any that the file's extension implies.

    An extension alone does not show a resource file. `reader.input_format` recognises those.
    """
    if name:
        return FORMATS[name]
    return _BY_EXTENSION.get(plain_suffix(path)) if path else None

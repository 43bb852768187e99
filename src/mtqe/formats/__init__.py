"""The registry of file formats. Each has a module, which is imported only when it is used.

A format's module has `read(finder)`, which yields a file's records. A table format also has
`write(rows, file, form, names)`, and a text table `parse(lines, finder)`. A bilingual file (XLIFF,
TMX or PO) is written back from its own records.
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO, Literal, cast, get_args

TableFormat = Literal["tsv", "csv", "jsonl", "xlsx", "parquet"]
_BilingualFormat = Literal["xliff", "tmx", "po"]
InputFormat = Literal[TableFormat, _BilingualFormat]

# Each format's module and file extensions.
_FORMATS: dict[InputFormat, tuple[str, list[str]]] = {
    "tsv": ("delimited", [".tsv"]),
    "csv": ("delimited", [".csv"]),
    "jsonl": ("json_lines", [".jsonl", ".ndjson", ".json"]),
    "xlsx": ("workbook", [".xlsx", ".xlsm"]),
    "parquet": ("parquet", [".parquet"]),
    "xliff": ("xliff", [".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"]),
    "tmx": ("tmx", [".tmx"]),
    "po": ("po", [".po", ".pot"]),
}
TABLE_FORMATS, BILINGUAL_FORMATS = get_args(TableFormat), get_args(_BilingualFormat)
TEXT_TABLES = ("tsv", "csv", "jsonl")
# These are never written to standard output, and their records have no raw text to copy.
BINARY_TABLES = tuple(form for form in TABLE_FORMATS if form not in TEXT_TABLES)
UNSUPPORTED_ENDINGS = (".xls", ".xlsb", ".ods", ".numbers")

COMPRESSIONS = (".gz", ".xz", ".bz2", ".zst")
STANDARD_INPUT = STANDARD_OUTPUT = Path("-")


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def plain_suffix(path: Path) -> str:
    """The extension in lower case, ignoring compression: `.tsv` for `job.TSV.gz`."""
    return uncompressed(path).suffix.lower()


def format_of(path: Path | None) -> InputFormat | None:
    """The format that a file's extension implies, if any."""
    suffix = plain_suffix(path) if path else None
    return next((form for form, (_, endings) in _FORMATS.items() if suffix in endings), None)


def module_of(form: InputFormat) -> ModuleType:
    return import_module(f"mtqe.formats.{_FORMATS[form][0]}")


def write_table(
    rows: Iterable[dict[str, str]], file: BinaryIO, form: str, names: Sequence[str] = ()
) -> None:
    """Write rows so that they read back unchanged and a spreadsheet runs none as a formula.

    `names` are the columns of a table that turns out to have no rows.
    """
    module_of(cast(TableFormat, form)).write(rows, file, form, names)

"""File formats, a module each."""

from pathlib import Path
from typing import Literal

COMPRESSIONS = (".gz", ".xz", ".bz2", ".zst")
STANDARD_INPUT = Path("-")

InputFormat = Literal["tsv", "csv", "jsonl", "xlsx", "xliff", "tmx", "po"]

_BY_SUFFIX: dict[str, InputFormat] = {
    ".tsv": "tsv",
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xlf": "xliff",
    ".xliff": "xliff",
    ".sdlxliff": "xliff",
    ".mqxliff": "xliff",
    ".mxliff": "xliff",
    ".tmx": "tmx",
    ".po": "po",
    ".pot": "po",
}


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def plain_suffix(path: Path) -> str:
    """`.tsv` for `job.TSV.gz`."""
    return uncompressed(path).suffix.lower()


def format_of(path: Path | None) -> InputFormat | None:
    return _BY_SUFFIX.get(plain_suffix(path)) if path else None

"""Lines of text from a file, compressed or not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

from xopen import xopen

from mtqe.errors import UserError

COMPRESSIONS = (".gz", ".xz", ".bz2", ".zst")


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def plain_suffix(path: Path) -> str:
    """`.tsv` for `job.TSV.gz`."""
    return uncompressed(path).suffix.lower()


def find(path: Path) -> Path | None:
    """The file, or a compressed copy of it."""
    candidates = (Path(f"{path}{suffix}") for suffix in ("", *COMPRESSIONS))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except UserError:
        raise
    except Exception as error:  # Each of xopen's decompressors has errors of its own.
        raise UserError(f"{path} cannot be read: {error}") from None


def lines(path: Path) -> Iterator[str]:
    """Only a line feed ends a line: a stray CR or U+2028 must not shift an aligned file."""
    with reading(path), xopen(path, "rb", threads=0) as file:
        for number, raw in enumerate(file, 1):
            try:
                line = raw.decode("utf-8-sig" if number == 1 else "utf-8").rstrip("\r\n")
            except UnicodeDecodeError:
                raise UserError(f"{path}, line {number}: not UTF-8. Save it as UTF-8.") from None
            if number == 1 and "\r" in line and not raw.endswith(b"\n"):
                raise UserError(f"{path} ends its lines with CR alone. Save it with LF or CRLF.")
            yield line


def count_lines(path: Path) -> int:
    with reading(path), xopen(path, "rb", threads=0) as file:
        return sum(1 for _ in file)


def aligned(paths: Sequence[Path]) -> Iterator[tuple[str, ...]]:
    """The files' lines side by side. Files of unequal length are refused before the first row."""
    # A pipe can be read only once, so its length shows only at its end.
    counts = {path: count_lines(path) for path in paths if not path.is_fifo()}
    if len(set(counts.values())) > 1:
        sizes = ", ".join(f"{path} has {count:,}" for path, count in counts.items())
        raise UserError(f"Aligned files need the same number of lines, but {sizes}.")
    return _side_by_side(paths)


def _side_by_side(paths: Sequence[Path]) -> Iterator[tuple[str, ...]]:
    for number, row in enumerate(zip_longest(*map(lines, paths)), 1):
        if None in row:
            short = paths[row.index(None)]
            raise UserError(
                f"Aligned files need the same number of lines, but {short} has no line {number}."
            )
        yield row


def existing(path: Path) -> Path:
    """The file or its compressed copy, which can be read more than once."""
    if found := find(path.expanduser()):
        return found
    if path.exists():
        raise UserError(f"{path} is not a regular file, and this has to be read more than once.")
    raise UserError(f"{path} does not exist.")

"""Lines of text from a file or standard input, compressed or not."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from mtqe.data.names import COMPRESSIONS, STANDARD_INPUT
from mtqe.data.reading import WITHOUT_FLAGS, Reading
from mtqe.errors import UserError
from mtqe.files import user_path

LONGEST_LINE = 10_000_000  # characters
BYTE_ORDER_MARK = "\ufeff"


def find(path: Path) -> Path | None:
    """The file, or a compressed copy of it."""
    candidates = (Path(f"{path}{suffix}") for suffix in ("", *COMPRESSIONS))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def shown(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def is_stream(path: Path) -> bool:
    """Whether it can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except UserError:
        raise
    except Exception as error:  # Each of xopen's decompressors has errors of its own.
        raise UserError(f"{shown(path)} cannot be read: {error}") from None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    with reading(path), ExitStack() as stack:
        # Not sys.stdin: Python aborts at exit if another thread is waiting on that.
        piped = path == STANDARD_INPUT
        source = stack.enter_context(open(0, "rb", closefd=False)) if piped else path
        yield stack.enter_context(xopen(source, "rb", threads=0))


def raw_lines(path: Path, how: Reading = WITHOUT_FLAGS) -> Iterator[str]:
    """With their ends. Only a line feed is one: a stray CR or U+2028 must not shift a file."""

    def undecodable(number: int) -> UserError:
        cure = how.cure("Or name its encoding, as in --encoding cp1252 or --encoding utf-16.")
        return UserError(
            f"{shown(path)}, line {number}: not {how.encoding.upper()}. Save it as UTF-8.{cure}"
        )

    with opened(path) as file, io.TextIOWrapper(file, how.encoding, newline="\n") as decoded:
        number = 0
        try:
            for number, line in enumerate(iter(partial(decoded.readline, LONGEST_LINE + 1), ""), 1):
                if number == 1 and "\0" in line:
                    raise undecodable(1)
                if number == 1 and "\r" in line.rstrip() and not line.endswith("\n"):
                    raise UserError(
                        f"{shown(path)} ends its lines with CR alone. Save it with LF or CRLF."
                    )
                if len(line) > LONGEST_LINE:
                    raise UserError(
                        f"{shown(path)}, line {number} is over the limit of {LONGEST_LINE:,} "
                        "characters."
                    )
                yield line
        except UnicodeDecodeError as error:
            raise undecodable(number + 1 + error.object.count(b"\n", 0, error.start)) from None


def content(line: str) -> str:
    """Files that were joined have byte-order marks on later lines too."""
    return line.rstrip("\r\n").removeprefix(BYTE_ORDER_MARK)


def lines(path: Path, how: Reading = WITHOUT_FLAGS) -> Iterator[str]:
    return map(content, raw_lines(path, how))


def aligned(paths: Sequence[Path], how: Reading = WITHOUT_FLAGS) -> Iterator[tuple[str, ...]]:
    """The files' lines side by side. Files of unequal length are refused before the first row."""
    if paths.count(STANDARD_INPUT) > 1:
        raise UserError("Only one of the aligned files can be standard input.")
    # A pipe's length shows only at its end.
    counts = {path: sum(1 for _ in raw_lines(path, how)) for path in paths if not is_stream(path)}
    if len(set(counts.values())) > 1:
        sizes = ", ".join(f"{path} has {count:,}" for path, count in counts.items())
        raise UserError(f"Aligned files need the same number of lines, but {sizes}.")
    return _side_by_side(paths, how)


def _side_by_side(paths: Sequence[Path], how: Reading) -> Iterator[tuple[str, ...]]:
    for number, row in enumerate(zip_longest(*(lines(path, how) for path in paths)), 1):
        if None in row:
            short = shown(paths[row.index(None)])
            raise UserError(
                f"Aligned files need the same number of lines, but {short} has no line {number}."
            )
        yield row


def existing(path: Path) -> Path:
    """The file or its compressed copy, which can be read more than once."""
    if found := find(user_path(path)):
        return found
    if path.exists() or path == STANDARD_INPUT:
        raise UserError(
            f"{shown(path)} is not a regular file, and this has to be read more than once."
        )
    raise UserError(f"{path} does not exist.")

"""Opening files and standard streams, compressed or not, and reading or writing their lines."""

import codecs
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from mtqe.errors import UserError
from mtqe.files import atomically, require_writable, user_path
from mtqe.formats import COMPRESSIONS, STANDARD_INPUT
from mtqe.formats.options import DEFAULT_OPTIONS, ReadOptions

LONGEST_LINE = 10_000_000  # characters
BYTE_ORDER_MARK = "\ufeff"

# UTF-32's mark begins with UTF-16's, so it comes first.
_WITH_A_MARK = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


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


def marked_encoding(head: bytes) -> str | None:
    """The one that a byte-order mark declares. Decoding with it keeps the mark in the text."""
    return next((one for one in _WITH_A_MARK if head.startswith(BYTE_ORDER_MARK.encode(one))), None)


def known_encoding(name: bytes, path: Path) -> str:
    """Python's name for the one that a file declares."""
    try:
        "a".encode(declared := name.decode())
    except (LookupError, ValueError):
        raise UserError(
            f"{shown(path)} declares the unknown encoding '{name.decode(errors='replace')}'."
        ) from None
    return codecs.lookup(declared).name


def _ends_lines_with_cr(head: Sequence[str]) -> bool:
    """A line feed may then stand only within a quoted cell, or at the very end."""
    ends = Counter(part[-1] for part in head)
    unquoted = re.sub(r'"[^"]*+"?', "", "".join(head).rstrip("\r\n"))
    return ends["\r"] > ends["\n"] and "\n" not in unquoted


def _whole_lines(parts: Iterator[str]) -> Iterator[str]:
    """From parts that end at each CR or LF. A stray CR in an LF file must not shift its lines."""
    head, line = list(islice(parts, 1)), ""
    if head and head[0].endswith("\r"):
        head += islice(parts, 1000)
    ends = ("\r", "\r\n") if _ends_lines_with_cr(head) else ("\n",)
    for part in chain(head, parts):
        line += part
        if line.endswith(ends) or len(line) > LONGEST_LINE:
            yield line
            line = ""
    if line:
        yield line


class RawLines:
    """A file's lines with their ends. Its `encoding` is known once the first has been read."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions = DEFAULT_OPTIONS,
        declared: Callable[[bytes, Path], str | None] | None = None,
    ) -> None:
        """`declared` finds the encoding in the head of a file whose format has a place for it."""
        self._path, self._how, self._declared = path, options, declared
        self.encoding = options.encoding

    def _undecodable(self, number: int) -> UserError:
        cure = self._how.cure("Or name its encoding, as in --encoding cp1252 or --encoding utf-16.")
        place = f"{shown(self._path)}, line {number}"
        return UserError(f"{place}: not {self.encoding.upper()}. Save it as UTF-8.{cure}")

    def _decoded(self, file: Any) -> io.TextIOWrapper:
        if marked := marked_encoding(file.peek(4)):
            self.encoding = marked
        elif self._declared and "encoding" not in self._how.model_fields_set:
            file = io.BufferedReader(file, 2**20)
            self.encoding = self._declared(file.peek(), self._path) or self.encoding
        return io.TextIOWrapper(file, self.encoding, newline="")

    def __iter__(self) -> Iterator[str]:
        with opened(self._path) as file, self._decoded(file) as decoded:
            parts, number = iter(partial(decoded.readline, LONGEST_LINE + 1), ""), 0
            try:
                for number, line in enumerate(_whole_lines(parts), 1):
                    if number == 1 and "\0" in line:
                        raise self._undecodable(1)
                    if len(line) > LONGEST_LINE:
                        raise UserError(
                            f"{shown(self._path)}, line {number} is over the limit of "
                            f"{LONGEST_LINE:,} characters."
                        )
                    yield line
            except UnicodeDecodeError as error:
                before = error.object[: error.start]
                within = before.count(b"\n") or before.count(b"\r")
                raise self._undecodable(number + 1 + within) from None


def raw_lines(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[str]:
    return iter(RawLines(path, options))


def content(line: str) -> str:
    """Files that were joined have byte-order marks on later lines too."""
    return line.rstrip("\r\n").removeprefix(BYTE_ORDER_MARK)


def lines(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[str]:
    return map(content, raw_lines(path, options))


def aligned(
    paths: Sequence[Path], options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[tuple[str, ...]]:
    """The files' lines side by side. Files of unequal length are refused before the first row."""
    if paths.count(STANDARD_INPUT) > 1:
        raise UserError("Only one of the aligned files can be standard input.")
    # A pipe's length shows only at its end.
    counts = {
        path: sum(1 for _ in raw_lines(path, options)) for path in paths if not is_stream(path)
    }
    if len(set(counts.values())) > 1:
        sizes = ", ".join(f"{path} has {count:,}" for path, count in counts.items())
        raise UserError(f"Aligned files need the same number of lines, but {sizes}.")
    return _side_by_side(paths, options)


def _side_by_side(paths: Sequence[Path], options: ReadOptions) -> Iterator[tuple[str, ...]]:
    for number, row in enumerate(zip_longest(*(lines(path, options) for path in paths)), 1):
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


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def is_replaceable(path: Path | None) -> bool:
    """/dev/stdout and pipes can only be written to."""
    if path is None or re.match("/dev/(std|fd/)", str(path)):
        return False
    return path.is_file() or not path.exists()


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that is compressed if its name says so and survives a failure."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with (
        atomically(path.resolve()) if is_replaceable(path) else nullcontext(path) as target,
        xopen(target, "wb", threads=0) as file,
    ):
        try:
            yield file
        except UnicodeEncodeError as error:
            text = error.object[error.start : error.end][:20]
            raise UserError(f"{path} cannot hold {text!r} in the encoding asked for.") from None


def write_raw(parts: Iterable[str | bytes], file: BinaryIO, encoding: str) -> None:
    """Text goes back into the encoding that it came in."""
    encode = codecs.getincrementalencoder(encoding)().encode
    file.writelines(encode(part) if isinstance(part, str) else part for part in parts if part)


def is_same_file(output: Path, other: Path) -> bool:
    """By any name: through a link, in another case, or as `< FILE`."""
    with suppress(OSError):
        status = os.fstat(0) if other == STANDARD_INPUT else other.stat()
        return output.is_file() and os.path.samestat(output.stat(), status)
    return output.resolve() == other.resolve()


def require_outputs(outputs: Sequence[Path | None], to_keep: Sequence[Path]) -> None:
    for output in outputs:
        if output and any(is_same_file(output, path) for path in to_keep):
            raise UserError(f"Writing {output} would lose what it holds. Choose another name.")
        if output and output.is_dir():
            raise UserError(f"{output} is a folder. Name a file to write.")
        if output and is_replaceable(output):
            require_writable(output.parent)

"""Opening files and standard streams, compressed or not, and reading or writing their lines."""

import codecs
import io
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO, cast

from xopen import xopen

from mtqe.console import printable_lines
from mtqe.errors import UserError
from mtqe.files import together, user_path
from mtqe.formats import COMPRESSIONS, STANDARD_INPUT, STANDARD_OUTPUT
from mtqe.formats.options import DEFAULT_OPTIONS, ReadOptions

LONGEST_LINE = 10_000_000  # characters
_HEAD_BYTES = 2**15
BYTE_ORDER_MARK = "\ufeff"

# UTF-32's mark begins with UTF-16's, so it comes first.
_BOM_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def find(path: Path) -> Path | None:
    """The file, or a compressed copy of it."""
    candidates = (Path(f"{path}{suffix}") for suffix in ("", *COMPRESSIONS))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def display_name(path: Path) -> str:
    """A path as messages name it."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def is_stream(path: Path) -> bool:
    """Whether a path can be read only once, like a pipe."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure to read `path` into a UserError."""
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except UserError:
        raise
    except Exception as error:  # Each of xopen's decompressors has errors of its own.
        raise UserError(f"{display_name(path)} cannot be read: {error}") from None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open a file or standard input for reading, decompressing it if need be."""
    with reading(path), ExitStack() as stack:
        # Not sys.stdin: Python aborts at exit if another thread is waiting on that.
        piped = path == STANDARD_INPUT
        source = stack.enter_context(open(0, "rb", closefd=False)) if piped else path
        yield stack.enter_context(xopen(source, "rb", threads=0))


def head(path: Path) -> str:
    """A file's beginning, as far as it is ASCII or UTF-8. It is empty for an unreadable file."""
    with suppress(UserError), opened(path) as file:
        return file.read(_HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
    return ""


def known_encoding(name: bytes, path: Path) -> str:
    """Python's name for the encoding that a file declares. An unknown one is refused."""
    try:
        "a".encode(declared := name.decode())
    except (LookupError, ValueError):
        raise UserError(
            f"{display_name(path)} declares the unknown encoding '{name.decode(errors='replace')}'."
        ) from None
    return codecs.lookup(declared).name


def _whole_lines(parts: Iterator[str], skips_excess: bool) -> Iterator[str]:
    """Join parts that end at any CR or LF into lines, so a stray CR in an LF file splits none.

    A line over `LONGEST_LINE` is yielded as soon as it passes that. With `skips_excess`, the rest
    of that line is skipped first.
    """
    head, line = list(islice(parts, 1)), ""
    if head and head[0].endswith("\r"):
        head += islice(parts, 1000)
    # It is a CR file if most lines end in CR, with LF only within quoted cells or at the very end.
    counts = Counter(part[-1] for part in head)
    unquoted = re.sub(r'"[^"]*+"?', "", "".join(head).rstrip("\r\n"))
    ends = ("\r", "\r\n") if counts["\r"] > counts["\n"] and "\n" not in unquoted else ("\n",)
    for part in chain(head, parts):
        if len(line) <= LONGEST_LINE:
            line += part
        if part.endswith(ends) or (len(line) > LONGEST_LINE and not skips_excess):
            yield line
            line = ""
    if line:
        yield line


def undecodable(place: str, options: ReadOptions, encoding: str | None = None) -> UserError:
    """The error for bytes at `place` that are not in `encoding`, or else in that of `options`."""
    advice = options.advice(
        "Or name its encoding, as in --encoding cp1252 or --encoding utf-16.",
        "Or name its encoding, as in `encoding: cp1252` or `encoding: utf-16`.",
    )
    name = (encoding or options.encoding).upper()
    return UserError(f"{place}: not {name}. Save it as UTF-8.{advice}")


class RawLines:
    """A file's lines with their ends. Its `encoding` is known once the first has been read."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions = DEFAULT_OPTIONS,
        declared: Callable[[bytes, Path], str | None] | None = None,
    ) -> None:
        """`declared` finds the encoding in the file's first bytes, if its format states one."""
        self._path, self.options, self._declared = path, options, declared
        self.encoding = options.encoding
        self._is_tolerant = options.is_tolerant and not declared

    def _undecodable(self, number: int) -> UserError:
        return undecodable(
            f"{display_name(self._path)}, line {number}", self.options, self.encoding
        )

    def _decoded(self, file: Any) -> io.TextIOWrapper:
        head = file.peek(4)
        marked = [name for name in _BOM_ENCODINGS if head.startswith(BYTE_ORDER_MARK.encode(name))]
        if marked:
            self.encoding = marked[0]  # Decoding with it keeps the mark in the text.
        elif self._declared and "encoding" not in self.options.model_fields_set:
            file = io.BufferedReader(file, 2**20)
            self.encoding = self._declared(file.peek(), self._path) or self.encoding
        errors = "surrogateescape" if self._is_tolerant else "strict"
        return io.TextIOWrapper(file, self.encoding, errors, newline="")

    def __iter__(self) -> Iterator[str]:
        with opened(self._path) as file, self._decoded(file) as decoded:
            parts, number = iter(partial(decoded.readline, LONGEST_LINE + 1), ""), 0
            try:
                for number, line in enumerate(_whole_lines(parts, self._is_tolerant), 1):
                    if number == 1 and "\0" in line:
                        raise self._undecodable(1)
                    if len(line) > LONGEST_LINE and not self._is_tolerant:
                        raise UserError(
                            f"{display_name(self._path)}, line {number} is over the limit of "
                            f"{LONGEST_LINE:,} characters."
                        )
                    yield line
            except UnicodeDecodeError as error:
                before = error.object[: error.start]
                within = before.count(b"\n") or before.count(b"\r")
                raise self._undecodable(number + 1 + within) from None


def content(line: str) -> str:
    """A line without its ending or byte-order mark, which concatenated files have on any line."""
    return line.rstrip("\r\n").removeprefix(BYTE_ORDER_MARK)


def lines(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[str]:
    return map(content, RawLines(path, options))


def _side_by_side(paths: Sequence[Path], options: ReadOptions) -> Iterator[tuple[str, ...]]:
    for number, row in enumerate(zip_longest(*(lines(path, options) for path in paths)), 1):
        if None in row:
            short = display_name(paths[row.index(None)])
            raise UserError(
                f"Aligned files need the same number of lines, but {short} has no line {number}."
            )
        yield row


def aligned(
    paths: Sequence[Path], options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[tuple[str, ...]]:
    """The files' lines side by side. Files of unequal length are refused before the first row."""
    if paths.count(STANDARD_INPUT) > 1:
        raise UserError("Only one of the aligned files can be standard input.")
    # A pipe cannot be counted in advance, so its length is checked as it is read.
    counts = {path: sum(1 for _ in lines(path, options)) for path in paths if not is_stream(path)}
    if len(set(counts.values())) > 1:
        sizes = ", ".join(f"{path} has {count:,}" for path, count in counts.items())
        raise UserError(f"Aligned files need the same number of lines, but {sizes}.")
    return _side_by_side(paths, options)


def existing(path: Path) -> Path:
    """The file or a compressed copy of it. It must be a regular file, so that it can be reread."""
    if file := find(user_path(path)):
        return file
    if path.exists() or path == STANDARD_INPUT:
        raise UserError(
            f"{display_name(path)} is not a regular file, and this has to be read more than once."
        )
    raise UserError(f"{path} does not exist.")


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def is_standard_output(path: Path | None) -> bool:
    return path in (None, STANDARD_OUTPUT, Path("/dev/stdout"), Path("/dev/fd/1"))


def is_replaceable(path: Path | None) -> bool:
    """Whether an output can be replaced atomically, which standard output and pipes cannot."""
    if path is None or is_standard_output(path) or re.match("/dev/(std|fd/)", str(path)):
        return False
    return path.is_file() or not path.exists()


class _Terminal(io.BufferedIOBase):
    """Standard output on a terminal. It escapes control codes, which files and pipes keep."""

    def write(self, data: Any) -> int:
        text = bytes(data).decode(errors="backslashreplace")
        sys.stdout.buffer.write(printable_lines(text).encode())
        return len(data)

    def flush(self) -> None:
        sys.stdout.buffer.flush()

    def isatty(self) -> bool:
        return True


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    yield cast(BinaryIO, _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
    sys.stdout.buffer.flush()


@contextmanager
def open_outputs(paths: Sequence[Path | None]) -> Iterator[list[BinaryIO]]:
    """Open files that are compressed by their suffixes, and replace any old ones together.

    None and `-` mean standard output.
    """
    replaced = [path for path in paths if path and is_replaceable(path)]
    with together([path.resolve() for path in replaced]) as scratches, ExitStack() as stack:
        scratch_of = dict(zip(replaced, scratches, strict=True))
        files: list[BinaryIO] = []
        for path in paths:
            if path is None or is_standard_output(path):
                file = stack.enter_context(_standard_output())
            else:
                file = stack.enter_context(xopen(scratch_of.get(path, path), "wb", threads=0))
            files.append(file)
        try:
            yield files
        except UnicodeEncodeError as error:
            text, name = error.object[error.start : error.end][:20], paths[0] or "The output"
            raise UserError(f"{name} cannot hold {text!r} in the encoding asked for.") from None


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Open one output, as `open_outputs` does."""
    with open_outputs([path]) as (file,):
        yield file


def write_raw(parts: Iterable[str | bytes], file: BinaryIO, encoding: str) -> None:
    """Write records' raw parts: text in the encoding that it was read in, and bytes unchanged."""
    encode = codecs.getincrementalencoder(encoding)("surrogateescape").encode
    file.writelines(encode(part) if isinstance(part, str) else part for part in parts if part)

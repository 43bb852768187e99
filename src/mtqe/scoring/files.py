"""What `score` and `filter` share: opening the input, and running its pieces to the output."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Self

from mtqe import formats
from mtqe.console import Progress
from mtqe.data import catalog, reader
from mtqe.errors import UserError
from mtqe.formats import STANDARD_INPUT, InputFormat, text
from mtqe.formats.options import ReadOptions
from mtqe.formats.rows import Record
from mtqe.formats.text import is_same_file
from mtqe.scoring.backend import Backend, resumable
from mtqe.scoring.postprocess import require_lang_pair
from mtqe.scoring.scorer import Scored, score_records


@dataclass(frozen=True)
class Input:
    form: InputFormat | None  # None for aligned files.
    paths: list[Path]
    names: Sequence[str]  # Of aligned files' columns.
    records: Iterator[Record]
    options: ReadOptions
    lang_pair: str | None  # Of the rows that name none.

    @classmethod
    def open(
        cls, data: str | None, source: Path | None, translation: Path | None, options: ReadOptions
    ) -> Self:
        pair = options.lang_pair or catalog.lang_pair(data or "")
        if source and translation and not data:
            paths, names = [source, translation], ["src", "mt"]
        elif source or translation:
            raise UserError("Give either a FILE, or both -s and -t.")
        else:
            data = data or str(STANDARD_INPUT)
            paths = reader.files(data, options.pair)
            names = reader.endings(data, paths) if len(paths) > 1 else []
        form, records = _opened(paths, names, options)
        return cls(form, paths, names, _begun(records) if form else records, options, pair)

    @property
    def is_stream(self) -> bool:
        return any(map(text.is_stream, self.paths))

    def read_again(self) -> Iterator[Record]:
        return _opened(self.paths, self.names, self.options)[1]

    def row_counts(self) -> Iterator[int]:
        """How many rows each record has. Nothing is read until the first is asked for."""
        for record in self.read_again():
            yield len(record.rows)

    def is_replaced_by(self, output: Path | None) -> bool:
        return output is not None and any(is_same_file(output, path) for path in self.paths)

    def is_as_written(self) -> bool:
        """Whether it is a table that the writer would give back, byte for byte."""
        if self.form not in formats.TEXT_TABLES or self.is_stream:
            return False
        rows = reader.rows_of(self.read_again())
        with tempfile.TemporaryFile() as again:
            formats.write_table((row.cells for row in rows), again, self.form)
            again.seek(0)
            with text.opened(self.paths[0]) as file:
                return _digest(again) == _digest(file)


def _opened(
    paths: Sequence[Path], names: Sequence[str], options: ReadOptions
) -> tuple[InputFormat | None, Iterator[Record]]:
    if names:
        return None, (Record("", [row]) for row in reader.read_aligned(paths, names, options))
    return reader.open_file(paths[0], options.pair, options)


def _digest(file: BinaryIO) -> bytes:
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return digest.digest()


def _begun(records: Iterator[Record]) -> Iterator[Record]:
    """Reading the first piece shows most mistakes, and spares the wait for a model."""
    return chain([next(records, Record(""))], records)


@contextmanager
def running(
    given: Input, backend: Backend, outputs: Sequence[Path | None], uses_flags: bool = True
) -> Iterator[tuple[Iterator[Scored], list[BinaryIO]]]:
    if given.form != "tmx":  # Its own tags choose among its languages, however odd they are.
        require_lang_pair(given.lang_pair, backend.info)
    with ExitStack() as stack:
        whole = [output for output in outputs if output and text.is_replaceable(output)]
        if whole:
            backend = stack.enter_context(resumable(backend, whole))
        files = [stack.enter_context(text.open_output(output)) for output in outputs]
        live = not whole and given.is_stream
        # Results that appear on the terminal are their own progress, and a bar would garble them.
        progress = Progress("Scoring", None if given.is_stream else given.row_counts())
        is_shown = bool(whole) or not files[0].isatty()
        if is_shown:
            stack.enter_context(progress)

        def after_chunk(rows_done: int) -> None:
            if not whole:
                files[0].flush()
            if is_shown:
                progress.update(rows_done)

        read_again = given.read_again if uses_flags and not given.is_stream else None
        results = score_records(
            given.records, backend, given.lang_pair, live, after_chunk, read_again
        )
        yield stack.enter_context(closing(results)), files

"""What `score` and `filter` share: opening the input and the outputs, and scoring the records."""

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


def _open_records(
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


@dataclass(frozen=True)
class Input:
    """The file, or the aligned files, that a job scores."""

    form: InputFormat | None  # None for aligned files.
    paths: list[Path]
    names: Sequence[str]  # The column that each aligned file holds.
    records: Iterator[Record]
    options: ReadOptions
    lang_pair: str | None  # The default for rows that name no language pair.

    @classmethod
    def open(
        cls, data: str | None, source: Path | None, translation: Path | None, options: ReadOptions
    ) -> Self:
        lang_pair = options.lang_pair or catalog.lang_pair(data or "")
        if source and translation and not data:
            paths, names = [source, translation], ["src", "mt"]
        elif source or translation:
            raise UserError("Give either a FILE, or both -s and -t.")
        else:
            data = data or str(STANDARD_INPUT)
            paths = reader.files(data, options.pair)
            names = reader.endings(data, paths) if len(paths) > 1 else []
        form, records = _open_records(paths, names, options)
        if form:  # Read a record at once, so that most mistakes show before the model is loaded.
            records = chain([next(records, Record(""))], records)
        return cls(form, paths, names, records, options, lang_pair)

    @property
    def is_stream(self) -> bool:
        return any(map(text.is_stream, self.paths))

    def read_again(self) -> Iterator[Record]:
        return _open_records(self.paths, self.names, self.options)[1]

    def row_counts(self) -> Iterator[int]:
        """How many rows each record has. Nothing is read until the first is asked for."""
        for record in self.read_again():
            yield len(record.rows)

    def is_replaced_by(self, output: Path | None) -> bool:
        return output is not None and any(is_same_file(output, path) for path in self.paths)

    def is_as_written(self) -> bool:
        """Whether the input is a table that writing it out would reproduce byte for byte."""
        if self.form not in formats.TEXT_TABLES or self.is_stream:
            return False
        rows = reader.rows_of(self.read_again())
        with tempfile.TemporaryFile() as rewritten:
            formats.write_table((row.cells for row in rows), rewritten, self.form)
            rewritten.seek(0)
            with text.opened(self.paths[0]) as file:
                return _digest(rewritten) == _digest(file)


@contextmanager
def scoring_run(
    job_input: Input, backend: Backend, outputs: Sequence[Path | None], uses_flags: bool = True
) -> Iterator[tuple[Iterator[Scored], list[BinaryIO]]]:
    """Yield the scored records and the open outputs. Shows progress, and resumes a killed run."""
    if job_input.form != "tmx":  # A TMX's languages are chosen by its own tags, however odd.
        require_lang_pair(job_input.lang_pair, backend.info)
    with ExitStack() as stack:
        replaceable = [output for output in outputs if output and text.is_replaceable(output)]
        if replaceable:
            backend = stack.enter_context(resumable(backend, replaceable))
        files = [stack.enter_context(text.open_output(output)) for output in outputs]
        live = not replaceable and job_input.is_stream
        # Results that appear on the terminal are their own progress, and a bar would garble them.
        progress = Progress("Scoring", None if job_input.is_stream else job_input.row_counts())
        shows_progress = bool(replaceable) or not files[0].isatty()
        if shows_progress:
            stack.enter_context(progress)

        def after_chunk(rows_done: int) -> None:
            if not replaceable:
                files[0].flush()
            if shows_progress:
                progress.update(rows_done)

        read_again = job_input.read_again if uses_flags and not job_input.is_stream else None
        results = score_records(
            job_input.records, backend, job_input.lang_pair, live, after_chunk, read_again
        )
        yield stack.enter_context(closing(results)), files

"""Scoring in chunks, in order: `score_records` for files and pipes, and `Scorer` for lists."""

import heapq
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import cache
from random import Random
from typing import Any

from mtqe.checks.flags import prose
from mtqe.checks.language_id import majority_language
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats.options import LANG_PAIR
from mtqe.formats.rows import LONGEST_SEGMENT, Record, Row, check_length
from mtqe.languages import Languages
from mtqe.prefetch import Prefetcher
from mtqe.scoring.backend import Backend, CachedBackend, Pending
from mtqe.scoring.estimate import Estimate, Pair
from mtqe.scoring.postprocess import Postprocessor, require_lang_pair

# Rows are sorted by length within a chunk. The first chunks are small, so that results come early.
_FIRST_CHUNK, LARGEST_CHUNK = 32, 1024
_PAUSE_SECONDS = 0.2  # After this long without input, a pipe gets the results so far.
_SAMPLE_ROWS = 300  # A file's languages are identified from this many rows.

Scored = tuple[Record, list[Estimate]]  # A record, and an estimate for each of its rows.


def _rows_without_lang_pair(records: Iterator[Record]) -> Iterator[Row]:
    with suppress(UserError):  # Scoring reports a bad row, once it has got that far.
        yield from (
            row for record in records for row in record.rows if not row.get(LANG_PAIR).strip()
        )


def _file_languages(records: Iterator[Record], stated: Languages) -> Languages:
    """Identify the unstated languages from a random sample, as a file may be sorted by them."""
    rng = Random(0)
    rows = heapq.nsmallest(_SAMPLE_ROWS, _rows_without_lang_pair(records), lambda _: rng.random())
    sides = ((prose(row.values[side][:LONGEST_SEGMENT]) for row in rows) for side in (0, 1))
    identified = Languages(
        *(tag or majority_language(texts) for tag, texts in zip(stated, sides, strict=True))
    )
    if identified != stated:
        source, target = (tag or "several languages" for tag in identified)
        say(f"The rows are taken to be from {source} into {target}. If not, add --lang-pair.")
    return identified


def _pair(row: Row) -> Pair:
    source, translation = row.values
    return source, translation


def _length_checked(records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        for row in record.rows:
            check_length(*row.values, location=row.location)
        yield record


def _chunks(records: Iterator[Record]) -> Iterator[list[Record]]:
    chunk, rows, size = [], 0, _FIRST_CHUNK
    for record in records:
        chunk.append(record)
        rows += len(record.rows)
        paused = isinstance(records, Prefetcher) and not records.is_ready(_PAUSE_SECONDS)
        if rows >= size or paused or len(chunk) >= 4 * LARGEST_CHUNK:
            yield chunk
            chunk, rows, size = [], 0, min(2 * size, LARGEST_CHUNK)
    yield chunk


def score_records(
    records: Iterator[Record],
    backend: Backend,
    lang_pair: str | None,
    live: bool,
    after_chunk: Callable[[int], None],
    read_again: Callable[[], Iterator[Record]] | None = None,
) -> Generator[Scored, None, None]:
    """Yield each record with its estimates. `read_again` lets a file's languages be identified.

    `live` is for a pipe whose writer may wait for an answer. Chunks then depend on timing.
    """
    cached, postprocessor = CachedBackend(backend), Postprocessor(backend.info)
    records = _length_checked(records)

    def start(chunk: list[Record]) -> tuple[list[Record], Pending]:
        return chunk, cached.start([_pair(row) for record in chunk for row in record.rows])

    @cache
    def fill_languages(stated: Languages) -> Languages:
        return _file_languages(read_again(), stated) if read_again and not all(stated) else stated

    def postprocess(estimate: Estimate, row: Row) -> Estimate:
        row_pair = row.get(LANG_PAIR).strip()
        stated = Languages(row.source_language, row.target_language)
        # Two separate language tags are preferred, since a joined pair can be ambiguous.
        name = None if row_pair and all(stated) else row_pair or lang_pair
        known = stated if name else fill_languages(stated)
        return postprocessor.apply(estimate, _pair(row), name, known, row.codes_differ)

    chunks, done = _chunks(Prefetcher(records, LARGEST_CHUNK) if live else records), 0
    with closing(Prefetcher(map(start, chunks), backend.ahead)) as started_chunks:
        for chunk, pending in started_chunks:
            estimates = iter(pending())
            for record in chunk:
                yield record, [postprocess(next(estimates), row) for row in record.rows]
            after_chunk(done := done + sum(len(record.rows) for record in chunk))


LangPairs = str | Iterable[str | None] | None


def _segments(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str):
        raise UserError(f"{name} must be a list of strings, not one string.")
    segments = list(texts)
    for index, segment in enumerate(segments):
        if not isinstance(segment, str):
            raise UserError(f"{name}[{index}] is {segment!r}, not a string.")
        check_length(segment, location=f"The pair at index {index}")
        try:
            segment.encode()
        except UnicodeEncodeError:
            raise UserError(f"{name}[{index}] holds half of a surrogate pair.") from None
    return segments


class Scorer:
    """A loaded model. Get one from `mtqe.load`."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._postprocessor = backend, Postprocessor(backend.info)

    @property
    def label(self) -> str:
        """The name of what the scores estimate, such as `hter`."""
        return self._backend.info.label.name

    @property
    def higher_is_better(self) -> bool | None:
        """None for a TransQuest model, which does not say."""
        return self._backend.info.label.higher_is_better

    def score(
        self, sources: Iterable[str], translations: Iterable[str], *, lang_pair: LangPairs = None
    ) -> list[Estimate]:
        """One estimate for each source and its translation.

        `lang_pair` is one for all rows, or one for each. Where it is None, it is identified.
        """
        sources = _segments(sources, "sources")
        translations = _segments(translations, "translations")
        if len(sources) != len(translations):
            raise UserError(
                f"There are {len(sources)} sources but {len(translations)} translations."
            )
        pairs = list(zip(sources, translations, strict=True))

        is_single = isinstance(lang_pair, str) or not isinstance(lang_pair, Iterable)
        names: list[Any] = [lang_pair] * len(pairs) if is_single else list(lang_pair)  # type: ignore[arg-type]
        if len(names) != len(pairs):
            raise UserError(f"There are {len(pairs)} sources but {len(names)} language pairs.")
        for name in names[:1] if is_single else names:
            require_lang_pair(name, self._backend.info)

        chunks = (pairs[i : i + LARGEST_CHUNK] for i in range(0, len(pairs), LARGEST_CHUNK))
        cached = CachedBackend(self._backend)
        with closing(Prefetcher(map(cached.start, chunks), self._backend.ahead)) as started_chunks:
            estimates = [estimate for pending in started_chunks for estimate in pending()]
        return list(map(self._postprocessor.apply, estimates, pairs, names))

"""Text in, estimates out, in the same order: for lists in Python, and for a file as it is read."""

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

SAMPLE_ROWS = 300


def _unnamed(records: Iterator[Record]) -> Iterator[Row]:
    with suppress(UserError):  # Scoring reports a bad row, once it has got that far.
        yield from (
            row for record in records for row in record.rows if not row.get(LANG_PAIR).strip()
        )


def _file_languages(records: Iterator[Record], stated: Languages) -> Languages:
    """Its first rows would not do, since a file with several languages may be sorted by them."""
    rng = Random(0)
    rows = heapq.nsmallest(SAMPLE_ROWS, _unnamed(records), lambda _: rng.random())
    sides = ((prose(row.values[side][:LONGEST_SEGMENT]) for row in rows) for side in (0, 1))
    found = Languages(
        *(tag or majority_language(texts) for tag, texts in zip(stated, sides, strict=True))
    )
    if found != stated:
        source, target = (tag or "several languages" for tag in found)
        say(f"The rows are taken to be from {source} into {target}. If not, add --lang-pair.")
    return found


# A chunk is sorted by length. The first are small, so that results come early.
FIRST_CHUNK, LARGEST_CHUNK = 32, 1024
PAUSE = 0.2  # Seconds without input, after which a pipe gets the results so far.

Scored = tuple[Record, list[Estimate]]


def _pair(row: Row) -> Pair:
    source, translation = row.values
    return source, translation


def _checked(records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        for row in record.rows:
            check_length(*row.values, place=row.place)
        yield record


def _chunks(records: Iterator[Record]) -> Iterator[list[Record]]:
    chunk, rows, size = [], 0, FIRST_CHUNK
    for record in records:
        chunk.append(record)
        rows += len(record.rows)
        paused = isinstance(records, Prefetcher) and not records.is_ready(PAUSE)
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
    """`live` is for a pipe whose writer may wait for an answer. Chunks then depend on timing."""
    cached, postprocessor, records = (
        CachedBackend(backend),
        Postprocessor(backend.info),
        _checked(records),
    )

    def started(chunk: list[Record]) -> tuple[list[Record], Pending]:
        return chunk, cached.start([_pair(row) for record in chunk for row in record.rows])

    @cache
    def completed(stated: Languages) -> Languages:
        return _file_languages(read_again(), stated) if read_again and not all(stated) else stated

    def finished(estimate: Estimate, row: Row) -> Estimate:
        own, stated = (
            row.get(LANG_PAIR).strip(),
            Languages(row.source_language, row.target_language),
        )
        name = None if own and all(stated) else own or lang_pair  # Joined tags can be ambiguous.
        known = stated if name else completed(stated)
        return postprocessor.added(estimate, _pair(row), name, known, row.codes_differ)

    chunks, done = _chunks(Prefetcher(records, LARGEST_CHUNK) if live else records), 0
    with closing(Prefetcher(map(started, chunks), backend.ahead)) as coming:
        for chunk, pending in coming:
            estimates = iter(pending())
            for record in chunk:
                yield record, [finished(next(estimates), row) for row in record.rows]
            after_chunk(done := done + sum(len(record.rows) for record in chunk))


LangPairs = str | Iterable[str | None] | None


def _segments(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str):
        raise UserError(f"{name} must be a list of strings, not one string.")
    segments = list(texts)
    for index, segment in enumerate(segments):
        if not isinstance(segment, str):
            raise UserError(f"{name}[{index}] is {segment!r}, not a string.")
        check_length(segment, place=f"The pair at index {index}")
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

    def _lang_pairs(self, given: LangPairs, rows: int) -> list[str | None]:
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        names: list[Any] = [given] * rows if is_one else list(given)  # type: ignore[arg-type]
        if len(names) != rows:
            raise UserError(f"There are {rows} sources but {len(names)} language pairs.")
        for name in names[:1] if is_one else names:
            require_lang_pair(name, self._backend.info)
        return names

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
        lang_pairs = self._lang_pairs(lang_pair, len(pairs))
        chunks = (pairs[at : at + LARGEST_CHUNK] for at in range(0, len(pairs), LARGEST_CHUNK))
        with closing(
            Prefetcher(map(CachedBackend(self._backend).start, chunks), self._backend.ahead)
        ) as coming:
            estimates = [estimate for pending in coming for estimate in pending()]
        return list(map(self._postprocessor.added, estimates, pairs, lang_pairs))

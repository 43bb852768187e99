"""Scoring in chunks, in order: `score_records` for files and pipes, and `Scorer` for lists."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mtqe.checks.flags import Reasons, reasons, with_model_flags
from mtqe.checks.glossary import Glossary
from mtqe.checks.no_translation import is_surely_no_translation
from mtqe.checks.rows import RowChecker, listed_segments
from mtqe.errors import UserError
from mtqe.estimate import Estimate
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.formats.rows import Record, Row, check_length
from mtqe.prefetch import Prefetcher
from mtqe.scoring.backend import Backend, CachedBackend, Pending
from mtqe.scoring.postprocess import Postprocessor, require_lang_pair
from mtqe.scoring.worst_score import with_worst_score
from mtqe.texts.segment import Segment

# Rows are sorted by length within a chunk. The first chunks are small, so that results come early.
_FIRST_CHUNK, LARGEST_CHUNK = 32, 1024
_PAUSE_SECONDS = 0.2  # After this long without input, a pipe gets the results so far.

Scored = tuple[Record, list[Estimate]]  # A record, and an estimate for each of its rows.
# Says by a row's flags that the model need not see it. Its score is then NaN, or the worst.
Skips = Callable[[Reasons], bool] | None


class _Estimator:
    """Puts a back end's outputs together with the flags, and completes them."""

    def __init__(self, backend: Backend, postprocessor: Postprocessor) -> None:
        self._cached, self._postprocessor = CachedBackend(backend), postprocessor

    def start(
        self, segments: Sequence[Segment], found: Sequence[Reasons], skips: Skips = None
    ) -> Pending:
        skipped = [bool(skips and own and skips(own)) for own in found]
        pending = self._cached.start([c for c, s in zip(segments, skipped, strict=True) if not s])

        def flagged(estimate: Estimate, segment: Segment, own: Reasons) -> Estimate:
            is_no_translation = is_surely_no_translation(segment, own)
            estimate = with_worst_score(estimate, self._cached.info.label, is_no_translation)
            if not (own or estimate.flags):
                return estimate
            return replace(
                estimate, flags=tuple(with_model_flags(own, estimate.flags, segment.rules))
            )

        def finish() -> list[Estimate]:
            scored = iter(pending())
            estimates = [Estimate(math.nan) if skip else next(scored) for skip in skipped]
            return self._postprocessor.apply(
                list(map(flagged, estimates, segments, found)), segments
            )

        return finish


def _to_score(record: Record) -> Sequence[Row]:
    return () if record.rejection else record.rows


def _length_checked(records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        for row in _to_score(record):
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
    checker: RowChecker,
    live: bool,
    after_chunk: Callable[[int], None],
    skips: Skips = None,
) -> Generator[Scored, None, None]:
    """Yield each record with its estimates. A rejected one has none.

    `live` is for a pipe whose writer may wait for an answer. Chunks then depend on timing.
    """
    estimator, records = _Estimator(backend, Postprocessor(backend.info)), _length_checked(records)

    def start(chunk: list[Record]) -> tuple[list[Record], Pending]:
        segments = [checker.segment(row) for record in chunk for row in _to_score(record)]
        return chunk, estimator.start(segments, reasons(segments, checker.glossary), skips)

    chunks, done = _chunks(Prefetcher(records, LARGEST_CHUNK) if live else records), 0
    with closing(Prefetcher(map(start, chunks), backend.ahead)) as started_chunks:
        for chunk, pending in started_chunks:
            estimates = iter(pending())
            for record in chunk:
                yield record, [next(estimates) for _ in _to_score(record)]
            after_chunk(done := done + sum(len(record.rows) for record in chunk))


LangPairs = str | Iterable[str | None] | None


def _checked_texts(texts: Iterable[str], name: str) -> list[str]:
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
        """None for a TransQuest model, which does not say, unless `load` was told."""
        return self._backend.info.label.higher_is_better

    def score(
        self,
        sources: Iterable[str],
        translations: Iterable[str],
        *,
        lang_pair: LangPairs = None,
        glossary: str | os.PathLike[str] | None = None,
    ) -> list[Estimate]:
        """One estimate for each source and its translation.

        `lang_pair` is one for all rows, or one for each. Where it is None, it is identified,
        and a wrong language is noticed only among several translations of the same source.
        `glossary` is a table or a TBX file of the terms that the translations must use.
        """
        sources = _checked_texts(sources, "sources")
        translations = _checked_texts(translations, "translations")
        if len(sources) != len(translations):
            raise UserError(
                f"There are {len(sources)} sources but {len(translations)} translations."
            )

        is_single = isinstance(lang_pair, str) or not isinstance(lang_pair, Iterable)
        names: list[Any] = [lang_pair] * len(sources) if is_single else list(lang_pair)  # type: ignore[arg-type]
        if len(names) != len(sources):
            raise UserError(f"There are {len(sources)} sources but {len(names)} language pairs.")
        for name in names[:1] if is_single else names:
            require_lang_pair(name, self._backend.info)

        terms = None if glossary is None else Glossary(Path(glossary), DEFAULT_OPTIONS)
        estimator = _Estimator(self._backend, self._postprocessor)
        segments = listed_segments(sources, translations, names)
        chunks = (segments[i : i + LARGEST_CHUNK] for i in range(0, len(segments), LARGEST_CHUNK))
        started = (estimator.start(chunk, reasons(chunk, terms)) for chunk in chunks)
        with closing(Prefetcher(started, self._backend.ahead)) as started_chunks:
            return [estimate for pending in started_chunks for estimate in pending()]

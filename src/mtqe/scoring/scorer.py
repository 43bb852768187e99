"""Scoring in chunks, in order: `score_records` for files and pipes, and `Scorer` for lists."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path

from mtqe.checks.flags import Reasons, is_unusable, reasons, with_model_flags
from mtqe.checks.glossary import Glossary
from mtqe.checks.no_translation import is_surely_no_translation
from mtqe.checks.rows import RowChecker, listed_segments
from mtqe.errors import UserError
from mtqe.estimate import Estimate
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.formats.rows import Record, Row, check_length
from mtqe.prefetch import Prefetcher
from mtqe.scoring.assessment import UNSCORED, Assessment, assess
from mtqe.scoring.backend import Backend, CachedBackend, ModelInfo
from mtqe.scoring.choices import AT_RISK
from mtqe.scoring.estimate_store import EstimateStore
from mtqe.scoring.postprocess import Postprocessor, require_lang_pair
from mtqe.scoring.worst_score import with_worst_score
from mtqe.texts.segment import Segment

# Rows are sorted by length within a chunk. The first chunks are small, so that results come early.
_FIRST_CHUNK, LARGEST_CHUNK = 32, 1024
_PAUSE_SECONDS = 0.2  # After this long without input, a pipe gets the results so far.

Scored = tuple[Record, list[Assessment]]  # A record, and an assessment of each of its rows.
_Pending = Callable[[], list[Assessment]]


class Assessor:
    """Assesses chunks of segments: it flags them, runs the model, and adds any decisions.

    `max_risk` is the risk from which `major_error` is a reason. With `skips_unusable`, the model
    does not see a segment that `is_unusable`, whose score is then NaN or the worst. Nor does it
    see a pair that the `store` has.
    """

    def __init__(
        self,
        backend: Backend,
        postprocessor: Postprocessor,
        glossary: Glossary | None = None,
        max_risk: float = AT_RISK,
        skips_unusable: bool = False,
        store: EstimateStore | None = None,
    ) -> None:
        self._backend, self._postprocessor = CachedBackend(backend, store), postprocessor
        self._glossary, self._max_risk, self._skips_unusable = glossary, max_risk, skips_unusable

    def start(self, segments: Sequence[Segment]) -> _Pending:
        """Flag a chunk and hand it to the back end. Call the result to wait for the assessments."""
        flags = reasons(segments, self._glossary)
        is_wanted = [not (self._skips_unusable and is_unusable(found)) for found in flags]
        pending = self._backend.start(list(compress(segments, is_wanted)))

        def finish() -> list[Assessment]:
            scored = iter(pending())
            estimates = [next(scored) if wanted else UNSCORED for wanted in is_wanted]
            lang_pairs = self._postprocessor.lang_pairs(segments)
            return list(map(self._assess, segments, flags, estimates, lang_pairs))

        return finish

    def _assess(
        self, segment: Segment, flags: Reasons, estimate: Estimate, lang_pair: str
    ) -> Assessment:
        is_no_translation = is_surely_no_translation(flags)
        estimate = with_worst_score(estimate, self._backend.info.label, is_no_translation)
        if flags or estimate.flags:
            flags = with_model_flags(flags, estimate.flags, segment.rules)
            estimate = replace(estimate, flags=tuple(flags))
        estimate = self._postprocessor.completed(estimate, segment, lang_pair)
        return assess(segment, flags, estimate, is_no_translation, self._max_risk)


def _to_score(record: Record) -> Sequence[Row]:
    return () if record.rejection else record.rows


def _length_checked(records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        for row in _to_score(record):
            check_length(*row.values, location=row.location)
        yield record


def _chunks(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Group records into chunks that double in size. A pause in a live input ends a chunk."""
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
    skips_unusable: bool = False,
    max_risk: float = AT_RISK,
) -> Generator[Scored, None, None]:
    """Yield each record with the assessments of its rows. A rejected record has none.

    `live` is for a pipe whose writer may wait for an answer, and makes the chunks depend on timing.
    `after_chunk` is called with the number of rows that are done.
    """
    postprocessor = Postprocessor(backend.info)
    assessor = Assessor(backend, postprocessor, checker.glossary, max_risk, skips_unusable)

    def start(chunk: list[Record]) -> tuple[list[Record], _Pending]:
        segments = [checker.segment(row) for record in chunk for row in _to_score(record)]
        return chunk, assessor.start(segments)

    records = _length_checked(records)
    chunks = _chunks(Prefetcher(records, LARGEST_CHUNK) if live else records)
    rows_done = 0
    with closing(Prefetcher(map(start, chunks), backend.ahead)) as started_chunks:
        for chunk, pending in started_chunks:
            assessments = iter(pending())
            for record in chunk:
                yield record, [next(assessments) for _ in _to_score(record)]
                rows_done += len(record.rows)
            after_chunk(rows_done)


LangPairs = str | Iterable[str | None] | None


def _checked_texts(given: Iterable[str], name: str) -> list[str]:
    """A caller's texts as a list. `name` is the argument's name, for error messages."""
    if isinstance(given, str):
        raise UserError(f"{name} must be a list of strings, not one string.")
    texts = list(given)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise UserError(f"{name}[{index}] is {text!r}, not a string.")
        check_length(text, location=f"The pair at index {index}")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise UserError(f"{name}[{index}] holds half of a surrogate pair.") from None
    return texts


def _checked_lang_pairs(given: LangPairs, rows: int, info: ModelInfo) -> list[str | None]:
    """A language pair or None for each row, from one for all rows or one for each."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        if rows:
            require_lang_pair(given, info)
        return [given] * rows
    names = list(given)
    if len(names) != rows:
        raise UserError(f"There are {rows} sources but {len(names)} language pairs.")
    for name in names:
        require_lang_pair(name, info)
    return names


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
        lang_pairs = _checked_lang_pairs(lang_pair, len(sources), self._backend.info)
        terms = None if glossary is None else Glossary(Path(glossary), DEFAULT_OPTIONS)
        assessor = Assessor(self._backend, self._postprocessor, terms)
        segments = listed_segments(sources, translations, lang_pairs)
        chunks = (segments[i : i + LARGEST_CHUNK] for i in range(0, len(segments), LARGEST_CHUNK))
        with closing(Prefetcher(map(assessor.start, chunks), self._backend.ahead)) as started:
            return [assessment.explained for pending in started for assessment in pending()]

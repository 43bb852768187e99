"""Score a file's pieces as they are read. The next chunk is read and tokenised meanwhile."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cache

from mtqe.ahead import Ahead
from mtqe.data.cells import check_length
from mtqe.data.columns import LANG_PAIR
from mtqe.data.formats.pieces import Piece, Row
from mtqe.data.languages import Languages
from mtqe.scoring.cache import Cached
from mtqe.scoring.engine import Engine, Pending
from mtqe.scoring.estimate import Estimate, Pair
from mtqe.scoring.survey import usual_languages
from mtqe.scoring.verdicts import Verdicts

# A chunk is sorted by length. The first are small, so that results come early.
FIRST_CHUNK, LARGEST_CHUNK = 32, 1024
PAUSE = 0.2  # Seconds without input, after which a pipe gets the results so far.

Scored = tuple[Piece, list[Estimate]]


def _pair(row: Row) -> Pair:
    source, translation = row.values
    return source, translation


def _checked(pieces: Iterator[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        for row in piece.rows:
            check_length(*row.values, place=row.place)
        yield piece


def _chunks(pieces: Iterator[Piece]) -> Iterator[list[Piece]]:
    chunk, rows, size = [], 0, FIRST_CHUNK
    for piece in pieces:
        chunk.append(piece)
        rows += len(piece.rows)
        paused = isinstance(pieces, Ahead) and not pieces.is_ready(PAUSE)
        if rows >= size or paused or len(chunk) >= 4 * LARGEST_CHUNK:
            yield chunk
            chunk, rows, size = [], 0, min(2 * size, LARGEST_CHUNK)
    yield chunk


def scored(
    pieces: Iterator[Piece],
    engine: Engine,
    lang_pair: str | None,
    live: bool,
    after_chunk: Callable[[], None],
    read_again: Callable[[], Iterator[Piece]] | None = None,
) -> Generator[Scored, None, None]:
    """`live` is for a pipe whose writer may wait for an answer. Chunks then depend on timing."""
    cached, verdicts, pieces = Cached(engine), Verdicts(engine.about), _checked(pieces)

    def started(chunk: list[Piece]) -> tuple[list[Piece], Pending]:
        return chunk, cached.start([_pair(row) for piece in chunk for row in piece.rows])

    @cache
    def completed(stated: Languages) -> Languages:
        return usual_languages(read_again(), stated) if read_again and not all(stated) else stated

    def finished(estimate: Estimate, row: Row) -> Estimate:
        own, stated = (
            row.get(LANG_PAIR).strip(),
            Languages(row.source_language, row.target_language),
        )
        name = None if own and all(stated) else own or lang_pair  # Joined tags can be ambiguous.
        known = stated if name else completed(stated)
        return verdicts.added(estimate, _pair(row), name, known, row.codes_differ)

    chunks = _chunks(Ahead(pieces, LARGEST_CHUNK) if live else pieces)
    with closing(Ahead(map(started, chunks), engine.ahead)) as coming:
        for chunk, pending in coming:
            estimates = iter(pending())
            for piece in chunk:
                yield piece, [finished(next(estimates), row) for row in piece.rows]
            after_chunk()

"""Score a file's rows as they are read."""

from collections.abc import Iterator
from itertools import islice

from mtqe.data.reader import Row, check_length
from mtqe.scoring.output import Scored
from mtqe.scoring.scorer import CHUNK_ROWS, Scorer


def scored(rows: Iterator[Row], scorer: Scorer) -> Scored:
    while chunk := list(islice(rows, CHUNK_ROWS)):
        sources, translations = zip(*(row.values for row in chunk), strict=True)
        for row, source, translation in zip(chunk, sources, translations, strict=True):
            check_length(source, translation, place=row.place)
        yield from zip(
            (row.cells for row in chunk), scorer.score(sources, translations), strict=True
        )

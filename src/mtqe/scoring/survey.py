"""The languages of a file that does not name them, from a sample of all its rows."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from random import Random

from mtqe.console import say
from mtqe.data.cells import LONGEST_SEGMENT
from mtqe.data.columns import LANG_PAIR
from mtqe.data.formats.pieces import Piece, Row
from mtqe.data.languages import Languages
from mtqe.errors import UserError
from mtqe.scoring.flags import prose
from mtqe.scoring.identification import usual

SAMPLE_ROWS = 300


def _unnamed(pieces: Iterator[Piece]) -> Iterator[Row]:
    with suppress(UserError):  # Scoring reports a bad row, once it has got that far.
        yield from (row for piece in pieces for row in piece.rows if not row.get(LANG_PAIR).strip())


def usual_languages(pieces: Iterator[Piece], stated: Languages) -> Languages:
    """Its first rows would not do, since a file with several languages may be sorted by them."""
    rng = Random(0)
    rows = heapq.nsmallest(SAMPLE_ROWS, _unnamed(pieces), lambda _: rng.random())
    sides = ((prose(row.values[side][:LONGEST_SEGMENT]) for row in rows) for side in (0, 1))
    found = Languages(*(tag or usual(texts) for tag, texts in zip(stated, sides, strict=True)))
    if found != stated:
        source, target = (tag or "several languages" for tag in found)
        say(f"The rows are taken to be from {source} into {target}. If not, add --lang-pair.")
    return found

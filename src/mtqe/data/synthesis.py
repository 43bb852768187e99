"""Artificial labelled rows from parallel text. They stream, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

from mtqe.console import say
from mtqe.data.cells import check_length, number
from mtqe.data.damage import BADNESS, damage
from mtqe.data.formats.pieces import Row
from mtqe.data.hter import hter

CHUNK_ROWS = 500

Translator = Callable[[Sequence[str]], list[str]]
Cells = dict[str, str]


def _chunks(rows: Iterable[Row], say_every: int = 10 * CHUNK_ROWS) -> Iterator[list[list[str]]]:
    rows, done, blank = iter(rows), 0, 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
        for row in chunk:
            check_length(*row.values, place=row.place)
        # With no source or no reference, there is nothing to label a translation by.
        whole = [row.values for row in chunk if all(map(str.strip, row.values[:2]))]
        blank += len(chunk) - len(whole)
        if whole:
            yield whole
        if (done := done + len(chunk)) % say_every == 0:
            say(f"{done:,} rows")
    if blank:
        say(f"Warning: {blank:,} rows have a blank source or reference, and were left out.")


def _labelled(source: str, reference: str, translation: str) -> Cells:
    # One side is often tokenised and the other not, and that is no mistake of the translation's.
    label = hter(translation, reference, tokenize=True)
    return {"src": source, "mt": translation, "pe": reference, "hter": number(label)}


def from_output(rows: Iterable[Row]) -> Iterator[Cells]:
    """Each row has a source, a reference and some system's translation."""
    return (_labelled(*row) for chunk in _chunks(rows) for row in chunk)


def by_translating(rows: Iterable[Row], translate: Translator) -> Iterator[Cells]:
    for chunk in _chunks(rows, say_every=CHUNK_ROWS):  # On a CPU, each takes half a minute.
        sources, references = zip(*chunk, strict=True)
        yield from map(_labelled, sources, references, translate(sources))


def by_damaging(rows: Iterable[Row], seed: int) -> Iterator[Cells]:
    rng = Random(seed)
    for chunk in _chunks(rows):
        for source, translation, kind in damage(chunk, rng):
            yield {
                "src": source,
                "mt": translation,
                "damage": kind,
                "badness": number(BADNESS[kind]),
            }

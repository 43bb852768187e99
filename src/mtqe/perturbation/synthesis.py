"""Synthetic labelled rows from parallel text: perturbed references, or machine translations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

from mtqe.console import advance, say
from mtqe.formats.rows import Row, check_length, number
from mtqe.perturbation import lexicon
from mtqe.perturbation.kinds import BASIC_ERRORS
from mtqe.perturbation.perturber import perturb_pairs
from mtqe.texts import spans
from mtqe.texts.edits import hter
from mtqe.texts.segment import Segment

CHUNK_ROWS = 500
_LEXICON_ROWS = 20_000  # The words for the errors are learnt from this many rows at a time.

Translate = Callable[[Sequence[str]], list[str]]
_Cells = dict[str, str]


def _chunks(rows: Iterable[Row], size: int) -> Iterator[list[list[str]]]:
    """The rows' texts, `size` rows at a time, less those with a blank source or reference."""
    rows, blank = iter(rows), 0
    while chunk := list(islice(rows, size)):
        for row in chunk:
            check_length(*row.values, location=row.location)
        # With no source or no reference, there is nothing to label a translation by.
        complete = [row.values for row in chunk if all(map(str.strip, row.values[:2]))]
        blank += len(chunk) - len(complete)
        if complete:
            yield complete
        advance(len(chunk))
    if blank:
        say(f"Warning: {blank:,} rows have a blank source or reference, and were left out.")


def _labelled(source: str, reference: str, translation: str) -> _Cells:
    # One side is often tokenised and the other not, and that is no mistake of the translation's.
    label = hter(translation, reference, tokenize=True)
    return {"src": source, "mt": translation, "pe": reference, "hter": number(label)}


def from_output(rows: Iterable[Row]) -> Iterator[_Cells]:
    """Label with HTER rows that each have a source, a reference and a system's translation."""
    return (_labelled(*row) for chunk in _chunks(rows, CHUNK_ROWS) for row in chunk)


def by_translating(rows: Iterable[Row], translate: Translate) -> Iterator[_Cells]:
    """Translate each source, and label the translation with its HTER against the reference."""
    for chunk in _chunks(rows, CHUNK_ROWS):
        sources, references = zip(*chunk, strict=True)
        yield from map(_labelled, sources, references, translate(sources))


def by_perturbing(rows: Iterable[Row], seed: int, lang_pair: str | None) -> Iterator[_Cells]:
    """Put an error into each reference, and label it with its kind, its badness and its spans."""
    rng = Random(seed)
    for chunk in _chunks(rows, _LEXICON_ROWS):
        pairs = [Segment(source, reference) for source, reference in chunk]
        for perturbed in perturb_pairs(
            pairs, lexicon.of_corpus(pairs, lang_pair), rng, BASIC_ERRORS
        ):
            yield {
                "src": perturbed.bad.source,
                "mt": perturbed.bad.translation,
                "damage": perturbed.kinds[0],
                "badness": number(perturbed.badness),
                "severity": perturbed.severity,
                "spans": spans.as_text(perturbed.spans or ()),
            }

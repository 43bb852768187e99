"""Artificial labelled rows from parallel text: damaged references, or machine translations."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from mtqe.console import advance, say
from mtqe.data.edits import hter
from mtqe.formats.rows import Row, check_length, number

# How bad each is, from 0 for the best label to 1 for the worst. These are judgements, not data.
BADNESS = {
    "empty": 1.0,
    "copied": 1.0,
    "unrelated": 1.0,
    "cut": 0.8,
    "repeated": 0.7,
    "number": 0.6,
    "name": 0.6,
}


class Damaged(NamedTuple):
    source: str
    translation: str
    kind: str


def _proper_names(source: str, translation: str) -> list[str]:
    """Capitalised words that the translation takes over unchanged, past the first."""
    words = set(re.findall(r"\w{3,}", translation))
    return [word for word in re.findall(r"\w+", source)[1:] if word.istitle() and word in words]


def _pieces(text: str) -> list[str]:
    """Words with their spaces or, in a script with next to no spaces, characters."""
    words = re.findall(r"\S+\s*", text)
    return words if len(words) > len(text) / 20 else list(text)


def _options(source: str, text: str, other: str, other_name: str, rng: Random) -> dict[str, str]:
    options = {"empty": "", "copied": source, "unrelated": other}
    if len(pieces := _pieces(text)) >= 4:
        end = max(1, round(len(pieces) * rng.uniform(0.2, 0.6)))
        options["cut"] = "".join(pieces[:end]).rstrip()
        looped = pieces[max(0, end - rng.randint(1, 4)) : end] * rng.randint(2, 6)
        options["repeated"] = "".join(pieces[:end] + looped + pieces[end:])
    if digits := [match.start() for match in re.finditer("[0-9]", text) if match[0] in source]:
        at = rng.choice(digits)
        options["number"] = (
            f"{text[:at]}{rng.choice('123456789'.replace(text[at], ''))}{text[at + 1 :]}"
        )
    if (names := _proper_names(source, text)) and other_name:
        options["name"] = re.sub(rf"\b{rng.choice(names)}\b", other_name, text)
    return {kind: result for kind, result in options.items() if result != text}


def damage(pairs: Sequence[Sequence[str]], rng: Random) -> Iterator[Damaged]:
    """One kind of damage to each pair. Unrelated text and other names come from the other pairs."""
    names = [
        name for source, translation in pairs for name in _proper_names(source, translation)
    ] or [""]
    for source, translation in pairs:
        options = _options(source, translation, rng.choice(pairs)[1], rng.choice(names), rng)
        kind = rng.choice(list(options)) if options else "empty"
        yield Damaged(source, options.get(kind, ""), kind)


CHUNK_ROWS = 500

Translate = Callable[[Sequence[str]], list[str]]
Cells = dict[str, str]


def _chunks(rows: Iterable[Row]) -> Iterator[list[list[str]]]:
    rows, blank = iter(rows), 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
        for row in chunk:
            check_length(*row.values, place=row.place)
        # With no source or no reference, there is nothing to label a translation by.
        whole = [row.values for row in chunk if all(map(str.strip, row.values[:2]))]
        blank += len(chunk) - len(whole)
        if whole:
            yield whole
        advance(len(chunk))
    if blank:
        say(f"Warning: {blank:,} rows have a blank source or reference, and were left out.")


def _labelled(source: str, reference: str, translation: str) -> Cells:
    # One side is often tokenised and the other not, and that is no mistake of the translation's.
    label = hter(translation, reference, tokenize=True)
    return {"src": source, "mt": translation, "pe": reference, "hter": number(label)}


def from_output(rows: Iterable[Row]) -> Iterator[Cells]:
    """Each row has a source, a reference and some system's translation."""
    return (_labelled(*row) for chunk in _chunks(rows) for row in chunk)


def by_translating(rows: Iterable[Row], translate: Translate) -> Iterator[Cells]:
    for chunk in _chunks(rows):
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

"""Artificial labelled rows from parallel text: damaged references, or machine translations."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

from mtqe.console import advance, say
from mtqe.data.edits import hter
from mtqe.formats.rows import Row, check_length, number

# The severity of each damage, from 0 for the best label to 1 for the worst.
# These values are judgements, and were not fitted to data.
BADNESS = {
    "empty": 1.0,
    "copied": 1.0,
    "unrelated": 1.0,
    "cut": 0.8,
    "repeated": 0.7,
    "number": 0.6,
    "name": 0.6,
}
CHUNK_ROWS = 500

Translate = Callable[[Sequence[str]], list[str]]
_Cells = dict[str, str]


def _proper_names(source: str, translation: str) -> list[str]:
    """Capitalised source words, after the first, that the translation takes over unchanged."""
    words = set(re.findall(r"\w{3,}", translation))
    return [word for word in re.findall(r"\w+", source)[1:] if word.istitle() and word in words]


def _damaged_versions(
    source: str, text: str, unrelated: str, new_name: str, rng: Random
) -> dict[str, str]:
    versions = {"empty": "", "copied": source, "unrelated": unrelated}
    # Cut and repeat by words with their spaces or, in a script with next to none, by characters.
    words = re.findall(r"\S+\s*", text)
    units = words if len(words) > len(text) / 20 else list(text)
    if len(units) >= 4:
        end = max(1, round(len(units) * rng.uniform(0.2, 0.6)))
        versions["cut"] = "".join(units[:end]).rstrip()
        looped = units[max(0, end - rng.randint(1, 4)) : end] * rng.randint(2, 6)
        versions["repeated"] = "".join(units[:end] + looped + units[end:])
    if digits := [match.start() for match in re.finditer("[0-9]", text) if match[0] in source]:
        i = rng.choice(digits)
        new_digit = rng.choice("123456789".replace(text[i], ""))
        versions["number"] = text[:i] + new_digit + text[i + 1 :]
    if (names := _proper_names(source, text)) and new_name:
        versions["name"] = re.sub(rf"\b{rng.choice(names)}\b", new_name, text)
    return {kind: result for kind, result in versions.items() if result != text}


def damage(pairs: Sequence[Sequence[str]], rng: Random) -> Iterator[tuple[str, str, str]]:
    """Yield each source, its translation damaged in one random way, and the kind of damage."""
    names = [name for source, text in pairs for name in _proper_names(source, text)] or [""]
    for source, translation in pairs:
        unrelated, new_name = rng.choice(pairs)[1], rng.choice(names)
        versions = _damaged_versions(source, translation, unrelated, new_name, rng)
        kind = rng.choice(list(versions)) if versions else "empty"
        yield source, versions.get(kind, ""), kind


def _chunks(rows: Iterable[Row]) -> Iterator[list[list[str]]]:
    rows, blank = iter(rows), 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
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
    return (_labelled(*row) for chunk in _chunks(rows) for row in chunk)


def by_translating(rows: Iterable[Row], translate: Translate) -> Iterator[_Cells]:
    """Translate each source, and label the translation with its HTER against the reference."""
    for chunk in _chunks(rows):
        sources, references = zip(*chunk, strict=True)
        yield from map(_labelled, sources, references, translate(sources))


def by_damaging(rows: Iterable[Row], seed: int) -> Iterator[_Cells]:
    """Damage each reference, and label it with the badness of that kind of damage."""
    rng = Random(seed)
    for chunk in _chunks(rows):
        for source, translation, kind in damage(chunk, rng):
            badness = number(BADNESS[kind])
            yield {"src": source, "mt": translation, "damage": kind, "badness": badness}

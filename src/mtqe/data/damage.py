"""Good translations, broken in ways that real MT output is too rarely broken to learn from."""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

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


def _names(source: str, translation: str) -> list[str]:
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
    if (names := _names(source, text)) and other_name:
        options["name"] = re.sub(rf"\b{rng.choice(names)}\b", other_name, text)
    return {kind: result for kind, result in options.items() if result != text}


def damage(pairs: Sequence[Sequence[str]], rng: Random) -> Iterator[Damaged]:
    """One kind of damage to each pair. Unrelated text and other names come from the other pairs."""
    names = [name for source, translation in pairs for name in _names(source, translation)] or [""]
    for source, translation in pairs:
        options = _options(source, translation, rng.choice(pairs)[1], rng.choice(names), rng)
        kind = rng.choice(list(options)) if options else "empty"
        yield Damaged(source, options.get(kind, ""), kind)

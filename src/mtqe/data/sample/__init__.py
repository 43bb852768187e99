"""A synthetic English-German sample, so that everything runs with no download.

A small grammar writes software-manual sentences. Their "machine translations" are the German
side, damaged at random, and each label is the true HTER of the damaged against the clean text.
"""

import random
from functools import cache
from pathlib import Path

from mtqe.data.edits import changed
from mtqe.data.sample.damage import damage
from mtqe.data.sample.grammar import sentence
from mtqe.data.spans import as_tags
from mtqe.files import atomically, cache_home, fingerprint, sha256

SPLITS = {"parallel": 16_000, "train": 2_000, "dev": 300, "test": 300}


def generate(seed: int = 0) -> dict[str, dict[str, list[str]]]:
    """Each split's columns. No source occurs twice, within a split or across them."""
    # sacrebleu is slow to import, and every command that reads a file imports this module.
    from mtqe.data.hter import hter

    rng = random.Random(seed)
    german: dict[str, str] = {}
    while len(german) < sum(SPLITS.values()):
        german.setdefault(*sentence(rng))
    english = list(german)
    rng.shuffle(english)
    splits = {}
    for split, size in SPLITS.items():
        sources, english = english[:size], english[size:]
        clean = [german[source] for source in sources]
        splits[split] = {"src": sources, "pe": clean}
        if split != "parallel":
            damaged = [damage(source, german[source], rng) for source in sources]
            labels = [f"{hter(mt, pe):.6f}" for mt, pe in zip(damaged, clean, strict=True)]
            tags = [as_tags(mt, changed(mt, pe)) for mt, pe in zip(damaged, clean, strict=True)]
            splits[split] |= {"mt": damaged, "hter": labels, "tags": tags}
    return splits


@cache
def _version() -> str:
    return fingerprint([sha256(path) for path in sorted(Path(__file__).parent.glob("*.py"))])


def prefix(split: str) -> Path:
    """The prefix of a split's aligned files, which are written on first use."""
    folder = cache_home() / f"sample-{_version()}"
    if not (folder / "complete").exists():
        for name, columns in generate().items():
            for column, lines in columns.items():
                with atomically(folder / f"{name}.{column}") as scratch:
                    scratch.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        (folder / "complete").touch()
    return folder / split

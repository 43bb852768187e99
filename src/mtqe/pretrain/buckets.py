"""Filter a corpus, shuffle it and drop its duplicates on disk, a bounded part at a time.

The corpus is cut into chunks, and each is written in the order of its pairs' random-looking keys.
A bucket is one range of keys from every chunk. So duplicates meet, and each bucket is a random
sample of the whole, however the corpus was sorted.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from mtqe.console import say
from mtqe.data.corpus import Corpus
from mtqe.files import atomically
from mtqe.pretrain import workers
from mtqe.pretrain.counts import Tallies
from mtqe.pretrain.filters import KEY_LENGTH, Filters

CHUNK_PAIRS = 100_000
BUCKET_PAIRS = 250_000
_RANGES = 16**3  # Of keys, by their first three digits. There are no more buckets than this.

Pairs = list[list[str]]


@dataclass(frozen=True)
class Bucket:
    # A corpus's number, a chunk of it, and where in that the part starts and ends.
    parts: list[tuple[int, Path, int, int]]
    drop_duplicates: bool

    def _lines(self) -> Iterator[tuple[int, list[bytes]]]:
        for corpus, path, start, end in self.parts:
            with path.open("rb") as file:
                file.seek(start)
                yield corpus, file.read(end - start).split(b"\n")[:-1]

    def duplicates(self) -> list[tuple[int, int]]:
        """For each part, its corpus and how many of its pairs are dropped as repeats."""
        seen: set[bytes] = set()
        counts = []
        for corpus, lines in self._lines() if self.drop_duplicates else ():
            before = len(seen)
            seen.update(line[:KEY_LENGTH] for line in lines)
            counts.append((corpus, len(lines) - (len(seen) - before)))
        return counts

    def pairs(self) -> Pairs:
        """By key, which is to say at random."""
        lines = [line for _, part in self._lines() for line in part]
        if self.drop_duplicates:
            lines = list({line[:KEY_LENGTH]: line for line in lines}.values())
        return [line[KEY_LENGTH:].decode().split("\t") for line in sorted(lines)]


def _write_chunk(pairs: Pairs, filters: Filters, path: Path) -> dict[str, Any]:
    tally, lines = Counter(read=len(pairs)), []
    for sides in pairs:
        reason, key = filters.judge(*sides)
        tally[reason or "kept"] += 1
        if not reason:
            source, target = (side.replace("\t", " ").replace("\n", " ") for side in sides)
            lines.append(f"{key}{source}\t{target}\n".encode())
    lines.sort(key=lambda line: line[:KEY_LENGTH])
    with atomically(path) as scratch, scratch.open("wb") as file:
        file.writelines(lines)
    ends = [0, *accumulate(map(len, lines))]
    starts = [ends[bisect_left(lines, b"%03x" % number)] for number in range(_RANGES)]
    return {"name": path.name, "tally": tally, "offsets": [*starts, ends[-1]]}


def _chunk_jobs(corpus: Corpus, filters: Filters, stem: Path) -> Iterator[workers.Job]:
    pairs = corpus.pairs()
    for number in count():
        if not (chunk := list(islice(pairs, CHUNK_PAIRS))):
            return
        path = Path(f"{stem}-{number}")
        yield Path(f"{path}.json"), partial(_write_chunk, chunk, filters, path)


def sieve(corpora: list[Corpus], filters: Filters, folder: Path) -> tuple[list[Bucket], Tallies]:
    """The pairs that pass, and each corpus's counts."""
    tallies = [Counter[str]() for _ in corpora]
    chunks: list[tuple[int, Path, np.ndarray]] = []
    for number, (corpus, tally) in enumerate(zip(corpora, tallies, strict=True)):
        say(f"Reading {corpus}")
        for chunk in workers.results(_chunk_jobs(corpus, filters, folder / f"chunk-{number}")):
            tally.update(chunk["tally"])
            chunks.append((number, folder / chunk["name"], np.array(chunk["offsets"])))
            if len(chunks) % 20 == 0:
                say(f"{tally['read']:,} pairs read")
        if not tally["kept"]:
            say(f"Warning: the filters dropped every pair of {corpus}.")
    kept = sum(tally["kept"] for tally in tallies)
    buckets = [
        Bucket(
            [(number, path, int(at[own[0]]), int(at[own[-1] + 1])) for number, path, at in chunks],
            filters.settings.drop_duplicates,
        )
        for own in np.array_split(range(_RANGES), min(_RANGES, kept // BUCKET_PAIRS + 1))
    ]
    jobs = ((folder / f"duplicates-{n}.json", one.duplicates) for n, one in enumerate(buckets))
    for number, repeats in chain.from_iterable(workers.results(jobs)):
        tallies[number].update(duplicate=repeats, kept=-repeats)
    return buckets, tallies

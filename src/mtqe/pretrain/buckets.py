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
from itertools import accumulate, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from mtqe.console import say
from mtqe.data.corpus import Corpus
from mtqe.files import atomically
from mtqe.pretrain import workers
from mtqe.pretrain.filters import KEY_LENGTH, Filters

CHUNK_PAIRS = 100_000
BUCKET_PAIRS = 250_000
_RANGES = 16**3  # Of keys, by their first three digits. There are no more buckets than this.

Pairs = list[list[str]]


@dataclass(frozen=True)
class Bucket:
    parts: list[tuple[Path, int, int]]  # A chunk, and where in it the part starts and ends.
    drop_duplicates: bool

    def _lines(self) -> list[bytes]:
        lines: list[bytes] = []
        for path, start, end in self.parts:
            with path.open("rb") as file:
                file.seek(start)
                lines += file.read(end - start).split(b"\n")[:-1]
        if self.drop_duplicates:
            return list({line[:KEY_LENGTH]: line for line in lines}.values())
        return lines

    def size(self) -> int:
        return len(self._lines())

    def pairs(self) -> Pairs:
        """By key, which is to say at random."""
        return [line[KEY_LENGTH:].decode().split("\t") for line in sorted(self._lines())]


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


def sieve(
    corpora: list[Corpus], filters: Filters, folder: Path
) -> tuple[list[Bucket], Counter[str]]:
    """The pairs that pass, and how many were read, dropped for each reason, and kept."""
    tally: Counter[str] = Counter()
    chunks: dict[Path, np.ndarray] = {}
    for number, corpus in enumerate(corpora):
        say(f"Reading {corpus}")
        kept_before = tally["kept"]
        for chunk in workers.results(_chunk_jobs(corpus, filters, folder / f"chunk-{number}")):
            tally.update(chunk["tally"])
            chunks[folder / chunk["name"]] = np.array(chunk["offsets"])
            if len(chunks) % 20 == 0:
                say(f"{tally['read']:,} pairs read")
        if tally["kept"] == kept_before:
            say(f"Warning: the filters dropped every pair of {corpus}.")
    ranges = np.array_split(range(_RANGES), min(_RANGES, tally["kept"] // BUCKET_PAIRS + 1))
    buckets = [
        Bucket(
            [(path, int(at[own[0]]), int(at[own[-1] + 1])) for path, at in chunks.items()],
            filters.settings.drop_duplicates,
        )
        for own in ranges
    ]
    sizes = ((folder / f"size-{n}.json", bucket.size) for n, bucket in enumerate(buckets))
    kept = sum(workers.results(sizes))
    tally["duplicate"], tally["kept"] = tally["kept"] - kept, kept
    return buckets, tally

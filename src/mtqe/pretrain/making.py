"""The steps from parallel text to a tokenizer and shards. Each keeps its work for a restart."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from mtqe.console import say
from mtqe.data.labels import read_sources
from mtqe.data.tokenizer import TOKENIZER_FILE, Tokenizer
from mtqe.errors import UserError
from mtqe.files import atomically
from mtqe.pretrain import shards, workers
from mtqe.pretrain.buckets import Bucket, Pairs, sieve
from mtqe.pretrain.counts import filter_table, report_of
from mtqe.pretrain.filters import Filters
from mtqe.pretrain.recipe import CorpusSettings

HELD_OUT_PAIRS = 1000  # For dev, where the recipe names none; a twentieth of the corpus at most.
NONE_LEFT = "No pairs are left once dev is held out. Add text, or set data.dev."


def guarded_sources(settings: CorpusSettings) -> Iterator[str]:
    for data, how in settings.guards:
        yield from read_sources(data, how)
    if settings.dev:
        yield from (source for source, _ in settings.dev.pairs())


def require_enough(settings: CorpusSettings, report: dict[str, Any]) -> None:
    kept, edited = report["corpora"]["kept"], report["post_edits"]["kept"]
    if kept + edited < 2 or (settings.corpora and not kept):
        raise UserError(f"Too few pairs are left to train on.\n{filter_table(report)}")


def copies_of_post_edits(settings: CorpusSettings, kept: int) -> int:
    return max(1, kept // settings.pairs_per_copy)


def train_tokenizer(
    settings: CorpusSettings, pairs: Iterable[list[str]], post_edits: Pairs
) -> Tokenizer:
    sample = chain(islice(pairs, settings.tokenizer.sample_pairs), post_edits)
    return Tokenizer.train(chain.from_iterable(sample), settings.tokenizer)


def dev_pairs(
    settings: CorpusSettings, pairs: Iterable[list[str]], count: int
) -> tuple[Pairs, set[str]]:
    """The dev set, and the sources that it takes from the `count` shuffled `pairs`."""
    if settings.dev:
        return list(settings.dev.pairs()), set()
    dev = list(islice(pairs, max(1, min(HELD_OUT_PAIRS, count // 20))))
    return dev, {source for source, _ in dev}


def _pairs(buckets: list[Bucket]) -> Iterator[list[str]]:
    return chain.from_iterable(bucket.pairs() for bucket in buckets)


def _write_bucket(
    bucket: Bucket, extra: Pairs, held_out: set[str], path: Path, seed: int
) -> shards.Written | None:
    # Copies of a dev pair, and other translations of its source, lie in any bucket.
    pairs = [pair for pair in bucket.pairs() + extra if pair[0] not in held_out]
    pairs = [pairs[row] for row in np.random.default_rng(seed).permutation(len(pairs))]
    tokenizer = Tokenizer(path.with_name(TOKENIZER_FILE).read_bytes())
    return shards.write_shard(path, pairs, tokenizer) if pairs else None


def make(settings: CorpusSettings, folder: Path, work: Path, inputs: str) -> None:
    filters = Filters(settings.filters, guarded_sources(settings))
    buckets, tallies = sieve(settings.corpora, filters, work / "corpora")
    edited, edited_tallies = sieve(settings.post_edits, filters, work / "post-edits")
    report = report_of(settings, tallies, edited_tallies)
    require_enough(settings, report)
    kept, post_edits = report["corpora"]["kept"], list(_pairs(edited))
    copies = copies_of_post_edits(settings, kept) if post_edits else 0

    if not (folder / TOKENIZER_FILE).exists():
        say("Training the tokenizer")
        trained = train_tokenizer(settings, _pairs(buckets), post_edits)
        with atomically(folder / TOKENIZER_FILE) as scratch:
            scratch.write_bytes(trained.serialized)
    tokenizer = Tokenizer((folder / TOKENIZER_FILE).read_bytes())
    dev, held_out = dev_pairs(settings, chain(_pairs(buckets), post_edits), kept + len(post_edits))

    def jobs() -> Iterator[workers.Job]:
        order = np.random.default_rng(0).permutation(copies * len(post_edits))
        for number, share in enumerate(np.array_split(order, len(buckets))):
            extra = [post_edits[row % len(post_edits)] for row in share]
            path = folder / f"train-{number:05d}.tar"
            job = partial(_write_bucket, buckets[number], extra, held_out, path, number)
            yield work / f"{path.stem}.json", job

    say("Writing shards")
    train: list[shards.Written] = []
    for number, written in enumerate(workers.results(jobs()), 1):
        train += [written] if written else []
        if number % 10 == 0:
            say(f"{number:,} of {len(buckets):,} shards written")
    if not train:
        raise UserError(NONE_LEFT)
    about = {
        "inputs": inputs,
        "normalization": settings.tokenizer.normalization.model_dump(),
        "report": report | {"copies": copies, "pieces": len(tokenizer)},
    }
    shards.write_manifest(
        folder, train, shards.write_shard(folder / "dev.tar", dev, tokenizer), about
    )

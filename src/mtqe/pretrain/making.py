"""The steps from parallel text to a tokenizer and shards. Each keeps its work for a restart."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from mtqe.console import say
from mtqe.data import reader
from mtqe.data.columns import SOURCE
from mtqe.data.tokenizer import TOKENIZER_FILE, Tokenizer
from mtqe.errors import UserError
from mtqe.files import atomically
from mtqe.pretrain import shards, workers
from mtqe.pretrain.buckets import Bucket, Pairs, sieve
from mtqe.pretrain.filters import REASONS, Filters
from mtqe.pretrain.recipe import CorpusSettings

HELD_OUT_PAIRS = 1000  # For dev, where the recipe names none; a twentieth of the corpus at most.


def _guarded_sources(settings: CorpusSettings) -> Iterator[str]:
    for data in settings.leak_guard:
        yield from (row.values[0] for row in reader.read(data, [SOURCE]))
    if settings.dev:
        yield from (source for source, _ in settings.dev.pairs())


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
    filters = Filters(settings.filters, _guarded_sources(settings))
    buckets, tally = sieve(settings.corpora, filters, work / "corpora")
    edited, edited_tally = sieve(settings.post_edits, filters, work / "post-edits")
    report: dict[str, Any] = {"corpora": tally, "post_edits": edited_tally}
    if tally["kept"] + edited_tally["kept"] < 2 or (settings.corpora and not tally["kept"]):
        raise UserError(f"Too few pairs are left to train on.\n{filter_table(report)}")
    post_edits = list(_pairs(edited))
    copies = max(1, tally["kept"] // settings.pairs_per_copy) if post_edits else 0

    if not (folder / TOKENIZER_FILE).exists():
        say("Training the tokenizer")
        sample = chain(islice(_pairs(buckets), settings.tokenizer.sample_pairs), post_edits)
        trained = Tokenizer.train(chain.from_iterable(sample), settings.tokenizer)
        with atomically(folder / TOKENIZER_FILE) as scratch:
            scratch.write_bytes(trained.serialized)
    tokenizer = Tokenizer((folder / TOKENIZER_FILE).read_bytes())

    if settings.dev:
        dev, held_out = list(settings.dev.pairs()), set()
    else:
        count = min(HELD_OUT_PAIRS, (tally["kept"] + len(post_edits)) // 20)
        dev = list(islice(chain(_pairs(buckets), post_edits), max(1, count)))
        held_out = {source for source, _ in dev}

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
        raise UserError("No pairs are left once dev is held out. Add text, or set data.dev.")
    about = {
        "inputs": inputs,
        "normalization": settings.tokenizer.normalization.model_dump(),
        "report": report | {"copies": copies, "pieces": len(tokenizer)},
    }
    shards.write_manifest(
        folder, train, shards.write_shard(folder / "dev.tar", dev, tokenizer), about
    )


def filter_table(report: dict[str, Any]) -> str:
    rows = [f"{'':<20}{'corpora':>12}{'post-edits':>12}"]
    for key in ("read", *REASONS, "kept"):
        name = f"dropped: {key}" if key in REASONS else key
        corpora, post_edits = (report[part].get(key, 0) for part in ("corpora", "post_edits"))
        rows.append(f"{name:<20}{corpora:>12,}{post_edits:>12,}")
    return "\n".join(rows)

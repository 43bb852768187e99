"""From parallel text to a tokenizer and shards, in bounded memory."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from mtqe.console import say
from mtqe.data import reader, text
from mtqe.data.corpus import Corpus
from mtqe.data.tokenizer import TOKENIZER_FILE, Tokenizer
from mtqe.errors import UserError
from mtqe.files import cache_home, fingerprint, sha256
from mtqe.pretrain import shards
from mtqe.pretrain.buckets import Buckets
from mtqe.pretrain.filters import REASONS, Filters
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.pretrain.shards import Block, Shards

HELD_OUT_PAIRS = 1000  # For dev, where the recipe names none; a twentieth of the corpus at most.


def prepared(settings: CorpusSettings) -> tuple[Shards, bool]:
    """The recipe's shards, and whether they had to be made just now."""
    named = Path(settings.shards).expanduser() if settings.shards else None
    if named and not (settings.corpora or settings.post_edits):
        return Shards(named), False
    inputs = _inputs_fingerprint(settings)
    folder = named or cache_home() / "shards" / inputs
    missing = not (folder / shards.MANIFEST_FILE).exists()
    if missing:
        _check(settings)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not (folder / shards.MANIFEST_FILE).exists():
                with _filling(folder) as scratch:
                    _make(settings, scratch, inputs)
    found = Shards(folder)
    if found.manifest["inputs"] != inputs:
        raise UserError(
            f"{folder} was prepared from other text or with other settings. "
            "Remove it, or set data.shards to another folder."
        )
    return found, missing


def _inputs_fingerprint(settings: CorpusSettings) -> str:
    """Of what the files hold, and not of where they are."""

    def content(files: list[Path]) -> list[str]:
        return [sha256(text.existing(path)) for path in files]

    parts = settings.corpora, settings.post_edits, filter(None, [settings.dev])
    corpora = [[(corpus.columns, content(corpus.files())) for corpus in part] for part in parts]
    guards = [content(reader.files(data, [reader.SOURCE])) for data in settings.leak_guard]
    places = {"corpora", "post_edits", "dev", "leak_guard", "shards"}
    # Without defaults, so that a setting added in a later release leaves old shards valid.
    others = settings.model_dump(mode="json", exclude=places, exclude_defaults=True)
    return fingerprint([shards.FORMAT, corpora, guards, others])


def _check(settings: CorpusSettings) -> None:
    for corpus in (*settings.corpora, *settings.post_edits, *filter(None, [settings.dev])):
        if not any("".join(pair).strip() for pair in corpus.pairs()):
            raise UserError(f"The corpus {corpus} is empty.")
    for number, (source, target) in enumerate(settings.dev.pairs() if settings.dev else (), 1):
        reader.check_length(source, target, place=f"Pair {number} of {settings.dev}")


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move up at the end: `folder` itself may be a mount or a link."""
    scratch = folder / ".partial"
    if scratch.exists():  # An earlier attempt was killed.
        shutil.rmtree(scratch)
    elif {path.name for path in folder.iterdir()} - {".lock", "lost+found"}:
        raise UserError(f"{folder} holds other files. Set data.shards to a new or empty folder.")
    scratch.mkdir()
    try:
        yield scratch
        for path in sorted(scratch.iterdir(), key=lambda path: path.name == shards.MANIFEST_FILE):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch)


def _guarded_sources(settings: CorpusSettings) -> Iterator[str]:
    for data in settings.leak_guard:
        yield from (row.values[0] for row in reader.read(data, [reader.SOURCE]))
    if settings.dev:
        yield from (source for source, _ in settings.dev.pairs())


def _passing(
    corpora: list[Corpus], filters: Filters, tally: Counter[str]
) -> Iterator[tuple[str, str, str]]:
    for corpus in corpora:
        say(f"Reading {corpus}")
        kept_before = tally["kept"]
        for source, target in corpus.pairs():
            reason, key = filters.judge(source, target)
            tally["read"] += 1
            tally[reason or "kept"] += 1
            if not reason:
                yield key, source, target
        if tally["kept"] == kept_before:
            say(f"Warning: the filters dropped every pair of {corpus}.")


def _sieve(
    corpora: list[Corpus], settings: CorpusSettings, filters: Filters, folder: Path
) -> tuple[Buckets, Counter[str]]:
    tally: Counter[str] = Counter()
    buckets = Buckets(folder, sum(text.count_lines(corpus.files()[0]) for corpus in corpora))
    buckets.fill(_passing(corpora, filters, tally))
    kept = buckets.shuffle(settings.filters.drop_duplicates)
    tally["duplicate"], tally["kept"] = tally["kept"] - kept, kept
    return buckets, tally


def _make(settings: CorpusSettings, folder: Path, inputs: str) -> None:
    filters = Filters(settings.filters, _guarded_sources(settings))
    (work := folder / "work").mkdir()
    buckets, tally = _sieve(settings.corpora, settings, filters, work / "corpora")
    edited, edited_tally = _sieve(settings.post_edits, settings, filters, work / "post-edits")
    report: dict[str, Any] = {"corpora": tally, "post_edits": edited_tally}
    if tally["kept"] + edited_tally["kept"] < 2 or (settings.corpora and not tally["kept"]):
        raise UserError(f"Too few pairs are left to train on.\n{_table(report)}")
    post_edits = list(chain.from_iterable(edited))
    copies = max(1, tally["kept"] // settings.pairs_per_copy) if post_edits else 0

    dev = list(settings.dev.pairs()) if settings.dev else []
    say("Training the tokenizer")
    sample = islice(chain.from_iterable(buckets), settings.tokenizer.sample_pairs)
    texts = chain.from_iterable(chain(sample, post_edits))
    tokenizer = Tokenizer.train(texts, settings.tokenizer)
    (folder / TOKENIZER_FILE).write_bytes(tokenizer.serialized)

    say("Writing shards")
    train: list[Block] = []
    for number, pairs in enumerate(_mixed(buckets, post_edits, copies)):
        if not dev:
            dev, pairs = _hold_out(pairs)
            held_out = {source for source, _ in dev}
        if not settings.dev:
            # Copies of a dev pair, and other translations of its source, lie in any bucket.
            pairs = [pair for pair in pairs if pair[0] not in held_out]
        if pairs:
            train += shards.write_shard(folder / f"train-{number:05d}.tar", pairs, tokenizer)
    if not train:
        raise UserError("No pairs are left once dev is held out. Add text, or set data.dev.")
    shutil.rmtree(work)
    about = {
        "inputs": inputs,
        "normalization": settings.tokenizer.normalization.model_dump(),
        "report": report | {"copies": copies, "pieces": len(tokenizer)},
    }
    dev_blocks = shards.write_shard(folder / "dev.tar", dev, tokenizer)
    shards.write_manifest(folder, train, dev_blocks, about)


def _mixed(buckets: Buckets, post_edits: list[list[str]], copies: int) -> Iterable[list[list[str]]]:
    """Each bucket with its share of the post-edits' copies, shuffled."""
    rng = np.random.default_rng(0)
    shares = np.array_split(rng.permutation(copies * len(post_edits)), len(buckets))
    for pairs, share in zip(buckets, shares, strict=True):
        pairs += [post_edits[number % len(post_edits)] for number in share]
        if pairs:
            yield [pairs[row] for row in rng.permutation(len(pairs))]


def _hold_out(pairs: list[list[str]]) -> tuple[list[list[str]], list[list[str]]]:
    count = max(1, min(HELD_OUT_PAIRS, len(pairs) // 20))
    return pairs[:count], pairs[count:]


def _table(report: dict[str, Any]) -> str:
    rows = [f"{'':<20}{'corpora':>12}{'post-edits':>12}"]
    for key in ("read", *REASONS, "kept"):
        name = f"dropped: {key}" if key in REASONS else key
        corpora, post_edits = (report[part].get(key, 0) for part in ("corpora", "post_edits"))
        rows.append(f"{name:<20}{corpora:>12,}{post_edits:>12,}")
    return "\n".join(rows)


def summary(made: Shards) -> str:
    """What each filter dropped, and what came of the rest."""
    report = made.manifest["report"]
    pairs, dev = (sum(block.pairs for block in part) for part in (made.train, made.dev))
    return (
        f"{_table(report)}\n"
        f"Copies of the post-edits mixed in: {report['copies']:,}\n"
        f"{pairs:,} pairs to train on, {sum(block.tokens for block in made.train):,} tokens, "
        f"{report['pieces']:,} pieces; {dev:,} dev pairs\n"
        f"Shards: {made.folder}"
    )

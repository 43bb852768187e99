"""`mtqe prepare`: find a recipe's shards, or make a tokenizer and shards from its parallel text."""

import hashlib
import math
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from filelock import FileLock

from mtqe import shards
from mtqe.console import Progress, say, table
from mtqe.data import reader
from mtqe.data.labels import leak_guard_column, read_sources
from mtqe.data.normalization import Normalization, has_unspaced_script
from mtqe.data.perturbation import side_by_side
from mtqe.data.ragged import Ragged
from mtqe.data.reader import Corpus
from mtqe.errors import UserError
from mtqe.files import (
    atomically,
    cache_home,
    fingerprint,
    remove_scratch,
    require_writable,
    sha256,
    user_path,
)
from mtqe.formats import text
from mtqe.formats.rows import check_length
from mtqe.models.encoder.model import TOKENIZER_FILE as ENCODER_TOKENIZER_FILE
from mtqe.models.encoder.tokenizer import EncoderTokenizer
from mtqe.models.source.tokenizer import TOKENIZER_FILE, Tokenizer
from mtqe.pretrain import mixing, shuffle
from mtqe.pretrain.contrasts import LEXICON_FILE, learn_lexicons
from mtqe.pretrain.filters import REASONS, Filters, Tallies
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.pretrain.shuffle import Bucket, filter_and_shuffle
from mtqe.pretrain.stream import CorpusSize
from mtqe.shards import BLOCK_PAIRS, Shards, TextPair


class TokenizerFile(NamedTuple):
    """A predictor's or an encoder's tokenizer, as it is stored beside the shards."""

    name: str
    content: bytes
    normalization: Normalization | None  # That of a predictor's.

    @classmethod
    def of_predictor(cls, tokenizer: Tokenizer, normalization: Normalization) -> Self:
        return cls(TOKENIZER_FILE, tokenizer.serialized, normalization)

    @classmethod
    def of_encoder(cls, tokenizer: EncoderTokenizer) -> Self:
        return cls(ENCODER_TOKENIZER_FILE, tokenizer.serialized.encode(), None)

    @property
    def is_encoders(self) -> bool:
        return self.name == ENCODER_TOKENIZER_FILE

    def load(self) -> tuple[Callable[[list[str]], Ragged], int]:
        """Returns a function that encodes texts on one core, and the size of the vocabulary."""
        if self.is_encoders:
            encoder = EncoderTokenizer(self.content.decode(), sys.maxsize)
            return lambda texts: Ragged.of([*map(encoder.encode_text, texts)]), len(encoder)
        tokenizer = Tokenizer(self.content)
        return partial(tokenizer.encode, threads=1), len(tokenizer)


def _corpus_names(settings: CorpusSettings) -> list[str]:
    return [*map(str, settings.corpora), *(f"post-edits: {c}" for c in settings.post_edits)]


def _filter_table(report: dict[str, Any], shares: Sequence[float] = ()) -> str:
    """A table of what each filter dropped, by corpus, or in total if the report has no more."""
    totals = ("all corpora", report["corpora"]), ("all post-edits", report["post_edits"])
    keys = "read", *REASONS, "kept"
    header = [*keys, "share"] if shares else keys
    rows = [
        [*(f"{tally.get(key, 0):,}" for key in keys), *(f"{s:.1%}" for s in shares[n:][:1]), name]
        for n, (name, tally) in enumerate(report.get("each", totals))
    ]
    return table([[*header, ""], *rows], numbers=range(len(header)))


_SAMPLED_BUCKETS = 4  # The dev pairs of a mix, and the lexicons, come from at most this many.
_NONE_LEFT = "No pairs are left once dev is held out. Add text, or set data.dev."


def guarded_sources(settings: CorpusSettings) -> Iterator[str]:
    """The sources that must not be trained on: those of the leak guard and of dev."""
    for data, options in settings.guards:
        yield from read_sources(data, options)
    if settings.dev:
        yield from (source for source, _ in settings.dev.pairs())


def _checked_report(settings: CorpusSettings, corpora: Tallies, edits: Tallies) -> dict[str, Any]:
    """What the filters kept and dropped. Raises if too few pairs are left."""
    report: dict[str, Any] = {
        "corpora": sum(corpora, Counter[str]()),
        "post_edits": sum(edits, Counter[str]()),
        "each": list(zip(_corpus_names(settings), [*corpora, *edits], strict=True)),
    }
    kept, edited = report["corpora"]["kept"], report["post_edits"]["kept"]
    if kept + edited < 2 or (settings.corpora and not kept):
        raise UserError(f"Too few pairs are left to train on.\n{_filter_table(report)}")
    return report


def _copies_of_post_edits(settings: CorpusSettings, kept: int) -> int:
    return max(1, kept // settings.pairs_per_copy)


def _train_tokenizer(
    settings: CorpusSettings, pairs: Iterable[TextPair], post_edits: list[TextPair]
) -> TokenizerFile:
    sample = chain(islice(pairs, settings.tokenizer.sample_pairs), post_edits)
    tokenizer = Tokenizer.train((side for pair in sample for side in pair[:2]), settings.tokenizer)
    return TokenizerFile.of_predictor(tokenizer, settings.tokenizer.normalization)


def _dev_pairs(
    settings: CorpusSettings, tokenizer: TokenizerFile, pairs: Iterable[TextPair], count: int
) -> tuple[list[TextPair], set[str]]:
    """Returns the dev set, and the sources that it holds out. `pairs` are a sample of `count`."""
    if settings.dev:
        corpus = len(_corpus_names(settings))
        return [TextPair(source, target, corpus) for source, target in settings.dev.pairs()], set()
    is_a_mix = settings.is_weighted or any(corpus.lang_pair for corpus in settings.corpora)
    if is_a_mix or tokenizer.is_encoders:
        dev = mixing.held_out_of_each(pairs, settings.held_out)
    else:
        most = int(count * mixing.MOST_HELD_OUT_SHARE)
        dev = list(islice(pairs, max(1, min(settings.held_out, most))))
    return dev, {pair.source for pair in dev}


def _pairs(buckets: list[Bucket]) -> Iterator[TextPair]:
    return chain.from_iterable(bucket.pairs() for bucket in buckets)


def _near_misses_together(pairs: list[TextPair]) -> list[list[TextPair]]:
    by_corpus = defaultdict(list)
    for pair in pairs:
        by_corpus[pair.corpus].append(pair)
    return [
        [rows[row] for row in group]
        for rows in by_corpus.values()
        for group in side_by_side([pair[:2] for pair in rows])
    ]


def _write_bucket(
    bucket: Bucket,
    post_edits: list[TextPair],
    held_out: set[str],
    path: Path,
    tokenizer: TokenizerFile,
    seed: int,
) -> shards.ShardEntry | None:
    # Copies of a dev pair, and other translations of its source, can be in any bucket.
    pairs = [pair for pair in bucket.pairs() + post_edits if pair.source not in held_out]
    groups = _near_misses_together(pairs) if tokenizer.is_encoders else [[pair] for pair in pairs]
    order = np.random.default_rng(seed).permutation(len(groups))
    pairs = [pair for number in order for pair in groups[number]]
    return shards.write_shard(path, pairs, *tokenizer.load()) if pairs else None


def _write_file(path: Path, content: bytes) -> Path:
    with atomically(path) as scratch:
        scratch.write_bytes(content)
    return path


def _sampling(settings: CorpusSettings, train: list[shards.ShardEntry]) -> dict[str, Any]:
    """Each corpus's sampling rate and share of the pairs, and the share of tokens in a pass."""
    sizes = np.zeros((len(_corpus_names(settings)), 2), int)
    for corpus, *size in (entry for shard in train for entry in shard["corpora"]):
        sizes[corpus] += size
    rates = mixing.sampling_rates(settings, sizes[:, 0].tolist())
    pairs, tokens = sizes.T * rates
    return {
        "rates": rates,
        "shares": (pairs / pairs.sum()).round(6).tolist(),
        "token_share": round(tokens.sum() / sizes[:, 1].sum(), 9),
    }


def _make_shards(
    settings: CorpusSettings, given: TokenizerFile | None, folder: Path, work: Path, inputs: str
) -> None:
    """Write the tokenizer, the shards and the manifest. Intermediate results go in `work`."""
    filters = Filters(settings.filters, guarded_sources(settings))
    buckets, tallies = filter_and_shuffle(settings.corpora, filters, work / "corpora")
    edited, edit_tallies = filter_and_shuffle(settings.post_edits, filters, work / "post-edits")
    report = _checked_report(settings, tallies, edit_tallies)
    kept, corpus_count = report["corpora"]["kept"], len(settings.corpora)
    post_edits = [pair._replace(corpus=corpus_count + pair.corpus) for pair in _pairs(edited)]
    copies = _copies_of_post_edits(settings, kept) if post_edits else 0

    if given:
        tokenizer = given
    elif (folder / TOKENIZER_FILE).exists():
        trained = Tokenizer((folder / TOKENIZER_FILE).read_bytes())
        tokenizer = TokenizerFile.of_predictor(trained, settings.tokenizer.normalization)
    else:
        say("Training the tokenizer")
        tokenizer = _train_tokenizer(settings, _pairs(buckets), post_edits)
    _write_file(folder / tokenizer.name, tokenizer.content)

    def sample() -> Iterator[TextPair]:
        return chain(_pairs(buckets[:_SAMPLED_BUCKETS]), post_edits)

    dev, held_out = _dev_pairs(settings, tokenizer, sample(), kept + len(post_edits))
    others = []
    if tokenizer.is_encoders:
        say("Learning which words can stand for which")
        lexicons = learn_lexicons(settings, chain(sample(), dev if settings.dev else ()))
        others.append(_write_file(folder / LEXICON_FILE, lexicons))

    def jobs() -> Iterator[shuffle.Job]:
        order = np.random.default_rng(0).permutation(copies * len(post_edits))
        for number, share in enumerate(np.array_split(order, len(buckets))):
            extra = [post_edits[row % len(post_edits)] for row in share]
            path = folder / f"train-{number:05d}.tar"
            job = partial(_write_bucket, buckets[number], extra, held_out, path, tokenizer, number)
            yield work / f"{path.stem}-format-{shards.FORMAT}.json", job

    train: list[shards.ShardEntry] = []
    with Progress("Writing", len(buckets), "shards") as progress:
        for written in shuffle.run_jobs(jobs()):
            train += [written] if written else []
            progress.advance(1)
    if not train:
        raise UserError(_NONE_LEFT)
    encode, pieces = tokenizer.load()
    metadata = {
        "inputs": inputs,
        "normalization": tokenizer.normalization and tokenizer.normalization.model_dump(),
        "report": report | {"copies": copies, "pieces": pieces},
        "short_names": mixing.short_names(settings),
    }
    metadata |= {"sampling": _sampling(settings, train)} if settings.is_weighted else {}
    names = _corpus_names(settings) + ([f"dev: {settings.dev}"] if settings.dev else [])
    dev_shard = shards.write_shard(folder / "dev.tar", dev, encode, pieces)
    shards.write_manifest(folder / tokenizer.name, names, train, dev_shard, metadata, others)


_SAMPLE_PAIRS = 100_000  # A dry run samples at most this many pairs from each corpus.


def _sample(corpora: Sequence[Corpus], filters: Filters) -> tuple[list[TextPair], Tallies, int]:
    """Returns a filtered sample in shard order, its tallies, and the estimated total to be kept."""
    kept, keys, tallies, total = [], set(), [], 0
    for number, corpus in enumerate(corpora):
        tally, pairs = Counter[str](), corpus.pairs()
        for pair in pairs:
            reason, key = filters.check(*pair)
            if not reason and filters.settings.drop_duplicates and key in keys:
                reason = "duplicate"
            tally.update(["read", reason or "kept"])
            if not reason:
                keys.add(key)
                kept.append((key, TextPair(pair[0], pair[1], number)))
            if tally["kept"] == _SAMPLE_PAIRS:
                break
        total += tally["kept"] + sum(1 for _ in pairs) * tally["kept"] // tally["read"]
        tallies.append(tally)
    return [pair for _, pair in sorted(kept)], tallies, total


def dry_run(settings: CorpusSettings, given: TokenizerFile | None) -> CorpusSize:
    """Estimate the size of the shards from a sample of the text, without writing anything."""
    filters = Filters(settings.filters, guarded_sources(settings))
    pairs, tallies, kept = _sample(settings.corpora, filters)
    post_edits, edited_tallies, edited = _sample(settings.post_edits, filters)
    _checked_report(settings, tallies, edited_tallies)
    tokenizer = given or _train_tokenizer(settings, pairs, post_edits)
    _, held_out = _dev_pairs(settings, tokenizer, chain(pairs, post_edits), kept + edited)
    if not (train := [pair for pair in pairs + post_edits if pair.source not in held_out]):
        raise UserError(_NONE_LEFT)
    copies = _copies_of_post_edits(settings, kept)
    total = (kept + copies * edited) * len(train) // len(pairs + post_edits)
    blocks = math.ceil(total / BLOCK_PAIRS)
    sample = train[:: math.ceil(len(train) / BLOCK_PAIRS)]
    encode, _ = tokenizer.load()
    tokens = len(encode([side for pair in sample for side in pair[:2]]).values)
    return CorpusSize(blocks, total // blocks, tokens / len(sample))


_WORK_FOLDER = ".partial"
# Part of the inputs' fingerprint. Unversioned shards were filtered with words split at spaces only.
_FILTERS_VERSION = 2


@dataclass(frozen=True)
class MissingShards:
    """Shards that are not prepared yet: their folder, and the fingerprints of their inputs."""

    folder: Path
    inputs: str
    unversioned_inputs: str

    def would_match(self, earlier: CorpusSettings, settings: CorpusSettings) -> bool:
        """Whether preparing them with `settings` would reproduce the shards of `earlier`."""
        if other := _open_if_prepared(Path(earlier.shards or "")):
            return other.manifest["inputs"] in (self.inputs, self.unversioned_inputs)
        return earlier.differences(settings).keys() <= {"shards"}


def _folder(settings: CorpusSettings, inputs: str) -> Path:
    return user_path(settings.shards or cache_home() / "shards" / inputs)


def _open_if_prepared(folder: Path) -> Shards | None:
    return Shards(str(folder)) if (folder / shards.MANIFEST_FILE).exists() else None


def _require_same_inputs(existing: Shards, inputs: str) -> Shards:
    if existing.manifest["inputs"] != inputs:
        raise UserError(
            f"{existing.location} was prepared from other text or with other settings. "
            "Remove it, or set data.shards to another folder."
        )
    return existing


def _has_only_spaced_scripts(settings: CorpusSettings) -> bool:
    corpora = *settings.corpora, *settings.post_edits
    return not any(has_unspaced_script("".join(pair)) for c in corpora for pair in c.pairs())


def _inputs(settings: CorpusSettings, tokenizer: TokenizerFile | None) -> list[Any]:
    """What the shards depend on: the settings and the files' content, but not their paths."""

    def content(files: list[Path]) -> list[str]:
        return [sha256(text.existing(path)) for path in files]

    def of_corpus(corpus: Corpus) -> list[Any]:
        listed = {"data", "source", "target", "columns"}
        options = corpus.model_dump(exclude=listed, exclude_defaults=True)
        return [corpus.columns, content(corpus.files()), *options.items()]

    parts = settings.corpora, settings.post_edits, filter(None, [settings.dev])
    corpora = [list(map(of_corpus, part)) for part in parts]
    guards = [
        [*content(reader.files(data, [leak_guard_column(options)])), *options.changed.items()]
        for data, options in settings.guards
    ]
    path_settings = {"corpora", "post_edits", "dev", "leak_guard", "shards"}
    # Defaults are left out, so that a setting added in a later release leaves old shards valid.
    others = settings.model_dump(mode="json", exclude=path_settings, exclude_defaults=True)
    if tokenizer:
        others["tokenizer"] = hashlib.sha256(tokenizer.content).hexdigest()
    # The leading 1 does not follow the shard format, since shards of an earlier format still work.
    return [1, corpora, guards, others]


def _check_folder_and_text(settings: CorpusSettings, folder: Path) -> None:
    require_writable(folder)
    names = {path.name for path in folder.glob("*")} - {".lock", "lost+found"}
    # Another rank may be preparing this folder, or may just have finished.
    if names and _WORK_FOLDER not in names and not _open_if_prepared(folder):
        raise UserError(f"{folder} holds other files. Set data.shards to a new or empty folder.")
    for corpus in settings.all_corpora:
        if not any("".join(pair).strip() for pair in corpus.pairs()):
            raise UserError(f"The corpus {corpus} is empty.")
    for number, (source, target) in enumerate(settings.dev.pairs() if settings.dev else (), 1):
        check_length(source, target, location=f"Pair {number} of {settings.dev}")


def _discard(folder: Path) -> None:
    """Delete an unfinished attempt. `folder` itself stays, since it may be a mount or a link."""
    others = TOKENIZER_FILE, ENCODER_TOKENIZER_FILE, LEXICON_FILE
    for pattern in ("train-*.tar", "train-*.idx", "dev.tar", "dev.idx", *others):
        for path in folder.glob(pattern):
            path.unlink()
    shutil.rmtree(folder / _WORK_FOLDER)


def _make_or_resume(
    folder: Path, settings: CorpusSettings, tokenizer: TokenizerFile | None, inputs: str
) -> None:
    work = folder / _WORK_FOLDER / inputs
    if work.exists():
        say("Resuming from where an earlier attempt stopped.")
    elif work.parent.exists():
        _discard(folder)
    remove_scratch(folder)
    work.mkdir(parents=True, exist_ok=True)
    try:
        _make_shards(settings, tokenizer, folder, work, inputs)
    except UserError:  # The text or the settings must change, so the partial work is useless.
        _discard(folder)
        raise


def find(
    settings: CorpusSettings, tokenizer: TokenizerFile | None = None, trained_on: str | None = None
) -> Shards | MissingShards:
    """Look up the shards, writing nothing. `trained_on` fingerprints those of a resumed run."""
    if settings.prepared_already:
        return Shards(settings.shards or "")
    content = _inputs(settings, tokenizer)
    inputs, unversioned = fingerprint([*content, _FILTERS_VERSION]), fingerprint(content)
    older = _open_if_prepared(_folder(settings, unversioned))
    if older and older.manifest["inputs"] == unversioned:
        if older.fingerprint == trained_on or _has_only_spaced_scripts(settings):
            return older
        if settings.shards:
            raise UserError(
                f"{older.location} was prepared by an older release, whose filters mishandle "
                "scripts without spaces. Set data.shards to another folder."
            )
    folder = _folder(settings, inputs)
    if existing := _open_if_prepared(folder):
        return _require_same_inputs(existing, inputs)
    _check_folder_and_text(settings, folder)
    return MissingShards(folder, inputs, unversioned)


def prepare_shards(
    settings: CorpusSettings, tokenizer: TokenizerFile | None = None, trained_on: str | None = None
) -> tuple[Shards, bool]:
    """Returns the recipe's shards, preparing them if need be, and whether they were missing."""
    result = find(settings, tokenizer, trained_on)
    missing = isinstance(result, MissingShards)
    if isinstance(result, MissingShards):
        result.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(result.folder / ".lock"):
            if not (result.folder / shards.MANIFEST_FILE).exists():
                _make_or_resume(result.folder, settings, tokenizer, result.inputs)
        result = _require_same_inputs(Shards(str(result.folder)), result.inputs)
    if not settings.prepared_already:
        shutil.rmtree(Path(result.location, _WORK_FOLDER), ignore_errors=True)
    return result, missing


def summary(store: Shards) -> str:
    """Describes what each filter dropped, and the size of the prepared shards."""
    report = store.manifest["report"]
    pairs, dev = (sum(block.pairs for block in part) for part in (store.train, store.dev))
    shares = store.manifest.get("sampling", {}).get("shares", ())
    return (
        f"{_filter_table(report, shares)}\n"
        f"Copies of the post-edits mixed in: {report['copies']:,}\n"
        f"{pairs:,} pairs to train on, {sum(block.tokens for block in store.train):,} tokens, "
        f"{report['pieces']:,} pieces; {dev:,} dev pairs\n"
        f"Shards: {store.location}"
    )

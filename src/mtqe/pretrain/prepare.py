"""`mtqe prepare`: find a recipe's shards by their inputs, or have them made, once and resumably."""

import hashlib
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from mtqe import migration, shards
from mtqe.console import say
from mtqe.datasets import reader
from mtqe.datasets.reader import Corpus
from mtqe.errors import UserError
from mtqe.files import cache_home, fingerprint, remove_scratch, require_writable, sha256, user_path
from mtqe.formats import text
from mtqe.formats.rows import check_length
from mtqe.labels.leak_guards import leak_guard_column
from mtqe.models.encoder.model import TOKENIZER_FILE as ENCODER_TOKENIZER_FILE
from mtqe.models.source.tokenizer import TOKENIZER_FILE
from mtqe.pretrain.contrasts import LEXICON_FILE
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.pretrain.sharding import TokenizerFile, filter_table, make_shards
from mtqe.pretrain.shuffle import Workers
from mtqe.shards import Shards

_WORK_FOLDER = ".partial"
_FILTERS_VERSION = 2  # It is part of the fingerprint of the shards' inputs.


@dataclass(frozen=True)
class MissingShards:
    """Shards that are not prepared yet: their folder, and the fingerprints of their inputs."""

    folder: Path
    inputs: str
    former_inputs: str

    def would_match(self, earlier: CorpusSettings, settings: CorpusSettings) -> bool:
        """Whether preparing them with `settings` would reproduce the shards of `earlier`."""
        if other := _open_if_prepared(Path(earlier.shards or "")):
            return other.manifest["inputs"] in (self.inputs, self.former_inputs)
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


def _inputs(settings: CorpusSettings, tokenizer: TokenizerFile | None) -> list[Any]:
    """What the shards depend on: the settings and the files' content, but not their paths."""

    def content(files: list[Path]) -> list[str]:
        return [sha256(text.existing(path)) for path in files]

    def of_corpus(corpus: Corpus) -> list[Any]:
        listed = {"archive", "data", "source", "target", "columns"}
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
    # Manifests store a fingerprint of this list, so its form must not change.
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


def _prepare(
    missing: MissingShards, settings: CorpusSettings, tokenizer: TokenizerFile | None
) -> Shards:
    """Make the shards, or resume making them, unless another process has done so meanwhile."""
    folder, work = missing.folder, missing.folder / _WORK_FOLDER / missing.inputs
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if existing := _open_if_prepared(folder):
            return _require_same_inputs(existing, missing.inputs)
        if work.exists():
            say("Resuming from where an earlier attempt stopped.")
        elif work.parent.exists():
            _discard(folder)
        remove_scratch(folder)
        work.mkdir(parents=True, exist_ok=True)
        try:
            with closing(Workers()) as workers:
                make_shards(settings, tokenizer, folder, work, missing.inputs, workers)
        except UserError:  # The text or the settings must change, so the partial work is useless.
            _discard(folder)
            raise
    return Shards(str(folder))


def find(
    settings: CorpusSettings, tokenizer: TokenizerFile | None = None, trained_on: str | None = None
) -> Shards | MissingShards:
    """Look up the shards, writing nothing. `trained_on` fingerprints those of a resumed run."""
    if settings.prepared_already:
        return Shards(settings.shards or "")
    content = _inputs(settings, tokenizer)
    inputs, former = fingerprint([*content, _FILTERS_VERSION]), migration.former_inputs(content)
    found = _open_if_prepared(_folder(settings, former))
    if found and migration.can_use_former_shards(found, former, settings, trained_on):
        return found
    folder = _folder(settings, inputs)
    if existing := _open_if_prepared(folder):
        return _require_same_inputs(existing, inputs)
    _check_folder_and_text(settings, folder)
    return MissingShards(folder, inputs, former)


def prepare_shards(
    settings: CorpusSettings, tokenizer: TokenizerFile | None = None, trained_on: str | None = None
) -> tuple[Shards, bool]:
    """Returns the recipe's shards, preparing them if need be, and whether they were missing."""
    found = find(settings, tokenizer, trained_on)
    prepared = found if isinstance(found, Shards) else _prepare(found, settings, tokenizer)
    if not settings.prepared_already:
        shutil.rmtree(Path(prepared.location, _WORK_FOLDER), ignore_errors=True)
    return prepared, isinstance(found, MissingShards)


def summary(store: Shards) -> str:
    """Describes what each filter dropped, and the size of the prepared shards."""
    report = store.manifest["report"]
    pairs, dev = (sum(block.pairs for block in part) for part in (store.train, store.dev))
    shares = store.manifest.get("sampling", {}).get("shares", ())
    return (
        f"{filter_table(report, shares)}\n"
        f"Copies of the post-edits mixed in: {report['copies']:,}\n"
        f"{pairs:,} pairs to train on, {sum(block.tokens for block in store.train):,} tokens, "
        f"{report['pieces']:,} pieces; {dev:,} dev pairs\n"
        f"Shards: {store.location}"
    )

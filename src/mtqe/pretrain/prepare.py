"""A recipe's shards: found where they exist, and made where they do not."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from mtqe.console import say
from mtqe.data import reader, text
from mtqe.data.cells import check_length
from mtqe.data.labels import guarded_column
from mtqe.data.tokenizer import TOKENIZER_FILE
from mtqe.errors import UserError
from mtqe.files import cache_home, fingerprint, remove_scratch, require_writable, sha256, user_path
from mtqe.pretrain import shards
from mtqe.pretrain.counts import filter_table
from mtqe.pretrain.making import make
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.pretrain.shards import Shards
from mtqe.pretrain.words import has_unspaced_script

WORK = ".partial"
# Part of the inputs' fingerprint. Shards without it had every script's words split at spaces.
FILTERS_VERSION = 2


@dataclass(frozen=True)
class Unmade:
    """Shards that are yet to be made."""

    folder: Path
    inputs: str
    unversioned_inputs: str

    def has_inputs_of(self, location: str) -> bool | None:
        """None, if there are no shards to compare with."""
        if not (other := _opened(Path(location))):
            return None
        return other.manifest["inputs"] in (self.inputs, self.unversioned_inputs)


def find(settings: CorpusSettings, trained_on: str | None = None) -> Shards | Unmade:
    """It writes nothing. `trained_on` is the fingerprint of a resumed run's shards."""
    if settings.prepared_already:
        return Shards(settings.shards or "")
    content = _inputs(settings)
    inputs, unversioned = fingerprint([*content, FILTERS_VERSION]), fingerprint(content)
    older = _opened(_folder(settings, unversioned))
    if older and older.manifest["inputs"] == unversioned:
        if older.fingerprint == trained_on or _is_all_spaced(settings):
            return older
        if settings.shards:
            raise UserError(
                f"{older.location} was filtered by words between spaces, and the text has a script "
                "without them. Set data.shards to another folder."
            )
    folder = _folder(settings, inputs)
    if found := _opened(folder):
        return _made_from(found, inputs)
    _check(settings, folder)
    return Unmade(folder, inputs, unversioned)


def prepared(settings: CorpusSettings, trained_on: str | None = None) -> tuple[Shards, bool]:
    """The recipe's shards, and whether they had to be made just now."""
    found = find(settings, trained_on)
    missing = isinstance(found, Unmade)
    if isinstance(found, Unmade):
        found.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(found.folder / ".lock"):
            if not (found.folder / shards.MANIFEST_FILE).exists():
                _fill(found.folder, settings, found.inputs)
        found = _made_from(Shards(str(found.folder)), found.inputs)
    if not settings.prepared_already:
        shutil.rmtree(Path(found.location, WORK), ignore_errors=True)
    return found, missing


def _folder(settings: CorpusSettings, inputs: str) -> Path:
    return user_path(settings.shards or cache_home() / "shards" / inputs)


def _opened(folder: Path) -> Shards | None:
    return Shards(str(folder)) if (folder / shards.MANIFEST_FILE).exists() else None


def _made_from(found: Shards, inputs: str) -> Shards:
    if found.manifest["inputs"] != inputs:
        raise UserError(
            f"{found.location} was prepared from other text or with other settings. "
            "Remove it, or set data.shards to another folder."
        )
    return found


def _is_all_spaced(settings: CorpusSettings) -> bool:
    corpora = *settings.corpora, *settings.post_edits
    return not any(has_unspaced_script("".join(pair)) for one in corpora for pair in one.pairs())


def _inputs(settings: CorpusSettings) -> list[Any]:
    """What the files hold, and not where they are."""

    def content(files: list[Path]) -> list[str]:
        return [sha256(text.existing(path)) for path in files]

    parts = settings.corpora, settings.post_edits, filter(None, [settings.dev])
    corpora = [[(corpus.columns, content(corpus.files())) for corpus in part] for part in parts]
    guards = [
        [*content(reader.files(data, [guarded_column(how)])), *how.changed.items()]
        for data, how in settings.guards
    ]
    places = {"corpora", "post_edits", "dev", "leak_guard", "shards"}
    # Without defaults, so that a setting added in a later release leaves old shards valid.
    others = settings.model_dump(mode="json", exclude=places, exclude_defaults=True)
    return [shards.FORMAT, corpora, guards, others]


def _check(settings: CorpusSettings, folder: Path) -> None:
    require_writable(folder)
    names = {path.name for path in folder.glob("*")} - {".lock", "lost+found"}
    # Another rank may be at work there, or may have finished just now.
    if names and WORK not in names and not _opened(folder):
        raise UserError(f"{folder} holds other files. Set data.shards to a new or empty folder.")
    for corpus in (*settings.corpora, *settings.post_edits, *filter(None, [settings.dev])):
        if not any("".join(pair).strip() for pair in corpus.pairs()):
            raise UserError(f"The corpus {corpus} is empty.")
    for number, (source, target) in enumerate(settings.dev.pairs() if settings.dev else (), 1):
        check_length(source, target, place=f"Pair {number} of {settings.dev}")


def _discard(folder: Path) -> None:
    """An unfinished attempt. `folder` itself stays, since it may be a mount or a link."""
    for path in (*folder.glob("train-*.tar"), folder / "dev.tar", folder / TOKENIZER_FILE):
        path.unlink(missing_ok=True)
    shutil.rmtree(folder / WORK)


def _fill(folder: Path, settings: CorpusSettings, inputs: str) -> None:
    work = folder / WORK / inputs
    if work.exists():
        say("Going on from where an earlier attempt stopped.")
    elif work.parent.exists():
        _discard(folder)
    remove_scratch(folder)
    work.mkdir(parents=True, exist_ok=True)
    try:
        make(settings, folder, work, inputs)
    except UserError:  # The text or the settings have to change, and then none of it is of use.
        _discard(folder)
        raise


def summary(made: Shards) -> str:
    """What each filter dropped, and what came of the rest."""
    report = made.manifest["report"]
    pairs, dev = (sum(block.pairs for block in part) for part in (made.train, made.dev))
    return (
        f"{filter_table(report)}\n"
        f"Copies of the post-edits mixed in: {report['copies']:,}\n"
        f"{pairs:,} pairs to train on, {sum(block.tokens for block in made.train):,} tokens, "
        f"{report['pieces']:,} pieces; {dev:,} dev pairs\n"
        f"Shards: {made.location}"
    )

"""A recipe's shards: found where they exist, and made where they do not."""

import shutil
from pathlib import Path

from filelock import FileLock

from mtqe.console import say
from mtqe.data import reader, text
from mtqe.data.cells import check_length
from mtqe.data.columns import SOURCE
from mtqe.data.tokenizer import TOKENIZER_FILE
from mtqe.errors import UserError
from mtqe.files import cache_home, fingerprint, remove_scratch, sha256, user_path
from mtqe.pretrain import shards
from mtqe.pretrain.making import filter_table, make
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.pretrain.shards import Shards

WORK = ".partial"


def prepared(settings: CorpusSettings) -> tuple[Shards, bool]:
    """The recipe's shards, and whether they had to be made just now."""
    if settings.prepared_already:
        return Shards(settings.shards or ""), False
    inputs = _inputs_fingerprint(settings)
    folder = user_path(settings.shards or cache_home() / "shards" / inputs)
    missing = not (folder / shards.MANIFEST_FILE).exists()
    if missing:
        _check(settings)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not (folder / shards.MANIFEST_FILE).exists():
                _fill(folder, settings, inputs)
    shutil.rmtree(folder / WORK, ignore_errors=True)
    found = Shards(str(folder))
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
    guards = [content(reader.files(data, [SOURCE])) for data in settings.leak_guard]
    places = {"corpora", "post_edits", "dev", "leak_guard", "shards"}
    # Without defaults, so that a setting added in a later release leaves old shards valid.
    others = settings.model_dump(mode="json", exclude=places, exclude_defaults=True)
    return fingerprint([shards.FORMAT, corpora, guards, others])


def _check(settings: CorpusSettings) -> None:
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
    elif {path.name for path in folder.iterdir()} - {".lock", "lost+found"}:
        raise UserError(f"{folder} holds other files. Set data.shards to a new or empty folder.")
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

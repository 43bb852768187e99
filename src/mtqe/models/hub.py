"""Finding a model: a folder, a `builtin:` name, or an `hf:` name on the Hugging Face hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from safetensors import SafetensorError

from mtqe.config import suggestion
from mtqe.console import Progress, say
from mtqe.errors import UserError, first_line
from mtqe.files import user_path
from mtqe.models import hub_cache
from mtqe.models.folder import DESCRIPTION_FILE, Description

HUB, BUILTIN = "hf:", "builtin:"
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")  # In order of preference.
_TOKENIZERS = ("tokenizer.json", "*.model", "*.spm", "vocab.*")


def _can_be_checked(name: str, snapshot: Path) -> bool:
    """Whether a cached snapshot can be checked for missing files without the network.

    That needs the cache's list of the commit's files, which some tools do not keep. Without it, a
    snapshot counts as complete if it has an encoder's usual files.
    """
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    with suppress(CachedRepoTreeNotFoundError):
        return bool(get_cached_repo_tree(name, revision=snapshot.name))
    files = {path.name for path in snapshot.iterdir() if path.is_file()}
    has_weights = bool(files & {"model.safetensors", "pytorch_model.bin"})
    return has_weights and files >= {"config.json", "tokenizer.json", "tokenizer_config.json"}


def _tqdm_class(progress: Progress) -> type:
    """A stand-in for the hub's tqdm bars, which would write control characters into a log."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **settings: Any) -> None:
            super().__init__(*args, **settings | {"disable": True})
            self._counts_bytes = settings.get("unit") == "B"

        def update(self, n: float | None = 1) -> None:
            # The hub has two bars for bytes. One leaves out what a resumed download already had.
            if self._counts_bytes:
                self.n += n or 0
                done[id(self)] = self.n
                progress.update(max(done.values()) / 1e6, (self.total or 0) / 1e6)

    done: dict[int, float] = {}
    return Bar


def _fetch(name: str, revision: str, *, cached: bool) -> Path | None:
    """Fetch the small files, which identify the model, then its weights. None if it has none."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import IncompleteSnapshotError

    def download(revision: str, wanted: list[str], unwanted: str | None = "*/*") -> Path:
        with Progress("Downloading", unit="MB") as progress:
            snapshot = snapshot_download(
                name,
                revision=revision,
                allow_patterns=wanted,
                ignore_patterns=unwanted,
                local_files_only=cached,
                tqdm_class=_tqdm_class(progress),
            )
        return Path(snapshot)

    folder = download(revision, ["*.json", "*.txt", *_TOKENIZERS])
    if (folder / DESCRIPTION_FILE).is_file():
        return download(folder.name, [*Description.read(folder).files], None)
    for weights in _WEIGHTS:
        with suppress(IncompleteSnapshotError):  # The cache may have the other format.
            if any(download(folder.name, [weights]).glob(weights)):
                return folder
    return None


def _snapshot(model: str) -> Path:
    """Return a hub model's cached folder, using the network only if the copy is incomplete."""
    from huggingface_hub import snapshot_download

    name, at, revision = model.partition("@")
    if at and not revision:
        raise UserError(f"{HUB}{model} should be {HUB}ORG/NAME or {HUB}ORG/NAME@REVISION.")
    revision = revision or "main"
    with suppress(OSError, ValueError):
        cached = snapshot_download(
            name, revision=revision, allow_patterns=[], local_files_only=True
        )
        revision = Path(cached).name
        if _can_be_checked(name, Path(cached)) and (folder := _fetch(name, revision, cached=True)):
            return folder
    say(f"Fetching {model} from the Hugging Face hub")
    try:
        folder = _fetch(name, revision, cached=False)
    except UserError:
        raise
    except Exception as error:  # huggingface_hub lets its HTTP library's errors through.
        raise UserError(
            f"Cannot fetch {model} from the Hugging Face hub: {first_line(error)} "
            "Check the name and the network, or give a folder."
        ) from None
    if not folder:
        raise UserError(
            f"Cannot fetch {model}: it has no safetensors or PyTorch weights, or the hub cannot "
            "be reached."
        )
    return folder


def _download_again(name: str, snapshot: Path, file: Path) -> None:
    from huggingface_hub import hf_hub_download

    say(f"{file} is damaged, and is being downloaded again.")
    try:
        with Progress("Downloading", unit="MB") as progress:
            hf_hub_download(
                name,
                file.relative_to(snapshot).as_posix(),
                revision=snapshot.name,
                force_download=True,
                tqdm_class=_tqdm_class(progress),
            )
    except Exception as error:  # huggingface_hub lets its HTTP library's errors through.
        cause = first_line(error.__cause__ or error)
        raise UserError(f"{file} is damaged, and cannot be downloaded again: {cause}") from None


def _verified_snapshot(model: str) -> Path:
    snapshot = _snapshot(model)
    hub_cache.verify(snapshot, partial(_download_again, unpinned(model), snapshot))
    return snapshot


def builtin_models() -> dict[str, Path]:
    return {f"{BUILTIN}{p.name}": p for p in sorted(Path(__file__).with_name("builtin").iterdir())}


def locate(model: str) -> Path:
    """Return a model's folder. Only a name that begins with `hf:` is ever downloaded."""
    if model.startswith(HUB):
        return _verified_snapshot(model.removeprefix(HUB))
    if model.startswith(BUILTIN):
        if model not in (folders := builtin_models()):
            raise UserError(f"There is no model {model}. {suggestion(model, folders)}")
        return folders[model]
    folder = user_path(model)
    if not folder.exists():
        on_hub = re.fullmatch(r"[\w-]+/[\w.-]+", model) and not folder.parent.exists()
        hint = f" For the Hugging Face hub, write {HUB}{model}." if on_hub else ""
        raise UserError(f"The model {model} does not exist.{hint}")
    # A training run's folder is accepted in place of the model inside it.
    return folder / "model" if (folder / "model" / DESCRIPTION_FILE).is_file() else folder


def pinned(model: str) -> str:
    """Pin a hub model's name to its commit, since branches and tags move. Others are unchanged."""
    return f"{unpinned(model)}@{locate(model).name}" if model.startswith(HUB) else model


def unpinned(model: str) -> str:
    return model.partition("@")[0]


@contextmanager
def transformers_reading(folder: Path) -> Iterator[Any]:
    """Yield transformers with its logging off, and turn its load errors into a `UserError`."""
    import transformers

    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except UserError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise UserError(f"{folder} cannot be loaded: {first_line(error)}") from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

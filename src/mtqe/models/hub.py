"""Where a MODEL is. Only a name that begins with `hf:` is looked for on the Hugging Face hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from safetensors import SafetensorError

from mtqe.config import suggestion
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import user_path
from mtqe.models.folder import DESCRIPTION_FILE

HUB, BUILTIN = "hf:", "builtin:"
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")  # In order of preference.
_TOKENIZERS = ("tokenizer.json", "*.model", "*.spm", "vocab.*")


def locate(model: str) -> Path:
    if model.startswith(HUB):
        return _snapshot(model.removeprefix(HUB))
    if model.startswith(BUILTIN):
        return _builtin(model)
    folder = user_path(model)
    if not folder.exists():
        on_hub = re.fullmatch(r"[\w-]+/[\w.-]+", model) and not folder.parent.exists()
        hint = f" For the Hugging Face hub, write {HUB}{model}." if on_hub else ""
        raise UserError(f"The model {model} does not exist.{hint}")
    # A run's folder stands for its model.
    return folder / "model" if (folder / "model" / DESCRIPTION_FILE).is_file() else folder


def _builtin(name: str) -> Path:
    shipped = {f"{BUILTIN}{one.name}": one for one in Path(__file__).with_name("builtin").iterdir()}
    if name not in shipped:
        raise UserError(f"There is no model {name}. {suggestion(name, shipped)}")
    return shipped[name]


def _snapshot(name: str) -> Path:
    """A whole copy in the hub's cache is used with no network."""
    from huggingface_hub import snapshot_download

    def fetch(weights: str, cached: bool) -> Path | None:
        wanted = ["*.json", "*.txt", *_TOKENIZERS, weights]
        folder = snapshot_download(
            name, allow_patterns=wanted, ignore_patterns="*/*", local_files_only=cached
        )
        return Path(folder) if any(Path(folder).glob(weights)) else None

    for weights in _WEIGHTS:
        with suppress(OSError, ValueError):
            if folder := fetch(weights, cached=True):
                return folder
    say(f"Fetching {name} from the Hugging Face hub")
    for weights in _WEIGHTS:
        try:
            if folder := fetch(weights, cached=False):
                return folder
        except Exception as error:  # The hub passes on those of its HTTP library.
            raise UserError(
                f"Cannot fetch {name} from the Hugging Face hub: {_first_line(error)} "
                "Check the name and the network, or give a folder."
            ) from None
    raise UserError(f"{name} has no safetensors or PyTorch weights.")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


@contextmanager
def transformers_reading(folder: Path) -> Iterator[Any]:
    """The transformers library, kept quiet, with its complaints about `folder` as one line."""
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
        raise UserError(f"{folder} cannot be loaded: {_first_line(error)}") from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

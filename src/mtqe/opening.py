"""Opening a model by name: built in, a folder, on the Hugging Face Hub or in the registry."""

from pathlib import Path

from mtqe.errors import UserError
from mtqe.models import hub
from mtqe.models.folder import DESCRIPTION_FILE, ModelFolder
from mtqe.tracking import registry

PREFIXES = hub.HUB, hub.BUILTIN, registry.SCHEME  # Any other name is a path.
SAMPLE_ENCODER = f"{hub.BUILTIN}sample-encoder"


def locate(name: str) -> Path:
    """The folder that a name stands for, downloaded if need be. It may be another tool's."""
    if name == SAMPLE_ENCODER:
        from mtqe.models.encoder import sample  # It imports torch, which `push` does not need.

        return sample.folder()
    return registry.fetch(name) if name.startswith(registry.SCHEME) else hub.locate(name)


def open_model(name: str) -> ModelFolder:
    """The model's folder, with its checksums verified. Another tool's folder is converted first."""
    folder = locate(name)
    if (folder / DESCRIPTION_FILE).is_file():
        return ModelFolder.at(folder)
    from mtqe.models import importers  # It imports torch, which `push` does not need.

    if importers.is_bare_encoder(folder):
        raise UserError(
            f"{name} is an encoder with no estimator, so it cannot score yet. "
            f"Train one with `mtqe finetune RECIPE --init {name} --out DIR`."
        )
    return ModelFolder.at(importers.convert_foreign(folder))


def pinned(name: str) -> str:
    """The name with a version or a commit in place of an alias or a branch, which may move."""
    return registry.pinned_version(name) if name.startswith(registry.SCHEME) else hub.pinned(name)

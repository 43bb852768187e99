"""Where any MODEL is: in the registry, on the hub or in a folder."""

from pathlib import Path

from mtqe.models import hub
from mtqe.tracking import registry

REGISTRY = registry.SCHEME


def locate(model: str) -> Path:
    return registry.fetch(model) if model.startswith(REGISTRY) else hub.locate(model)


def pinned(model: str) -> str:
    """With a version or a commit in place of an alias or a branch, which may move during a run."""
    return registry.pinned_version(model) if model.startswith(REGISTRY) else hub.pinned(model)

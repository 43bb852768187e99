"""What the launcher tells a node, and what a node says of itself. Each is one line of JSON."""

import os
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # A node sets its environment before it imports torch.
    from mtqe.training.recipe import Device

# What a process here would be configured by. Those that name this machine's devices stay behind.
_PASSED_ON = (
    *("MTQE_", "MLFLOW_", "HF_", "AWS_", "NCCL_", "GLOO_", "TORCH_", "PYTORCH_"),
    *("XDG_CACHE_HOME", "XDG_DATA_HOME", "OMP_NUM_THREADS"),
)

REPORT_MARK = "mtqe-report "  # A login script may print lines of its own.


def passed_on() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("mtqe", "torch", "deepspeed")}


def stamp(folder: Path) -> list[int]:
    """A shared folder has the same inode on every host, or else the same time of change."""
    status = folder.stat()
    return [status.st_ino, status.st_mtime_ns]


@dataclass(frozen=True)
class Request:
    """With `torchrun`'s arguments, the node trains. Without them, it only reports."""

    environment: dict[str, str] = field(default_factory=passed_on)
    folder: str = field(default_factory=lambda: str(Path.cwd()))
    peer: str | None = None  # Another node's name, if that is how to find this one's own address.
    device: "Device" = "cpu"
    stage: str | None = None
    recipe: dict[str, Any] | None = None  # Whose inputs the node must see.
    run: str | None = None
    token: str | None = None  # Of a file that the launcher has just made in the run's folder.
    # A dry run makes no file. It names the folders that it would write in, with their stamps.
    shared: dict[str, list[int]] = field(default_factory=dict)
    torchrun: list[str] | None = None


@dataclass(frozen=True)
class Report:
    versions: dict[str, str]
    gpus: int
    cores: int
    address: str
    interface: str
    port: int  # A free one.
    problem: str | None

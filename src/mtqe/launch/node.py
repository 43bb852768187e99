"""The process that the launcher starts on each node: `python -m mtqe.launch.node`.

It reads a request, one line of JSON, from standard input, and either reports on the node or
becomes its torchrun agent. The end of its input means that the launcher wants it to stop, or has
died.
"""

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from operator import eq
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mtqe.config import Stage
from mtqe.errors import UserError
from mtqe.launch.stopping import WARNING, stop_with_parent

if TYPE_CHECKING:  # A node sets its environment before it imports torch.
    from mtqe.devices import Device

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
class NodeRequest:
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
class NodeReport:
    versions: dict[str, str]
    gpus: int
    cores: int
    address: str
    interface: str
    port: int  # A free one.
    problem: str | None


def _address(peer: str | None) -> str:
    if not peer:
        return os.environ["SSH_CONNECTION"].split()[2]
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((peer, 9))  # Only looks the route up, and sends nothing.
        return probe.getsockname()[0]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return probe.getsockname()[1]


def _problem(request: NodeRequest) -> str | None:
    if not Path(request.folder).is_dir():
        return f"cannot see the current folder, {request.folder}."
    if not request.stage:
        return None
    from mtqe.launch.rank import stage_module
    from mtqe.training.run_folder import RunFolder

    if request.run:
        run = RunFolder(Path(request.run))
        if not ((run.logs / str(request.token)).exists() and os.access(run.logs, os.W_OK)):
            return f"cannot see or write in the output folder, {run.path}."
    for name, theirs in request.shared.items():
        if not (os.access(name, os.W_OK) and any(map(eq, stamp(Path(name)), theirs))):
            return f"cannot see or write in {name}, which all hosts must share."
    try:
        if request.recipe:
            job = stage_module(cast(Stage, request.stage))
            job.require_inputs(job.Recipe.model_validate(request.recipe))
    except (UserError, OSError) as error:
        return f"cannot read the run's inputs: {error}"
    return None


def _report(request: NodeRequest) -> NodeReport:
    import psutil

    from mtqe import devices

    address = _address(request.peer)
    interfaces = psutil.net_if_addrs().items()
    own = (name for name, entries in interfaces if any(e.address == address for e in entries))
    try:
        gpus, problem = devices.training_gpus(request.device), _problem(request)
    except UserError as error:
        gpus, problem = 0, f"cannot train: {error}"
    return NodeReport(
        versions(), gpus, devices.cores(), address, next(own, ""), free_port(), problem
    )


def _be_agent(arguments: list[str]) -> None:
    signal.signal(WARNING, lambda *_: signal.raise_signal(signal.SIGTERM))
    stop_with_parent(slack=10)  # Its ranks must end first.
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing import SignalException

    with suppress(SignalException):
        run.main(arguments)


def main() -> None:
    request = NodeRequest(**json.loads(sys.stdin.readline()))
    os.environ.update(request.environment)
    with suppress(OSError):  # The report names it.
        os.chdir(request.folder)
    if request.torchrun:
        _be_agent(request.torchrun)
    else:
        print(f"\n{REPORT_MARK}{json.dumps(asdict(_report(request)))}")


if __name__ == "__main__":
    main()

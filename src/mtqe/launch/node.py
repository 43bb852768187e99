"""The process that the launcher starts on each node: `python -m mtqe.launch.node`.

It reads a request from standard input, and either reports on the node or becomes its torchrun
agent. The end of its input means that the launcher wants it to stop, or has died.
"""

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import asdict
from operator import eq
from pathlib import Path
from typing import cast

from mtqe.config import Stage
from mtqe.errors import UserError
from mtqe.launch.request import REPORT_MARK, Report, Request, stamp, versions
from mtqe.launch.stopping import WARNING, stop_with_parent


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


def _problem(request: Request) -> str | None:
    if not Path(request.folder).is_dir():
        return f"cannot see the current folder, {request.folder}."
    if not request.stage:
        return None
    from mtqe.launch.rank import job_of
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
            job = job_of(cast(Stage, request.stage))
            job.require_inputs(job.Recipe.model_validate(request.recipe))
    except (UserError, OSError) as error:
        return f"cannot read the run's inputs: {error}"
    return None


def _report(request: Request) -> Report:
    import psutil

    from mtqe.training import machine

    address = _address(request.peer)
    interfaces = psutil.net_if_addrs().items()
    own = (name for name, entries in interfaces if any(e.address == address for e in entries))
    try:
        gpus, problem = machine.gpus(request.device), _problem(request)
    except UserError as error:
        gpus, problem = 0, f"cannot train: {error}"
    return Report(versions(), gpus, machine.cores(), address, next(own, ""), free_port(), problem)


def _be_agent(arguments: list[str]) -> None:
    signal.signal(WARNING, lambda *_: signal.raise_signal(signal.SIGTERM))
    stop_with_parent(slack=10)  # Its ranks must end first.
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing import SignalException

    with suppress(SignalException):
        run.main(arguments)


def main() -> None:
    request = Request(**json.loads(sys.stdin.readline()))
    os.environ.update(request.environment)
    with suppress(OSError):  # The report names it.
        os.chdir(request.folder)
    if request.torchrun:
        _be_agent(request.torchrun)
    else:
        print(f"\n{REPORT_MARK}{json.dumps(asdict(_report(request)))}")


if __name__ == "__main__":
    main()

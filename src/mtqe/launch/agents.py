"""Start a torchrun agent for each node, all on this machine, and see that they all end."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from mtqe.config import Stage
from mtqe.console import say
from mtqe.errors import NodeFailed, Stopped, UserError
from mtqe.launch.stopping import GRACE_SECONDS
from mtqe.training import checkpoint
from mtqe.training.run_folder import RunFolder

ERROR_FILE = "error.txt"


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _command(
    node: int, nodes: int, gpus: int, port: int, stage: Stage, run: RunFolder
) -> list[str]:
    return [
        *(sys.executable, "-P", "-m", "torch.distributed.run"),
        *(f"--nnodes={nodes}", f"--nproc-per-node={max(1, gpus)}"),
        *("--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{port}", "--rdzv-id=mtqe"),
        *(f"--rdzv-conf=is_host={int(node == 0)}", "--local-addr=127.0.0.1"),
        *("--no-python", sys.executable, "-P", "-m", "mtqe.launch.worker"),
        *(stage, str(run.path.absolute())),
    ]


def _environment(node: int, nodes: int, gpus: int) -> dict[str, str]:
    """Each node's share of the cores and the GPUs."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    environment = {
        "OMP_NUM_THREADS": str(max(1, cores // (nodes * max(1, gpus)))),
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        **os.environ,
    }
    if gpus:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        ids = visible.split(",") if visible else [str(n) for n in range(nodes * gpus)]
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(ids[node * gpus : (node + 1) * gpus])
    return environment


def _log(run: RunFolder, node: int) -> Path:
    return run.logs / f"node-{node}.log"


def _first_failure(agents: list[subprocess.Popen[bytes]]) -> int | None:
    while True:
        statuses = [agent.poll() for agent in agents]
        if any(statuses):
            return next(node for node, status in enumerate(statuses) if status)
        if None not in statuses:
            return None
        time.sleep(0.1)


def _end(agents: list[subprocess.Popen[bytes]]) -> None:
    """An agent passes SIGTERM on to its ranks and waits for them. They also watch their input."""
    for agent in agents:
        agent.terminate()
        if agent.stdin:
            agent.stdin.close()
    deadline = time.monotonic() + GRACE_SECONDS + 5
    for agent in agents:
        with suppress(subprocess.TimeoutExpired):
            agent.wait(max(0, deadline - time.monotonic()))
        agent.kill()
        agent.wait()


def run_agents(stage: Stage, run: RunFolder, nodes: int, gpus: int) -> None:
    """`gpus` is the number that each node has."""
    run.logs.mkdir(exist_ok=True)
    (run.logs / ERROR_FILE).unlink(missing_ok=True)
    port = _free_port()
    agents: list[subprocess.Popen[bytes]] = []
    try:
        for node in range(nodes):
            with _log(run, node).open("ab") as log:
                agent = subprocess.Popen(
                    _command(node, nodes, gpus, port, stage, run),
                    env=_environment(node, nodes, gpus),
                    stdin=subprocess.PIPE,
                    stdout=sys.stderr,
                    stderr=log,
                    # Out of Ctrl-C's reach, so that `_end` can stop them in good order.
                    start_new_session=True,
                )
            agents.append(agent)
        failed = _first_failure(agents)
    except KeyboardInterrupt:
        say(f"Stopping. The ranks have {GRACE_SECONDS} seconds to finish their step and save.")
        failed = None
    finally:
        # make passes on a signal that this process has had already.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        _end(agents)
    if run.finished:
        return
    if (run.logs / ERROR_FILE).exists():
        raise UserError((run.logs / ERROR_FILE).read_text(encoding="utf-8"))
    if failed is None:
        saved = checkpoint.saved(run.checkpoints)
        last = f"The last checkpoint is {saved[-1].stem}" if saved else "There is no checkpoint yet"
        raise Stopped(f"Stopped. {last}. The same command again resumes.")
    raise NodeFailed(
        f"Node {failed} failed; see {_log(run, failed)}. The same command again resumes."
    )

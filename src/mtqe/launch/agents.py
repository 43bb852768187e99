"""Start a torchrun agent on each node, start them all again if one fails, and see that they end."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mtqe.config import Stage
from mtqe.console import say
from mtqe.errors import NodeFailed, Stopped, UserError
from mtqe.launch.hosts import Placement
from mtqe.launch.node import NodeRequest, forwarded_environment
from mtqe.launch.stopping import GRACE_VARIABLE, STOP_SIGNALS, stop_requests
from mtqe.training import checkpoint
from mtqe.training.recipe import LaunchSettings
from mtqe.training.run_folder import ERROR_FILE, RunFolder

_Agent = subprocess.Popen[bytes]


def _log_path(run: RunFolder, node: int) -> Path:
    return run.logs / f"node-{node}.log"


def _start(
    placement: Placement, number: int, stage: Stage, run: RunFolder, settings: LaunchSettings
) -> _Agent:
    node, timeout = placement.nodes[number], settings.timeout
    grace = {GRACE_VARIABLE: str(settings.grace)}
    arguments = placement.torchrun(number, stage, run.path, timeout)
    request = NodeRequest(forwarded_environment() | node.environment | grace, torchrun=arguments)
    with _log_path(run, number).open("ab") as log:
        agent = subprocess.Popen(
            node.host.command(timeout),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            stderr=log,
            # A new session does not get Ctrl-C, so `_stop` can stop the agents cleanly.
            start_new_session=True,
        )
    assert agent.stdin
    with suppress(BrokenPipeError):  # An agent that died is noticed by its exit status.
        agent.stdin.write(json.dumps(asdict(request)).encode() + b"\n")
    return agent


def _first_failure(
    agents: list[_Agent], stop_requested: Callable[[], bool], grace: int
) -> int | None:
    """Wait for an agent to exit or for a stop request. Returns the node that failed, if one did."""
    while not stop_requested():
        statuses = [agent.poll() for agent in agents]
        if any(status in (0, -signal.SIGTERM) for status in statuses):
            return None
        if any(statuses):
            return next(node for node, status in enumerate(statuses) if status)
        time.sleep(0.1)
    say(f"Stopping. The ranks have {grace} seconds to finish their step and save.")
    return None


def _stop(agents: list[_Agent], grace: int, has_failed: bool) -> None:
    """Stop the agents and their ranks, on any machine, by closing stdin. Kill any that linger."""
    for agent in agents:
        assert agent.stdin
        if has_failed:
            with suppress(BrokenPipeError):  # The agent and each of its ranks read one byte.
                agent.stdin.write(b"!" * 1024)
        agent.stdin.close()
    deadline = time.monotonic() + grace + 5
    for agent in agents:
        with suppress(subprocess.TimeoutExpired):
            agent.wait(max(0, deadline - time.monotonic()))
        agent.kill()
        agent.wait()


def _attempt(
    placement: Placement, stage: Stage, run: RunFolder, settings: LaunchSettings
) -> str | None:
    """Run the agents once. Returns None on success, or a failure that a restart could fix."""
    (run.logs / ERROR_FILE).unlink(missing_ok=True)
    agents: list[_Agent] = []
    failed = None
    with stop_requests(impatient=False) as stop_requested:
        try:
            for number in range(len(placement.nodes)):
                agents.append(_start(placement, number, stage, run, settings))
            failed = _first_failure(agents, stop_requested, settings.grace)
        finally:
            _stop(agents, settings.grace, failed is not None and not stop_requested())
    if run.finished:
        return None
    if (run.logs / ERROR_FILE).exists():
        raise UserError((run.logs / ERROR_FILE).read_text(encoding="utf-8"))
    if failed is None or stop_requested():
        # `make` forwards a signal that this process has already received, so ignore repeats.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        saved = checkpoint.newest_step(run.checkpoints)
        last = f"The last checkpoint is step-{saved:09d}" if saved else "There is no checkpoint yet"
        raise Stopped(f"Stopped. {last}. The same command again resumes.")
    return f"{placement.nodes[failed].host.name} failed; see {_log_path(run, failed)}."


def run_agents(
    place: Callable[[bool], Placement], stage: Stage, run: RunFolder, settings: LaunchSettings
) -> None:
    """Run the job to its end, with restarts. `place(is_restart)` places each attempt's ranks."""
    run.logs.mkdir(exist_ok=True)
    restarts, previous = 0, checkpoint.newest_step(run.checkpoints)
    while failure := _attempt(place(restarts > 0), stage, run, settings):
        if (latest := checkpoint.newest_step(run.checkpoints)) != previous:
            restarts, previous = 0, latest
        restarts += 1
        if restarts > settings.restarts:
            raise NodeFailed(f"{failure} The same command again resumes.")
        say(f"{failure} Restarting ({restarts} of {settings.restarts}).")

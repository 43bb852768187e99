"""Ask every node whether it can take part, before any of them starts."""

import json
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from ipaddress import ip_address
from pathlib import Path

from mtqe.config import Stage
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.launch.hosts import Host
from mtqe.launch.request import REPORT_MARK, Report, Request, stamp, versions
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.run_folder import RunFolder

SECONDS_BETWEEN_CALLS = 5


def _ask(host: Host, request: Request, timeout: int) -> Report | str:
    """Its report, or what is wrong with it."""
    try:
        answer = subprocess.run(
            host.command(timeout),
            input=json.dumps(asdict(request)) + "\n",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=max(timeout, 120),
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return "does not answer."
    _, mark, line = answer.stdout.rpartition(REPORT_MARK)
    if not mark:
        why = answer.stderr.strip().rpartition("\n")[2][:300]
        unreachable = host.via == "ssh" and answer.returncode == 255
        return f"{'cannot be reached' if unreachable else 'cannot start mtqe'}: {why}"
    fields = json.loads(line.partition("\n")[0])
    for name, ours in versions().items():
        if (theirs := fields["versions"].get(name)) != ours:
            return f"has {name} {theirs}, and this machine has {ours}."
    return fields["problem"] or Report(**fields)


def survey(hosts: list[Host], timeout: int, request: Request) -> list[Report]:
    def ask(number: int) -> Report | str:
        peer = hosts[number - 1].name if hosts[number].via == "slurm" else None
        return _ask(hosts[number], replace(request, peer=peer), timeout)

    with ThreadPoolExecutor(len(hosts)) as threads:
        answers = list(threads.map(ask, range(len(hosts))))
    faults: dict[str, list[str]] = {}
    for host, answer in zip(hosts, answers, strict=True):
        if isinstance(answer, str):
            faults.setdefault(answer, []).append(host.name)
    if faults:
        raise UserError("\n".join(f"{', '.join(names)} {why}" for why, names in faults.items()))
    reports = [answer for answer in answers if isinstance(answer, Report)]
    loopback = [ip_address(report.address).is_loopback for report in reports]
    if any(loopback) and not all(loopback):
        name = hosts[loopback.index(True)].name
        raise UserError(f"The other nodes cannot reach '{name}'. Give its name on the network.")
    return reports


def _about(stage: Stage, recipe: TrainingRecipe) -> Request:
    return Request(device=recipe.device, stage=stage, recipe=recipe.model_dump(mode="json"))


def survey_dry_run(
    hosts: list[Host], stage: Stage, recipe: TrainingRecipe, run: RunFolder, unmade: Path | None
) -> None:
    """What `survey_run` asks, with nothing written. `unmade` is where the inputs are to be made."""
    wanted = [path.absolute() for path in (run.path, unmade) if path]
    nearest = [next(one for one in (path, *path.parents) if one.exists()) for path in wanted]
    request = replace(_about(stage, recipe), shared={str(one): stamp(one) for one in nearest})
    survey(hosts, recipe.launch.timeout, replace(request, recipe=None) if unmade else request)


def survey_run(
    hosts: list[Host], stage: Stage, recipe: TrainingRecipe, run: RunFolder, *, wait: bool
) -> list[Report]:
    """They must also see the run's folder and inputs. With `wait`, a node has time to come back."""
    # A new file tells the shared folder from another at the same path.
    token = run.logs / f".{uuid.uuid4().hex}"
    request = replace(_about(stage, recipe), run=str(run.path.absolute()), token=token.name)
    timeout = recipe.launch.timeout
    deadline = time.monotonic() + timeout
    token.touch()
    try:
        while True:
            try:
                return survey(hosts, timeout, request)
            except UserError as error:
                if not wait or time.monotonic() > deadline:
                    raise
                say(f"Waiting: {error}")
                time.sleep(SECONDS_BETWEEN_CALLS)
    finally:
        token.unlink()

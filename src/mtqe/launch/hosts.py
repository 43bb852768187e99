"""The hosts of a job: listing them, checking each before the start, and placing the ranks."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from ipaddress import ip_address
from pathlib import Path
from typing import Literal

from mtqe import devices
from mtqe.config import Stage
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import nearest_existing
from mtqe.formats import text
from mtqe.launch.node import (
    REPORT_MARK,
    NodeReport,
    NodeRequest,
    folder_identity,
    free_port,
    versions,
)
from mtqe.training.distributed import launched_ranks
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.run_folder import RunFolder

_NODE_COMMAND = (sys.executable, "-P", "-m", "mtqe.launch.node")
_HOST_LINE = re.compile(r"(?P<name>\w[\w.@:-]*)(\s+slots\s*=\s*(?P<slots>[1-9]\d*))?")


@dataclass(frozen=True)
class Host:
    """A machine of the job, and how to start a process on it."""

    name: str
    via: Literal["here", "ssh", "slurm"]
    slots: int | None = None  # The number of ranks. If unset, there is one for each GPU.

    def command(self, timeout: int) -> list[str]:
        """The node's command. Its request goes on stdin, which hides secrets from `ps`."""
        if self.via == "ssh":
            options = "BatchMode=yes", f"ConnectTimeout={min(timeout, 20)}"
            alive = f"ServerAliveInterval={max(1, timeout // 4)}", "ServerAliveCountMax=3"
            flags = [f"-o{option}" for option in (*options, *alive)]
            return ["ssh", "-T", *flags, self.name, shlex.join(["exec", *_NODE_COMMAND])]
        if self.via == "slurm":
            step = "--nodes=1", "--ntasks=1", f"--nodelist={self.name}"
            return ["srun", *step, "--overlap", "--whole", *_NODE_COMMAND]
        return list(_NODE_COMMAND)


def _read_hostfile(path: Path) -> list[Host]:
    hosts: dict[str, Host] = {}
    for number, line in enumerate(text.lines(path), 1):
        if not (line := line.partition("#")[0].strip()):
            continue
        if not (parts := _HOST_LINE.fullmatch(line)):
            raise UserError(f"{path}, line {number} should be HOST, or HOST slots=N.")
        name, slots = parts["name"], parts["slots"]
        if name in hosts:
            raise UserError(f"{path}, line {number} names {name} a second time.")
        hosts[name] = Host(name, "ssh", int(slots) if slots else None)
    if not hosts:
        raise UserError(f"{path} names no host.")
    return list(hosts.values())


def remote_hosts(hostfile: Path | None, nodes: int | None) -> list[Host]:
    """The first `nodes` hosts, or all, of the hostfile or Slurm job. Empty if there is neither."""
    if hostfile:
        hosts = _read_hostfile(hostfile)
    elif nodes == 1 or int(os.environ.get("SLURM_JOB_NUM_NODES", 1)) < 2 or launched_ranks():
        return []  # A rank of the user's own torchrun starts nothing.
    else:
        names = subprocess.check_output(["scontrol", "show", "hostnames"], text=True)
        hosts = [Host(name, "slurm") for name in names.split()]
    if hosts and nodes and nodes > len(hosts):
        origin = hostfile or "the Slurm job"
        raise UserError(f"{nodes} nodes were asked for, and {origin} has {len(hosts)}.")
    return hosts[:nodes]


_RETRY_SECONDS = 5


def _request_report(host: Host, request: NodeRequest, timeout: int) -> NodeReport | str:
    """Returns the host's report, or a description of what is wrong with it."""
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
        reason = answer.stderr.strip().rpartition("\n")[2][:300]
        unreachable = host.via == "ssh" and answer.returncode == 255
        return f"{'cannot be reached' if unreachable else 'cannot start mtqe'}: {reason}"
    fields = json.loads(line.partition("\n")[0])
    for name, local in versions().items():
        if (remote := fields["versions"].get(name)) != local:
            return f"has {name} {remote}, and this machine has {local}."
    return fields["problem"] or NodeReport(**fields)


def check_hosts(hosts: list[Host], timeout: int, request: NodeRequest) -> list[NodeReport]:
    """Returns every host's report, or raises one error that names all the hosts with a problem."""

    def ask(number: int) -> NodeReport | str:
        peer = hosts[number - 1].name if hosts[number].via == "slurm" else None
        return _request_report(hosts[number], replace(request, peer=peer), timeout)

    with ThreadPoolExecutor(len(hosts)) as threads:
        answers = list(threads.map(ask, range(len(hosts))))
    faults: dict[str, list[str]] = {}
    for host, answer in zip(hosts, answers, strict=True):
        if isinstance(answer, str):
            faults.setdefault(answer, []).append(host.name)
    if faults:
        raise UserError("\n".join(f"{', '.join(names)} {fault}" for fault, names in faults.items()))
    reports = [answer for answer in answers if isinstance(answer, NodeReport)]
    loopback = [ip_address(report.address).is_loopback for report in reports]
    if any(loopback) and not all(loopback):
        name = hosts[loopback.index(True)].name
        raise UserError(f"The other nodes cannot reach '{name}'. Give its name on the network.")
    return reports


def check_hosts_for_dry_run(
    hosts: list[Host], stage: Stage, recipe: TrainingRecipe, run: RunFolder, missing: Path | None
) -> None:
    """Check the hosts without writing. `missing` is the folder of inputs still to be prepared."""
    paths = [path.absolute() for path in (run.path, missing) if path]
    identities = {str(folder): folder_identity(folder) for folder in map(nearest_existing, paths)}
    stored = None if missing else recipe.model_dump(mode="json")
    request = NodeRequest(device=recipe.device, stage=stage, recipe=stored, shared=identities)
    check_hosts(hosts, recipe.launch.timeout, request)


def check_hosts_for_run(
    hosts: list[Host], stage: Stage, recipe: TrainingRecipe, run: RunFolder, *, wait: bool
) -> list[NodeReport]:
    """Check that the hosts see the run's folder and inputs. With `wait`, retry until timeout."""
    # A host that sees this new file shares the folder, and has not merely one at the same path.
    token = run.logs / f".{uuid.uuid4().hex}"
    request = NodeRequest(device=recipe.device, stage=stage, recipe=recipe.model_dump(mode="json"))
    request = replace(request, run=str(run.path.absolute()), token=token.name)
    timeout = recipe.launch.timeout
    deadline = time.monotonic() + timeout
    token.touch()
    try:
        while True:
            try:
                return check_hosts(hosts, timeout, request)
            except UserError as error:
                if not wait or time.monotonic() > deadline:
                    raise
                say(f"Waiting: {error}")
                time.sleep(_RETRY_SECONDS)
    finally:
        token.unlink()


@dataclass(frozen=True)
class Node:
    host: Host
    ranks: int
    environment: dict[str, str]
    cores: int  # 0 if its ranks have GPUs.


@dataclass(frozen=True)
class Placement:
    """The nodes of a job with their ranks, and the address at which they rendezvous."""

    nodes: list[Node]
    address: str
    port: int

    @property
    def ranks(self) -> int:
        return sum(node.ranks for node in self.nodes)

    def torchrun(self, number: int, stage: Stage, run: Path, timeout: int) -> list[str]:
        """A node's torchrun arguments. The launcher restarts, as torchrun cannot revive a node."""
        return [
            f"--nnodes={len(self.nodes)}",
            f"--node-rank={number}",
            f"--nproc-per-node={self.nodes[number].ranks}",
            f"--master-addr={self.address}",
            f"--master-port={self.port}",
            f"--rdzv-conf=timeout={max(timeout, 120)}",
            *("--no-python", sys.executable, "-P", "-m", "mtqe.launch.rank"),
            *(stage, str(run.absolute())),
        ]


def _environment(threads: int, interface: str) -> dict[str, str]:
    """A node's default environment variables, unless the user has set them."""
    defaults = {"OMP_NUM_THREADS": str(max(1, threads)), "GLOO_SOCKET_IFNAME": interface}
    return {name: os.environ.get(name, value) for name, value in defaults.items() if value}


def place_locally(recipe: TrainingRecipe, count: int) -> Placement:
    """Place `count` nodes on this machine, dividing its cores and GPUs between them."""
    gpus = devices.training_gpus(recipe.device)
    if 0 < gpus < count:
        raise UserError(
            f"{count} nodes on this machine need a GPU each, and it has {gpus}. "
            "Use fewer nodes, or set device=cpu."
        )
    gpus //= count
    ranks = max(1, gpus)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    ids = visible.split(",") if visible else [str(n) for n in range(count * gpus)]
    nodes = []
    for number in range(count):
        loopback = "lo" if sys.platform == "linux" else "lo0"
        cores = 0 if gpus else (devices.cores() + number) // count
        environment = _environment(devices.cores() // (count * ranks), loopback)
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(ids[number * gpus :][:gpus])
        nodes.append(Node(Host(f"Node {number}", "here"), ranks, environment, cores))
    return Placement(nodes, "127.0.0.1", free_port())


def place_on_hosts(
    recipe: TrainingRecipe, hosts: list[Host], reports: list[NodeReport]
) -> Placement:
    """Place a node on each host, with a rank for each of its slots or GPUs."""
    on_gpus = recipe.device == "cuda" or (recipe.device == "auto" and any(r.gpus for r in reports))
    nodes = []
    for host, report in zip(hosts, reports, strict=True):
        ranks = host.slots or (max(1, report.gpus) if on_gpus else 1)
        if on_gpus and ranks > report.gpus:
            raise UserError(
                f"{host.name} has {report.gpus} GPUs and needs {ranks}. "
                "Lower its slots, leave it out, or set device=cpu."
            )
        environment = _environment(report.cores // ranks, report.interface)
        nodes.append(Node(host, ranks, environment, 0 if on_gpus else report.cores))
    return Placement(nodes, reports[0].address, reports[0].port)

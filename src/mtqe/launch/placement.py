"""How many ranks each node gets, on which devices, and where the nodes meet."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from mtqe.config import Stage
from mtqe.errors import UserError
from mtqe.launch.hosts import Host
from mtqe.launch.node import free_port
from mtqe.launch.request import Report
from mtqe.training import machine
from mtqe.training.recipe import TrainingRecipe


@dataclass(frozen=True)
class Node:
    host: Host
    ranks: int
    environment: dict[str, str]


@dataclass(frozen=True)
class Placement:
    nodes: list[Node]
    address: str
    port: int

    @property
    def ranks(self) -> int:
        return sum(node.ranks for node in self.nodes)

    def torchrun(self, number: int, stage: Stage, run: Path, timeout: int) -> list[str]:
        """Its own restarts are off: they cannot bring back a whole node, and the launcher's can."""
        return [
            f"--nnodes={len(self.nodes)}",
            f"--node-rank={number}",
            f"--nproc-per-node={self.nodes[number].ranks}",
            *(f"--master-addr={self.address}", f"--master-port={self.port}"),
            f"--rdzv-conf=timeout={max(timeout, 120)}",
            *("--no-python", sys.executable, "-P", "-m", "mtqe.launch.worker"),
            *(stage, str(run.absolute())),
        ]


def _environment(threads: int, interface: str) -> dict[str, str]:
    """What the user has set wins."""
    defaults = {"OMP_NUM_THREADS": str(max(1, threads)), "GLOO_SOCKET_IFNAME": interface}
    return {name: os.environ.get(name, value) for name, value in defaults.items() if value}


def on_this_machine(recipe: TrainingRecipe, count: int) -> Placement:
    """The nodes share its cores and its GPUs."""
    if 0 < (gpus := machine.gpus(recipe.device)) < count:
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
        environment = _environment(machine.cores() // (count * ranks), loopback)
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(ids[number * gpus :][:gpus])
        nodes.append(Node(Host(f"Node {number}", "here"), ranks, environment))
    return Placement(nodes, "127.0.0.1", free_port())


def on_hosts(recipe: TrainingRecipe, hosts: list[Host], reports: list[Report]) -> Placement:
    on_gpus = recipe.device == "cuda" or (recipe.device == "auto" and any(r.gpus for r in reports))
    nodes = []
    for host, report in zip(hosts, reports, strict=True):
        ranks = host.slots or (max(1, report.gpus) if on_gpus else 1)
        if on_gpus and ranks > report.gpus:
            raise UserError(
                f"{host.name} has {report.gpus} GPUs and needs {ranks}. "
                "Lower its slots, leave it out, or set device=cpu."
            )
        nodes.append(Node(host, ranks, _environment(report.cores // ranks, report.interface)))
    return Placement(nodes, reports[0].address, reports[0].port)

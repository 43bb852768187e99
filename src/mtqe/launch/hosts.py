"""The machines that a job runs on, and the command that starts a process on each."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mtqe.data import text
from mtqe.errors import UserError
from mtqe.training.ranks import launched_ranks

_NODE = (sys.executable, "-P", "-m", "mtqe.launch.node")
_HOST_LINE = re.compile(r"(?P<name>\w[\w.@:-]*)(\s+slots\s*=\s*(?P<slots>[1-9]\d*))?")


@dataclass(frozen=True)
class Host:
    name: str
    via: Literal["here", "ssh", "slurm"]
    slots: int | None = None  # Its ranks. One for each GPU, if unset.

    def command(self, timeout: int) -> list[str]:
        """What the node is to do comes on its standard input, where `ps` shows no secret."""
        if self.via == "ssh":
            options = "BatchMode=yes", f"ConnectTimeout={min(timeout, 20)}"
            alive = f"ServerAliveInterval={max(1, timeout // 4)}", "ServerAliveCountMax=3"
            flags = [f"-o{option}" for option in (*options, *alive)]
            return ["ssh", "-T", *flags, self.name, shlex.join(["exec", *_NODE])]
        if self.via == "slurm":
            step = "--nodes=1", "--ntasks=1", f"--nodelist={self.name}"
            return ["srun", *step, "--overlap", "--whole", *_NODE]
        return list(_NODE)


def _in_hostfile(path: Path) -> list[Host]:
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


def _in_slurm_job() -> list[Host]:
    # A rank of the user's own torchrun starts nothing.
    if int(os.environ.get("SLURM_JOB_NUM_NODES", 1)) < 2 or launched_ranks():
        return []
    names = subprocess.check_output(["scontrol", "show", "hostnames"], text=True)
    return [Host(name, "slurm") for name in names.split()]


def remote_hosts(hostfile: Path | None, nodes: int | None) -> list[Host]:
    """The first `nodes`, or all, of a hostfile's or a Slurm job's. With neither, none."""
    hosts = _in_hostfile(hostfile) if hostfile else [] if nodes == 1 else _in_slurm_job()
    if hosts and nodes and nodes > len(hosts):
        where = hostfile or "the Slurm job"
        raise UserError(f"{nodes} nodes were asked for, and {where} has {len(hosts)}.")
    return hosts[:nodes]

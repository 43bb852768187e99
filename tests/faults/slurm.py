"""A Slurm cluster on the hosts of a `Network`. The launcher's namespace holds the controller."""

import os
import shutil
import subprocess

from tests.support import write_lines

SLURMCTLD, SLURMD = (
    shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("slurmctld", "slurmd")
)


class Slurm:
    def __init__(self, network, hosts):
        self.network, self.folder = network, network.folder
        names = ["hub", *network.hosts]
        addresses = (f"192.0.2.{number} {name}" for number, name in enumerate(names, 1))
        write_lines(self.folder / "hosts", ["127.0.0.1 localhost", *addresses])
        # No cgroup is used, but with the newer plugin slurmd would ask systemd for one.
        write_lines(self.folder / "cgroup.conf", ["CgroupPlugin=cgroup/v1"])
        settings = [
            *("ClusterName=test", "SlurmctldHost=hub", "SlurmUser=root", "MpiDefault=none"),
            # Nothing outside these namespaces can reach it.
            *("AuthType=auth/none", "CredType=cred/none"),
            *("ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none"),
            *("SlurmdParameters=config_overrides", "SchedulerParameters=batch_sched_delay=0"),
            *(f"StateSaveLocation={self.folder}/state", f"SlurmdSpoolDir={self.folder}/spool-%n"),
            *(f"SlurmctldPidFile={self.folder}/hub.pid", f"SlurmdPidFile={self.folder}/%n.pid"),
            f"NodeName={','.join(hosts)} CPUs=1",
            "PartitionName=all Nodes=ALL Default=YES",
        ]
        write_lines(self.folder / "slurm.conf", settings)
        for host, daemon in {"hub": SLURMCTLD, **dict.fromkeys(hosts, SLURMD)}.items():
            process = network.enter_context(subprocess.Popen([*self._on(host), daemon, "-D"]))
            network.callback(process.terminate)

    def _on(self, host):
        """With a name of its own, and the others' addresses."""
        script = f'hostname {host} && mount --bind "$0/hosts" /etc/hosts && exec "$@"'
        own_name = "unshare", "--uts", "sh", "-c", script, self.folder
        return [
            *self.network.inside(host),
            *own_name,
            "env",
            f"SLURM_CONF={self.folder}/slurm.conf",
        ]

    def run(self, *command, cwd=None):
        words = [*self._on("hub"), *map(str, command)]
        return subprocess.check_output(words, text=True, cwd=cwd, timeout=120).strip()

"""The Ray actor of a trial, which starts the trial's process and relays its metrics to Tune.

Each trial gets a new actor, which imports this module. So nothing here imports torch.
"""

import json
import os
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune

from mtqe.launch import ray_cluster
from mtqe.launch.stopping import GRACE_SECONDS
from mtqe.metrics import selection_metric
from mtqe.tune.trial import TrialSpec

_SECONDS_BETWEEN_RESULTS = 1  # Tune can stop a trial only between two results.


class _Tail:
    """Reads the new rows of a run's `metrics.jsonl`, even after a resumed run has replaced it."""

    def __init__(self, path: Path) -> None:
        self._path, self._inode, self._offset = path, 0, 0

    def read(self) -> list[dict[str, Any]]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            if (inode := os.fstat(file.fileno()).st_ino) != self._inode:
                self._inode, self._offset = inode, 0
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        return [json.loads(line) for line in lines]


class TrainingProcess(tune.Trainable):
    """A Tune trainable that runs a trial in a subprocess and relays its metrics."""

    def setup(self, config: dict[str, Any], urls: dict[str, str]) -> None:
        """Start the process. `urls` has the environment variables with the secrets of its URLs."""
        ray_cluster.restore_home()
        spec = TrialSpec.from_json(config["spec"])
        spec.folder.mkdir(parents=True, exist_ok=True)
        self._log, self._tail = spec.folder / "trial.log", _Tail(spec.folder / "metrics.jsonl")
        self._rows: deque[dict[str, Any]] = deque()
        self._steps, self._reached, self._metric = 1, spec.reached, spec.metric
        environment = os.environ | urls
        environment["OMP_NUM_THREADS"] = str(max(1, spec.cpus // spec.nodes))
        if not spec.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mtqe.tune.trial", config["spec"]],
                cwd=spec.directory if spec.directory.is_dir() else None,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ray kills a worker's group, with no time to save.
            )

    def step(self) -> dict[str, Any]:
        """Return the new rows up to the next dev row, since ASHA takes one evaluation at a time.

        A dev row adds its `metric` and the `share` of the steps taken. The last result has the
        process's exit `status`, and the `reason` for it.
        """
        if not self._rows:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_BETWEEN_RESULTS)
        status = self._process.poll()
        self._rows.extend(self._tail.read())
        rows = []
        result: dict[str, float] = {}
        while self._rows and not result:
            rows.append(row := self._rows.popleft())
            self._steps = row.get("steps", self._steps)
            if any(key.startswith("dev_") for key in row) and None not in row.values():
                metric = selection_metric(row, self._metric)
                result = {"share": row["step"] / self._steps, "metric": metric}
                # There is nothing to save by stopping a trial that has had its last step.
                if self._reached < result["share"] < 1:
                    result["rung_time"] = result["share"]
        if status is None or self._rows or result:
            return {"rows": rows, **result}
        if status < 0:
            reason = f"it was killed by {signal.Signals(-status).name}"
        else:
            reason = self._log.read_text(errors="replace").strip().rpartition("\n")[2][:400]
        return {"rows": rows, "done": True, "status": status, "reason": reason}

    def cleanup(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=GRACE_SECONDS)

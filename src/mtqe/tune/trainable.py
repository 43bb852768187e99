"""A trial as Ray Tune sees it. Training is a process of its own, whose metrics this passes on."""

import json
import os
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from ray import tune

from mtqe.launch.cluster import restore_home
from mtqe.launch.stopping import GRACE_SECONDS
from mtqe.metrics import merit
from mtqe.tune.order import Order

LOG_FILE = "trial.log"
SECONDS_BETWEEN_RESULTS = 1  # Tune can stop a trial only between two.


def _environment(order: Order) -> dict[str, str]:
    environment = os.environ | {"OMP_NUM_THREADS": str(max(1, order.cpus // order.nodes))}
    if not order.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return environment


class Tail:
    """The new rows of a run's `metrics.jsonl`, which a resumed run replaces when it starts."""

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
    def setup(self, config: dict[str, Any]) -> None:
        restore_home()
        order = TypeAdapter(Order).validate_json(config["order"])
        order.folder.mkdir(parents=True, exist_ok=True)
        self._log, self._tail = order.folder / LOG_FILE, Tail(order.folder / "metrics.jsonl")
        self._rows: deque[dict[str, Any]] = deque()
        self._steps, self._reached = 1, order.reached
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mtqe.tune.child", config["order"]],
                cwd=order.directory if order.directory.is_dir() else None,
                env=_environment(order),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ray kills a worker's group, with no time to save.
            )

    def step(self) -> dict[str, Any]:
        """The rows up to the next dev row, since ASHA judges one at a time."""
        if not self._rows:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(SECONDS_BETWEEN_RESULTS)
        status = self._process.poll()
        self._rows.extend(self._tail.read())
        rows = []
        result: dict[str, float] = {}
        while self._rows and not result:
            rows.append(row := self._rows.popleft())
            self._steps = row.get("steps", self._steps)
            if any(key.startswith("dev_") for key in row) and None not in row.values():
                result = {"share": row["step"] / self._steps, "merit": merit(row)}
                # There is nothing to save by stopping a trial that has had its last step.
                result |= {"look": result["share"]} if self._reached < result["share"] < 1 else {}
        if status is not None and not (self._rows or result):
            return {"rows": rows, "done": True, "status": status, "reason": self._reason(status)}
        return {"rows": rows, **result}

    def _reason(self, status: int) -> str:
        if status < 0:
            return f"it was killed by {signal.Signals(-status).name}"
        return self._log.read_text(errors="replace").strip().rpartition("\n")[2][:400]

    def cleanup(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=GRACE_SECONDS)

"""Run one search on Ray Tune. A trial trains in a process of its own, whose metrics Tune sees.

Tune's own record of an experiment is a pickle, which a later release could not open. So each start
is a new experiment to Tune, and gets from `sweep.json` the trials that are still to run.
"""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pydantic import TypeAdapter
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from mtqe import devices
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.launch import ray_cluster
from mtqe.launch.ray_cluster import restore_home
from mtqe.launch.stopping import GRACE_SECONDS
from mtqe.metrics import selection_metric
from mtqe.tune.plan import Plan
from mtqe.tune.search import SearchRun
from mtqe.tune.state import Trial
from mtqe.tune.trial import TrialSpec

LOG_FILE = "trial.log"
SECONDS_BETWEEN_RESULTS = 1  # Tune can stop a trial only between two.


def _environment(spec: TrialSpec) -> dict[str, str]:
    environment = os.environ | {"OMP_NUM_THREADS": str(max(1, spec.cpus // spec.nodes))}
    if not spec.gpus:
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
        spec = TypeAdapter(TrialSpec).validate_json(config["order"])
        spec.folder.mkdir(parents=True, exist_ok=True)
        self._log, self._tail = spec.folder / LOG_FILE, Tail(spec.folder / "metrics.jsonl")
        self._rows: deque[dict[str, Any]] = deque()
        self._steps, self._reached = 1, spec.reached
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mtqe.tune.trial", config["order"]],
                cwd=spec.directory if spec.directory.is_dir() else None,
                env=_environment(spec),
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
                result = {"share": row["step"] / self._steps, "metric": selection_metric(row)}
                # There is nothing to save by stopping a trial that has had its last step.
                result |= (
                    {"rung_time": result["share"]} if self._reached < result["share"] < 1 else {}
                )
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


_TUNE_SETTINGS = {
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # Most results come between two evaluations.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints to standard output at any verbosity.
}


class SweepSearcher(Searcher):
    def __init__(self, progress: SearchRun, gpus: float, stopping: Callable[[], bool]) -> None:
        super().__init__("metric", "max")
        self._progress, self._specs, self._stopping = progress, progress.specs(gpus), stopping
        self._trials: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if not (drawn := next(self._specs, None)):
            return Searcher.FINISHED
        self._trials[trial_id], spec = drawn
        return {"order": TypeAdapter(TrialSpec).dump_json(spec).decode()}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._progress.on_result(self._trials[trial_id], result)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        trial = self._trials[trial_id]
        if result:
            self._progress.on_result(trial, result)
        # A scheduler that ends the job ends its trials too, through no fault of theirs.
        if not self._stopping() or (result or {}).get("status") == 0:
            self._progress.on_end(trial, None if error else result)

    def save(self, checkpoint_path: str) -> None:
        """The ledger has it all."""


class Until(tune.Stopper):
    def __init__(self, condition: Callable[[], bool]) -> None:
        self._condition = condition

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._condition()

    def __reduce__(self) -> Any:
        """Tune pickles its settings, and never reads this one back."""
        return Until, (bool,)


def _asha(progress: SearchRun) -> ASHAScheduler | None:
    if not (asha := progress.plan.search.asha):
        return None
    scheduler = ASHAScheduler(
        "rung_time", "metric", "max", 0.99, asha.first_look, asha.reduction, stop_last_trials=False
    )
    # It hears again how the trials of earlier starts did.
    for trial in progress.trials:
        if trial.status != "unfinished":
            earlier = SimpleNamespace(trial_id=trial.name)
            scheduler.on_trial_add(None, earlier)
            for share, merit in trial.curve:
                scheduler.on_trial_result(None, earlier, {"rung_time": share, "metric": merit})
    return scheduler


def _gpus(plan: Plan) -> float:
    """Of one trial. One that gets none trains on the CPU."""
    search, device = plan.search, plan.example().device
    if search.gpus and device == "cpu":
        raise UserError(f"The `gpus` of '{plan.name}' have no effect with its recipe's device=cpu.")
    if search.gpus and math.ceil(search.gpus) < search.nodes:
        raise UserError(f"The nodes of '{plan.name}' need a GPU each. Raise its `gpus`.")
    if search.gpus is not None or device == "cpu":
        return search.gpus or 0
    if max(ray_cluster.on_each_node("GPU")):
        return search.nodes
    if not devices.cpu_was_asked_for(device) and ray_cluster.true_on_any_node(
        devices.nvidia_present
    ):
        raise UserError(
            "A node has a GPU, but Ray finds none. See to its driver, or set `gpus` to 0 in "
            f"'{plan.name}' to train on the CPU."
        )
    return 0


def resources(plan: Plan) -> dict[str, float]:
    """Of one trial. Tune would wait for ever for more than a node has."""
    wanted = {"CPU": plan.search.cpus, "GPU": _gpus(plan)}
    for kind, count in wanted.items():
        if count > (most := max(ray_cluster.on_each_node(kind))):
            shortage = f"A trial of '{plan.name}' needs {count:g} {kind}s, and a node has {most:g}"
            if ray_cluster.is_embedded():
                raise UserError(f"{shortage}. Lower its `{kind.lower()}s`.")
            say(f"Warning: {shortage}. It will wait for the cluster to grow.")
    return wanted


def run(progress: SearchRun, wanted: dict[str, float], stopping: Callable[[], bool]) -> None:
    os.environ.update(_TUNE_SETTINGS)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            tune.run(
                TrainingProcess,
                name=progress.plan.name,
                search_alg=SweepSearcher(progress, wanted["GPU"], stopping),
                scheduler=_asha(progress),
                num_samples=-1,
                resources_per_trial=tune.PlacementGroupFactory([wanted]),
                stop=Until(lambda: stopping() or progress.out_of_time),
                storage_path=scratch,
                verbose=0,
                raise_on_failed_trial=False,
            )
        finally:
            progress.close()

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

from mtqe import credentials, devices
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.launch import ray_cluster
from mtqe.launch.stopping import GRACE_SECONDS
from mtqe.metrics import selection_metric
from mtqe.tune.plan import Plan
from mtqe.tune.search import SearchRun
from mtqe.tune.state import Trial
from mtqe.tune.trial import TrialSpec

_LOG_FILE = "trial.log"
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
        """`urls` are the variables with the secrets of the recipe's URLs, which `config` lacks."""
        ray_cluster.restore_home()
        spec = TypeAdapter(TrialSpec).validate_json(config["order"])
        spec.folder.mkdir(parents=True, exist_ok=True)
        self._log, self._tail = spec.folder / _LOG_FILE, _Tail(spec.folder / "metrics.jsonl")
        self._rows: deque[dict[str, Any]] = deque()
        self._steps, self._reached, self._metric = 1, spec.reached, spec.metric
        environment = os.environ | urls
        environment["OMP_NUM_THREADS"] = str(max(1, spec.cpus // spec.nodes))
        if not spec.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mtqe.tune.trial", config["order"]],
                cwd=spec.directory if spec.directory.is_dir() else None,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ray kills a worker's group, with no time to save.
            )

    def step(self) -> dict[str, Any]:
        """Returns the rows up to the next dev row, since ASHA takes one evaluation at a time."""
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


_TUNE_SETTINGS = {
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # Most results come between two evaluations.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # The new reporter prints to standard output at any verbosity.
}


class _SweepSearcher(Searcher):
    """Feeds Tune the trials of a `SearchRun`, and passes their results back to it."""

    def __init__(self, search_run: SearchRun, gpus: float, stopping: Callable[[], bool]) -> None:
        super().__init__("metric", "max")
        self._search_run, self._specs, self._stopping = search_run, search_run.specs(gpus), stopping
        self._trials: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if not (upcoming := next(self._specs, None)):
            return Searcher.FINISHED
        self._trials[trial_id], spec = upcoming
        return {"order": TypeAdapter(TrialSpec).dump_json(spec).decode()}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._search_run.on_result(self._trials[trial_id], result)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        trial = self._trials[trial_id]
        if result:
            self._search_run.on_result(trial, result)
        # A cluster scheduler that ends the job also kills its trials, which have not failed.
        if not self._stopping() or (result or {}).get("status") == 0:
            self._search_run.on_end(trial, None if error else result)

    def save(self, checkpoint_path: str) -> None:
        """Saves nothing, since `sweep.json` holds all the state."""


class _StopWhen(tune.Stopper):
    def __init__(self, condition: Callable[[], bool]) -> None:
        self._condition = condition

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._condition()

    def __reduce__(self) -> Any:
        """Pickle without the condition: Tune stores its stopper, but never loads it again."""
        return _StopWhen, (bool,)


def _asha(search_run: SearchRun) -> ASHAScheduler | None:
    if not (asha := search_run.plan.search.asha):
        return None
    scheduler = ASHAScheduler(
        "rung_time", "metric", "max", 0.99, asha.first_look, asha.reduction, stop_last_trials=False
    )
    # Replay the results of trials from earlier starts, so that ASHA's rungs include them.
    for trial in search_run.trials:
        if trial.status != "unfinished":
            earlier = SimpleNamespace(trial_id=trial.name)
            scheduler.on_trial_add(None, earlier)
            for share, metric in trial.curve:
                scheduler.on_trial_result(None, earlier, {"rung_time": share, "metric": metric})
    return scheduler


def _gpus(plan: Plan) -> float:
    """The number of GPUs for one trial. With none, it trains on the CPU."""
    search, device = plan.search, plan.example().device
    if search.gpus and device == "cpu":
        raise UserError(f"The `gpus` of '{plan.name}' have no effect with its recipe's device=cpu.")
    if search.gpus and math.ceil(search.gpus) < search.nodes:
        raise UserError(f"The nodes of '{plan.name}' need a GPU each. Raise its `gpus`.")
    if search.gpus is not None or device == "cpu":
        return search.gpus or 0
    if max(ray_cluster.resource_per_node("GPU")):
        return search.nodes
    wants_gpu = not devices.cpu_was_asked_for(device)
    if wants_gpu and ray_cluster.true_on_any_node(devices.nvidia_present):
        raise UserError(
            "A node has a GPU, but Ray finds none. Check its driver, or set `gpus` to 0 in "
            f"'{plan.name}' to train on the CPU."
        )
    return 0


def resources(plan: Plan) -> dict[str, float]:
    """One trial's resources, checked since Tune would wait for ever for more than a node has."""
    per_trial = {"CPU": plan.search.cpus, "GPU": _gpus(plan)}
    for kind, count in per_trial.items():
        if count > (limit := max(ray_cluster.resource_per_node(kind))):
            shortage = f"A trial of '{plan.name}' needs {count:g} {kind}s, and a node has {limit:g}"
            if ray_cluster.is_embedded():
                raise UserError(f"{shortage}. Lower its `{kind.lower()}s`.")
            say(f"Warning: {shortage}. It will wait for the cluster to grow.")
    return per_trial


def run(search_run: SearchRun, per_trial: dict[str, float], stopping: Callable[[], bool]) -> None:
    """Run a search's trials until none is left, its time is up or a stop is requested."""
    os.environ.update(_TUNE_SETTINGS)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            tune.run(
                # They travel through Ray's memory, since Tune stores and shows a trial's config.
                tune.with_parameters(TrainingProcess, urls=credentials.environment()),
                name=search_run.plan.name,
                search_alg=_SweepSearcher(search_run, per_trial["GPU"], stopping),
                scheduler=_asha(search_run),
                num_samples=-1,
                resources_per_trial=tune.PlacementGroupFactory([per_trial]),
                stop=_StopWhen(lambda: stopping() or search_run.out_of_time),
                storage_path=scratch,
                verbose=0,
                raise_on_failed_trial=False,
            )
        finally:
            search_run.close()

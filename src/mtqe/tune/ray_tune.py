"""Run one search on Ray Tune.

Tune's own record of an experiment is a pickle, which a later release could not open. So each start
is a new experiment to Tune, and gets from `sweep.json` the trials that are still to run.
"""

import math
import os
import tempfile
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from mtqe import credentials, devices
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.launch import ray_cluster
from mtqe.tune.plan import Plan
from mtqe.tune.search import SearchRun
from mtqe.tune.state import Trial
from mtqe.tune.trainable import TrainingProcess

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
        return {"spec": spec.to_json()}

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
                # The URLs' secrets go through Ray's memory, since Tune stores a trial's config.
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

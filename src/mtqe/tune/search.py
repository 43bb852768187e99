"""Run one search on Ray Tune.

Tune's own record of an experiment is a pickle, which a later release could not open. So each start
is a new experiment to Tune, and gets from the ledger the trials that are still to run.
"""

import math
import os
import tempfile
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from pydantic import TypeAdapter
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.launch import cluster
from mtqe.training import cards, machine
from mtqe.tune.ledger import Trial
from mtqe.tune.order import Order
from mtqe.tune.plan import Plan
from mtqe.tune.progress import Progress
from mtqe.tune.trainable import TrainingProcess

_TUNE_SETTINGS = {
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # Most results come between two evaluations.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints to standard output at any verbosity.
}


class FromLedger(Searcher):
    def __init__(self, progress: Progress, gpus: float, stopping: Callable[[], bool]) -> None:
        super().__init__("merit", "max")
        self._progress, self._orders, self._stopping = progress, progress.orders(gpus), stopping
        self._trials: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if not (drawn := next(self._orders, None)):
            return Searcher.FINISHED
        self._trials[trial_id], order = drawn
        return {"order": TypeAdapter(Order).dump_json(order).decode()}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._progress.heard(self._trials[trial_id], result)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        trial = self._trials[trial_id]
        if result:
            self._progress.heard(trial, result)
        # A scheduler that ends the job ends its trials too, through no fault of theirs.
        if not self._stopping() or (result or {}).get("status") == 0:
            self._progress.ended(trial, None if error else result)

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


def _asha(progress: Progress) -> ASHAScheduler | None:
    if not (asha := progress.plan.search.asha):
        return None
    scheduler = ASHAScheduler(
        "look", "merit", "max", 0.99, asha.first_look, asha.reduction, stop_last_trials=False
    )
    # It hears again how the trials of earlier starts did.
    for trial in progress.trials:
        if trial.status != "unfinished":
            earlier = SimpleNamespace(trial_id=trial.name)
            scheduler.on_trial_add(None, earlier)
            for share, merit in trial.curve:
                scheduler.on_trial_result(None, earlier, {"look": share, "merit": merit})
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
    if max(cluster.on_each_node("GPU")):
        return search.nodes
    if not machine.cpu_was_asked_for(device) and cluster.true_on_any_node(cards.nvidia_present):
        raise UserError(
            "A node has a GPU, but Ray finds none. See to its driver, or set `gpus` to 0 in "
            f"'{plan.name}' to train on the CPU."
        )
    return 0


def resources(plan: Plan) -> dict[str, float]:
    """Of one trial. Tune would wait for ever for more than a node has."""
    wanted = {"CPU": plan.search.cpus, "GPU": _gpus(plan)}
    for kind, count in wanted.items():
        if count > (most := max(cluster.on_each_node(kind))):
            shortage = f"A trial of '{plan.name}' needs {count:g} {kind}s, and a node has {most:g}"
            if cluster.is_embedded():
                raise UserError(f"{shortage}. Lower its `{kind.lower()}s`.")
            say(f"Warning: {shortage}. It will wait for the cluster to grow.")
    return wanted


def run(progress: Progress, wanted: dict[str, float], stopping: Callable[[], bool]) -> None:
    os.environ.update(_TUNE_SETTINGS)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            tune.run(
                TrainingProcess,
                name=progress.plan.name,
                search_alg=FromLedger(progress, wanted["GPU"], stopping),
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

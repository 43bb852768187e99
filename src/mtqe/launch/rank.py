"""What one rank does: join a stage's task, an engine and the reporters, and run the loop."""

import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.metadata import version
from types import ModuleType

import torch

from mtqe.config import Stage
from mtqe.tracking.reporter import MlflowReporter
from mtqe.training import checkpoint, machine
from mtqe.training.engine import Engine, TorchEngine
from mtqe.training.loop import Loop
from mtqe.training.ranks import Ranks
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.reporters import Console, JsonLines, Reporter
from mtqe.training.run_folder import RunFolder
from mtqe.training.task import load_trained
from mtqe.training.zero import ZeroEngine


def job_of(stage: Stage) -> ModuleType:
    """The stage's `Recipe`, `check` and `build`."""
    return import_module(f"mtqe.{stage}.job")


@contextmanager
def _stop_requests() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a request to save and stop. A second Ctrl-C does not wait."""
    requested = threading.Event()

    def request(number: int, frame: object) -> None:
        if number == signal.SIGINT and requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested.is_set
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def train(stage: Stage, recipe: TrainingRecipe, run: RunFolder, ranks: Ranks) -> None:
    machine.tune_process()
    torch.manual_seed(recipe.seed)
    task, stream = job_of(stage).build(recipe, ranks.device)
    saved = checkpoint.load_newest(run.checkpoints)
    if saved:
        load_trained(task.model, saved.weights)
    dtype = machine.compute_dtype(recipe, ranks.device)
    engine: Engine
    if ranks.group:
        engine = ZeroEngine(task, recipe.optimizer, recipe.train.zero_stage, ranks, dtype)
    else:
        engine = TorchEngine(task, recipe.optimizer, ranks.device, dtype)
    origin = {"stage": stage, "mtqe": version("mtqe"), "data_fingerprint": run.data_fingerprint}

    with ExitStack() as stack:
        reporters: list[Reporter] = []
        if ranks.first:
            name = f"{stage} {run.path.resolve().name}"
            reporters = [
                JsonLines(run.metrics, saved.progress.step if saved else 0),
                Console(),
                stack.enter_context(MlflowReporter(name, recipe, origin, run.mlflow_run)),
            ]
        stop_requested = stack.enter_context(_stop_requests())
        loop = Loop(recipe, task, stream, engine, ranks, reporters, run.checkpoints, stop_requested)
        if saved:
            loop.resume(saved)
            del saved
        loop.run()
        if ranks.first:
            result = {"step": loop.progress.best_step, "figures": loop.progress.best_figures}
            task.save(loop.best, run.model, origin | {"seed": recipe.seed} | result)
            shutil.rmtree(run.checkpoints, ignore_errors=True)

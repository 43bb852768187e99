"""What one rank does: join a stage's task, an engine and the reporters, and run the loop."""

import shutil
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType

import torch

from mtqe.config import Stage
from mtqe.console import say
from mtqe.files import remove_scratch
from mtqe.launch.stopping import stop_requests
from mtqe.tracking.provenance import code_version, model_tag, portable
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


def train(stage: Stage, recipe: TrainingRecipe, run: RunFolder, ranks: Ranks) -> None:
    machine.tune_process()
    torch.manual_seed(recipe.seed)
    task, stream = job_of(stage).build(recipe, ranks.device)
    saved, damaged = checkpoint.load_newest(run.checkpoints)
    for path in damaged if ranks.first else ():
        say(f"Warning: {path} is damaged, so the run goes on from the checkpoint before it.")
    if saved:
        load_trained(task.model, saved.weights)
    dtype = machine.compute_dtype(recipe, ranks.device)
    engine: Engine
    if ranks.group:
        engine = ZeroEngine(task, recipe.optimizer, recipe.train.zero_stage, ranks, dtype)
    else:
        engine = TorchEngine(task, recipe.optimizer, ranks.device, dtype)
    origin = {"stage": stage, **code_version(), "data_fingerprint": run.data_fingerprint}

    with ExitStack() as stack:
        reporters: list[Reporter] = []
        mlflow = None
        if ranks.first:
            reporters = [JsonLines(run.metrics, saved.progress.step if saved else 0), Console()]
        if ranks.first and recipe.track:
            name = f"{stage} {run.path.resolve().name}"
            mlflow = MlflowReporter(name, recipe, origin, run.mlflow_run)
            reporters.append(stack.enter_context(mlflow))
        stop_requested = stack.enter_context(stop_requests())
        loop = Loop(recipe, task, stream, engine, ranks, reporters, run.checkpoints, stop_requested)
        if saved:
            loop.resume(saved)
            del saved
        loop.run()
        if ranks.first:
            result = {"step": loop.progress.best_step, "figures": loop.progress.best_figures}
            remove_scratch(run.path)
            settings = {"recipe": portable(recipe.model_dump(mode="json")), "seed": recipe.seed}
            task.save(loop.best, run.model, origin | settings | result)
            if mlflow:
                mlflow.tag(model_tag(run.model))
            shutil.rmtree(run.checkpoints, ignore_errors=True)
        ranks.sum([0])  # The launcher ends the job when any node is done.

"""Start a training run: in this process, on torchrun agents, or as one rank of the user's own."""

import signal
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from mtqe.config import Stage, load_recipe
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.launch.agents import run_agents
from mtqe.launch.rank import job_of, train
from mtqe.models.folder import describe
from mtqe.tracking import registry
from mtqe.training import machine
from mtqe.training.ranks import join_ranks, launched_ranks
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.reporters import dev_summary
from mtqe.training.run_folder import RunFolder


def start(stage: Stage, name: str, overrides: Sequence[str], out: Path, nodes: int) -> None:
    # A scheduler's SIGTERM then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not find_spec("deepspeed"):  # Imported only later, and perhaps in a rank.
        raise ModuleNotFoundError(name="deepspeed")
    job, run = job_of(stage), RunFolder(out)
    recipe = load_recipe(job.Recipe, stage, name, overrides)
    run.check(recipe)
    registry.check_names(recipe.registry.name, recipe.registry.alias)
    gpus = machine.gpus(recipe)
    if launched_ranks() or (nodes == 1 and gpus <= 1):
        recipe, data = job.check(recipe, launched_ranks() or 1)
        _here(stage, recipe, data, run)
        return
    if 0 < gpus < nodes:
        shortage = f"{nodes} nodes on this machine need a GPU each, and it has {gpus}"
        if recipe.device == "cuda":
            raise UserError(f"{shortage}. Use fewer nodes, or set device=cpu.")
        say(f"{shortage}, so they use the CPU.")
        recipe, gpus = recipe.model_copy(update={"device": "cpu"}), 0
    recipe, data = job.check(recipe, nodes * max(1, gpus // nodes))
    with run.claim(recipe, data):
        finished = run.finished
        if not finished:
            say(
                f"No hosts were given, so all {nodes} nodes run on this machine "
                f"(DeepSpeed ZeRO-{recipe.train.zero_stage}; logs in {run.logs})."
            )
            run_agents(stage, run, nodes, gpus // nodes)
        _conclude(recipe, run, finished)


def _here(stage: Stage, recipe: TrainingRecipe, data: str, run: RunFolder) -> None:
    with join_ranks(recipe) as ranks, run.claim(recipe, data) if ranks.first else nullcontext():
        finished = ranks.from_first(run.finished)
        if not finished:
            train(stage, recipe, run, ranks)
        if ranks.first:
            _conclude(recipe, run, finished)


def _conclude(recipe: TrainingRecipe, run: RunFolder, was_finished: bool) -> None:
    best = describe(run.model).provenance
    say(
        f"{'This run is already finished' if was_finished else 'Finished'}. "
        f"The model from step {best['step']:,} is in {run.model}\n{dev_summary(best['figures'])}"
    )
    registry.push_after_training(run.model, run.mlflow_run, **recipe.registry.model_dump())

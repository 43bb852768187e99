"""Start a training run: in this process, on torchrun agents, or as one rank of the user's own."""

import shlex
import signal
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from mtqe.config import Stage, load_recipe
from mtqe.console import say
from mtqe.launch.agents import run_agents
from mtqe.launch.hosts import Host
from mtqe.launch.placement import Placement, for_this_machine, on_hosts, on_this_machine
from mtqe.launch.rank import job_of, train
from mtqe.launch.stopping import WARNING
from mtqe.launch.survey import survey, survey_run
from mtqe.models.folder import describe
from mtqe.tracking import pushing, registry
from mtqe.training import machine
from mtqe.training.ranks import join_ranks, launched_ranks
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.reporters import dev_summary
from mtqe.training.run_folder import RunFolder


def start(
    stage: Stage,
    name: str,
    overrides: Sequence[str],
    out: Path,
    nodes: int,
    hosts: Sequence[Host] = (),
    *,
    dry_run: bool = False,
) -> None:
    """On `hosts` if there are any, and otherwise on this machine as that many `nodes`."""
    for number in (signal.SIGTERM, WARNING):  # A scheduler's signal then cleans up as Ctrl-C does.
        signal.signal(number, signal.default_int_handler)
    if not find_spec("deepspeed"):  # Imported only later, and perhaps in a rank.
        raise ModuleNotFoundError(name="deepspeed")
    job, run = job_of(stage), RunFolder(out)
    recipe = load_recipe(job.Recipe, stage, name, overrides)
    run.check(recipe)
    registry.check_names(recipe.registry.name, recipe.registry.alias)
    if launched_ranks() or (not hosts and nodes == 1 and machine.gpus(recipe) <= 1):
        if dry_run:
            print("It would train in this process.")
        else:
            recipe, data = job.check(recipe, launched_ranks() or 1)
            _here(stage, recipe, data, run)
        return

    if hosts:
        timeout, remote = recipe.launch.timeout, list(hosts)
        placement = on_hosts(recipe, remote, survey(remote, timeout))
        where = f"{placement.ranks} ranks run on {', '.join(host.name for host in hosts)}"
    else:
        recipe = for_this_machine(recipe, nodes)
        placement = on_this_machine(recipe, nodes)
        where = f"No hosts were given, so all {nodes} nodes run on this machine"

    def place(restart: bool) -> Placement:
        if hosts:
            return on_hosts(recipe, remote, survey_run(remote, stage, run, timeout, wait=restart))
        return on_this_machine(recipe, nodes)

    if dry_run:
        _show(placement, stage, run, recipe.launch.timeout)
    else:
        recipe, data = job.check(recipe, placement.ranks)
        _on_agents(stage, recipe, data, run, place, where)


def _show(placement: Placement, stage: Stage, run: RunFolder, timeout: int) -> None:
    for number, node in enumerate(placement.nodes):
        variables = [f"{name}={value}" for name, value in node.environment.items()]
        agent = [*variables, "torchrun", *placement.torchrun(number, stage, run.path, timeout)]
        print(f"{node.host.name}: {shlex.join(node.host.command(timeout))}")
        print(f"    which runs {shlex.join(agent)}")


def _on_agents(
    stage: Stage,
    recipe: TrainingRecipe,
    data: str,
    run: RunFolder,
    place: Callable[[bool], Placement],
    where: str,
) -> None:
    with run.claim(recipe, data):
        finished = run.finished
        if not finished:
            say(f"{where} (DeepSpeed ZeRO-{recipe.train.zero_stage}; logs in {run.logs}).")
            run_agents(place, stage, run, recipe.launch)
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
    pushing.push_after_training(run.model, run.mlflow_run, **recipe.registry.model_dump())

"""Start a training run: in this process, on torchrun agents, or as one rank of the user's own."""

import os
import shlex
import signal
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from mtqe.config import Stage, load_recipe
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import held
from mtqe.launch.agents import run_agents
from mtqe.launch.hosts import Host
from mtqe.launch.next_step import next_step
from mtqe.launch.placement import Placement, on_hosts, on_this_machine
from mtqe.launch.rank import job_of, train
from mtqe.launch.request import Request
from mtqe.launch.stopping import WARNING
from mtqe.launch.survey import survey, survey_dry_run, survey_run
from mtqe.models.folder import describe
from mtqe.pretrain import job as pretraining
from mtqe.tracking import pushing, registry
from mtqe.training import checkpoint
from mtqe.training.idle import refuse_idle_settings
from mtqe.training.ranks import join_ranks, launched_ranks, own_device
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
    in_sweep: bool = False,
) -> None:
    """On `hosts` if there are any, and otherwise on this machine as that many `nodes`."""
    for number in (signal.SIGTERM, WARNING):  # A scheduler's signal then cleans up as Ctrl-C does.
        signal.signal(number, signal.default_int_handler)
    if not find_spec("deepspeed"):  # Imported only later, and perhaps in a rank.
        raise ModuleNotFoundError(name="deepspeed")
    job, run = job_of(stage), RunFolder(out)
    recipe = run.check(load_recipe(job.Recipe, stage, name, overrides))
    registry.check_names(recipe.registry.name, recipe.registry.alias)
    resumed = run if run.has_work else None
    # A sweep may vary a setting that only some of its trials use.
    if not (resumed or in_sweep):
        refuse_idle_settings(recipe, name, overrides)
    placement = _first_placement(recipe, nodes, list(hosts))
    ranks = placement.ranks if placement else launched_ranks() or 1
    if dry_run:
        _dry_run(stage, recipe, ranks, run, resumed, list(hosts))
        _show(placement, stage, run, recipe.launch.timeout)
        return

    if stage == "pretrain":
        recipe, data = pretraining.check(recipe, ranks, resumed)
    else:
        recipe, data = job.check(recipe, ranks)
    if placement:
        _on_agents(stage, recipe, data, run, placement, list(hosts))
    is_first = bool(placement) or _here(stage, recipe, data, run)
    if is_first and not in_sweep:
        say(next_step(name, recipe, run))


def _first_placement(recipe: TrainingRecipe, nodes: int, hosts: list[Host]) -> Placement | None:
    """None, if this process is to train."""
    if launched_ranks():
        if hosts or nodes > 1:
            raise UserError("--nodes and --hostfile have no effect under torchrun. Leave them out.")
        own_device(recipe)  # It refuses too few GPUs.
        return None
    if hosts:
        reports = survey(hosts, recipe.launch.timeout, Request(device=recipe.device))
        return on_hosts(recipe, hosts, reports)
    placement = on_this_machine(recipe, nodes)
    return placement if placement.ranks > 1 else None


def _dry_run(
    stage: Stage,
    recipe: TrainingRecipe,
    ranks: int,
    run: RunFolder,
    resumed: RunFolder | None,
    hosts: list[Host],
) -> None:
    """The checks that the real run makes from here on."""
    if isinstance(recipe, pretraining.Recipe):
        recipe, data, unmade = pretraining.dry_check(recipe, ranks, resumed)
    else:
        (recipe, data), unmade = job_of(stage).check(recipe, ranks), None
    # The user's own ranks would refuse each other.
    if (run.path / ".lock").exists() and not int(os.environ.get("RANK", 0)):
        with held(run.path):
            pass
    if resumed:
        run.require_same(recipe, data)
    if not run.finished:
        checkpoint.load_newest(run.checkpoints)  # It refuses a run with none that is whole.
        if hosts:
            survey_dry_run(hosts, stage, recipe, run, unmade)


def _show(placement: Placement | None, stage: Stage, run: RunFolder, timeout: int) -> None:
    if not placement:
        print("It would train in this process.")
        return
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
    first: Placement,
    hosts: list[Host],
) -> None:
    def place(restart: bool) -> Placement:
        if hosts:
            return on_hosts(recipe, hosts, survey_run(hosts, stage, recipe, run, wait=restart))
        return on_this_machine(recipe, len(first.nodes))

    if hosts:
        where = f"{first.ranks} ranks run on {', '.join(host.name for host in hosts)}"
    else:
        where = f"No hosts were given, so all {len(first.nodes)} nodes run on this machine"
    with run.claim(recipe, data):
        finished = run.finished
        if not finished:
            say(f"{where} (DeepSpeed ZeRO-{recipe.train.zero_stage}; logs in {run.logs}).")
            run_agents(place, stage, run, recipe.launch)
        _conclude(recipe, run, finished)


def _here(stage: Stage, recipe: TrainingRecipe, data: str, run: RunFolder) -> bool:
    """Gives whether this was the first rank."""
    with join_ranks(recipe) as ranks, run.claim(recipe, data) if ranks.first else nullcontext():
        finished = ranks.from_first(run.finished)
        if not finished:
            train(stage, recipe, run, ranks)
        if ranks.first:
            _conclude(recipe, run, finished)
    return ranks.first


def _conclude(recipe: TrainingRecipe, run: RunFolder, was_finished: bool) -> None:
    best = describe(run.model).provenance
    say(
        f"{'This run is already finished' if was_finished else 'Finished'}. "
        f"The model from step {best['step']:,} is in {run.model}\n{dev_summary(best['figures'])}"
    )
    pushing.push_after_training(run.model, run.mlflow_run, **recipe.registry.model_dump())

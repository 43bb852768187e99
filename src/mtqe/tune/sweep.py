"""`mtqe tune`: from data to a registered ensemble."""

import signal
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from mtqe.config import load_recipe
from mtqe.console import say
from mtqe.data.labels import Label, Labelled
from mtqe.errors import Stopped, UserError
from mtqe.files import fingerprint, locked, require_writable, user_path
from mtqe.finetune.rows import train_and_dev
from mtqe.launch import ray_cluster
from mtqe.launch.stopping import stop_requests
from mtqe.models.folder import ModelFolder
from mtqe.stacking import report
from mtqe.stacking.stack import Stack, common_label, require_enough, untrained
from mtqe.tracking import pushing, registry
from mtqe.tune import state
from mtqe.tune.plan import Plan, plans
from mtqe.tune.recipe import PREDICTORS, SweepRecipe
from mtqe.tune.search import SearchRun, SweepTracker, tracked_sweep
from mtqe.tune.state import RUN_ID, SweepState, continuing
from mtqe.tune.trial import Storage

ROUNDS = 3  # Of a search. The later ones run the trials whose worker or node was lost.


def sweep(name: str, overrides: Sequence[str], out: Path) -> str:
    """Gives the report."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for library in ("ray", "deepspeed"):  # Imported only later, and in other processes.
        if not find_spec(library):
            raise ModuleNotFoundError(name=library)
    recipe = continuing(out, load_recipe(SweepRecipe, "tune", name, overrides))
    require_writable(out)
    registry.check_names(recipe.registry.name, recipe.registry.alias)
    searches = plans(recipe)
    train, dev = train_and_dev(recipe.data, recipe.label.column)
    Label.fit(train, recipe.label, as_cosine=False)  # It refuses a label of unknown direction.
    require_enough(dev)
    data = fingerprint([train.fingerprint, dev.fingerprint])
    with locked(out):
        ledger = SweepState(out, recipe, {plan.name: plan.example() for plan in searches}, data)
        if ledger.model.exists():
            say("This sweep is already finished.")
        else:
            storage = Storage(out.absolute() / "trials", _uri(recipe.storage), ledger.id)
            storage.check()
            for plan in searches:
                plan.check_inputs()
            if not ledger.trials:
                _refuse_idle_settings(recipe, searches)
            with tracked_sweep(recipe, out, data) as journal:
                _search(searches, ledger, storage, journal)
                _stack(recipe, dev, data, ledger, storage, journal)
        text = report.read(out)
        try:
            pushing.push_after_training(ledger.model, out / RUN_ID, **recipe.registry.model_dump())
        except UserError:
            print(text)  # The sweep has its result, whatever becomes of the alias.
            raise
    return text


def _refuse_idle_settings(recipe: SweepRecipe, searches: list[Plan]) -> None:
    if recipe.registry.force and not recipe.registry.alias:
        raise UserError("registry.force has no effect without registry.alias.")
    for plan in searches:
        plan.refuse_idle_settings()


def _uri(storage: str | None) -> str | None:
    return storage if not storage or "://" in storage else str(user_path(storage).absolute())


def _search(
    searches: list[Plan], ledger: SweepState, storage: Storage, journal: SweepTracker
) -> None:
    if not all(SearchRun(plan, ledger, storage, journal).complete for plan in searches):
        with ray_cluster.connected(ledger.folder / "ray.log"), stop_requests() as stopping:
            from mtqe.tune import ray_tune

            resources = [ray_tune.resources(plan) for plan in searches]
            for plan, wanted in zip(searches, resources, strict=True):
                if plan.on_predictors:
                    _require_a_model([PREDICTORS], ledger)
                for _ in range(ROUNDS):
                    if not (progress := SearchRun(plan, ledger, storage, journal)).complete:
                        ray_tune.run(progress, wanted, stopping)
                    if stopping():
                        raise Stopped("Stopped. The same command again resumes.")
    _require_a_model([plan.name for plan in searches if plan.name != PREDICTORS], ledger)


def _require_a_model(searches: list[str], ledger: SweepState) -> None:
    if any(ledger.finished(search) for search in searches):
        return
    trials = [trial for search in searches for trial in ledger.of(search)]
    why = f"{trials[0].name}: {trials[0].reason}" if trials else "Give it more `minutes`."
    for search in searches:
        ledger.try_again(search)
    raise UserError(f"No trial of {' or '.join(searches)} has finished. {why}")


def _stack(
    recipe: SweepRecipe,
    dev: Labelled,
    data: str,
    ledger: SweepState,
    storage: Storage,
    journal: SweepTracker,
) -> None:
    finished = [trial for search in recipe.members for trial in ledger.finished(search)]
    members = {
        trial.name: ModelFolder.at(storage.trials / trial.name / "model") for trial in finished
    }
    dev = untrained(dev, members) if recipe.data.disjoint_sources else dev
    stack = Stack(members, common_label(members, rescaled=False), dev, recipe.stack)
    stacked = stack.fit()

    about = {trial.name: state.as_overrides(trial.point) for trial in ledger.trials}
    others = {t.name: f"{t.status}: {t.reason}" for t in ledger.trials if t.status != "finished"}
    text = report.text(replace(stacked, unusable=others | stacked.unusable), about)
    if predictors := ledger.finished(PREDICTORS):
        lines = {t.name: f"{state.headline(t.figures)}  {about[t.name]}" for t in predictors}
        text += f"\n\n{report.listing('Predictors', lines)}"
    stack.save(stacked, text, ledger.folder, recipe.model_dump(mode="json"), data)
    journal.conclude(ledger.model, stacked.figures, report.text(stacked, {}), text)

    needed = {*stacked.weights}
    needed |= {str(trial.point.get("init")) for trial in finished if trial.name in stacked.weights}
    for trial in ledger.trials:
        if trial.name not in needed and not (recipe.keep_weights and trial.status == "finished"):
            storage.remove_weights(trial.name)

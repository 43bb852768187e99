"""`mtqe tune`: from data to a registered ensemble."""

import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mtqe.config import load_recipe
from mtqe.console import say, show
from mtqe.errors import Stopped, UserError
from mtqe.files import fingerprint, locked, require_writable, user_path
from mtqe.finetune.rows import train_and_dev
from mtqe.labels.scale import Label
from mtqe.launch import ray_cluster
from mtqe.launch.stopping import TIME_LIMIT_SIGNAL, stop_requests
from mtqe.metric_names import display_name
from mtqe.models.folder import ModelFolder
from mtqe.pages import Axis, Chart
from mtqe.remote import is_url
from mtqe.stacking import report
from mtqe.stacking.candidates import features_of
from mtqe.stacking.costs import Costs
from mtqe.stacking.stack import Stack, common_label, drop_trained_sources, require_stackable
from mtqe.tracking import pushing, registry
from mtqe.tune import student
from mtqe.tune.gains import Members
from mtqe.tune.plan import Plan, plans
from mtqe.tune.recipe import PREDICTORS, SweepRecipe
from mtqe.tune.search import SearchRun, SweepTracker, tracked_sweep
from mtqe.tune.state import RUN_ID_FILE, SweepState, Trial, as_overrides, headline, recipe_in
from mtqe.tune.trial import Storage

_ROUNDS = 3  # Attempts at each search. Later ones rerun trials whose worker or node was lost.


def _refuse_unused_settings(recipe: SweepRecipe, searches: list[Plan]) -> None:
    for key in ("force", "metric"):
        if getattr(recipe.registry, key) and not recipe.registry.alias:
            raise UserError(f"registry.{key} has no effect without registry.alias.")
    for plan in searches:
        plan.refuse_unused_settings()


def _storage_uri(storage: str | None) -> str | None:
    return storage if not storage or is_url(storage) else str(user_path(storage).absolute())


def _require_a_model(searches: list[str], state: SweepState) -> None:
    if any(state.finished(search) for search in searches):
        return
    trials = [trial for search in searches for trial in state.of(search)]
    reason = f"{trials[0].name}: {trials[0].reason}" if trials else "Give it more `minutes`."
    # Rerun the trials at the next start. If all fail, their settings are seldom why.
    for trial in trials:
        trial.status = "unfinished"
    for search in searches:
        state.seconds.pop(search, None)
    state.save()
    raise UserError(f"No trial of {' or '.join(searches)} has finished. {reason}")


def _run_searches(
    searches: list[Plan],
    state: SweepState,
    members: Members,
    storage: Storage,
    tracker: SweepTracker,
) -> None:
    shared = state, members, storage, tracker
    if not all(SearchRun(plan, *shared).complete for plan in searches):
        with ray_cluster.connected(state.folder / "ray.log"), stop_requests() as stopping:
            from mtqe.tune import ray_tune

            resources = [ray_tune.resources(plan) for plan in searches]
            for plan, per_trial in zip(searches, resources, strict=True):
                if plan.on_predictors:
                    _require_a_model([PREDICTORS], state)
                for _ in range(_ROUNDS):
                    if not (search_run := SearchRun(plan, *shared)).complete:
                        ray_tune.run(search_run, per_trial, stopping)
                    if stopping():
                        raise Stopped("Stopped. The same command again resumes.")
    _require_a_model([plan.name for plan in searches if plan.name != PREDICTORS], state)


def _curves(plan: Plan, trials: Sequence[Trial]) -> Chart:
    metric = "minus dev loss" if plan.name == PREDICTORS else f"dev_{plan.example().train.metric}"
    values = [value for trial in trials for _, value in trial.curve]
    axes = Axis("steps", [0, 1], percent=True), Axis(display_name(metric), values)
    chart = Chart(plan.name, *axes, "Each line ends at its trial's number.")
    for trial in trials:
        for kind in ("line", "dots"):
            chart.add(kind, *zip(*trial.curve, strict=True))
        chart.label(trial.name.rpartition("-")[2], *trial.curve[-1])
    return chart


def _details(searches: list[Plan], state: SweepState) -> report.SweepDetails:
    overrides = {trial.name: as_overrides(trial.point) for trial in state.trials}
    predictors = {
        trial.name: f"{headline(trial.metrics)}  {overrides[trial.name]}"
        for trial in state.finished(PREDICTORS)
    }
    evaluated = [(plan, [one for one in state.of(plan.name) if one.curve]) for plan in searches]
    curves = [_curves(plan, trials) for plan, trials in evaluated if trials]
    return report.SweepDetails(overrides, predictors, curves)


def _stack_members(
    recipe: SweepRecipe,
    details: report.SweepDetails,
    data_fingerprint: str,
    state: SweepState,
    members: Members,
    tracker: SweepTracker,
) -> list[str]:
    """Save the ensemble, its student and their report. Returns the names of the members."""
    out, dev = state.folder, members.dev
    folders = {t.name: ModelFolder.at(out / "trials" / t.name / "model") for t in members.trials}
    dev = drop_trained_sources(dev, folders) if recipe.data.disjoint_sources else dev
    kept = list(map(set(dev.sources).__contains__, members.dev.sources))
    stack = Stack(folders, common_label(folders, rescaled=False), dev, recipe.stack)
    features = {name: own[kept] for name, own in members.features(members.trials).items()}
    state.costs = state.costs if state.model.exists() else Costs.measured(folders, dev.segments)
    stacked = stack.fit(features, state.costs)
    others = {t.name: f"{t.status}: {t.reason}" for t in state.trials if t.status != "finished"}
    reported = replace(stacked, unusable=others | stacked.unusable)

    report.write(out, reported, details)
    state.student_is_due = recipe.student is not None
    state.save()
    if not state.model.exists():
        stack.save(stacked, out, recipe.model_dump(mode="json"), data_fingerprint)
    if recipe.student:
        model = student.train(recipe, recipe.student, out)
        scores = features_of({"student": model}, dev.segments)["student"][:, 0]
        milliseconds = Costs.measured({"student": model}, dev.segments).of(["student"])
        figures = stack.metrics(scores)["dev_pearson"], milliseconds
        report.write(out, reported, replace(details, student=figures))
        state.student_is_due = False
        state.save()
    tracker.conclude(out, stacked.metrics, report.text(stacked))
    return [*stacked.weights]


def _remove_weights(
    recipe: SweepRecipe, kept: list[str], state: SweepState, storage: Storage
) -> None:
    needed = {*kept, *(str(one.point.get("init")) for one in state.trials if one.name in kept)}
    for trial in state.trials:
        if trial.name not in needed and not (recipe.keep_weights and trial.status == "finished"):
            storage.remove_weights(trial.name)


def sweep(name: str, overrides: Sequence[str], out: Path) -> str:
    """Run or resume a sweep, stack its members and register the ensemble. Returns the report."""
    for number in (signal.SIGTERM, TIME_LIMIT_SIGNAL):
        signal.signal(number, signal.default_int_handler)
    recipe = recipe_in(out, load_recipe(SweepRecipe, "tune", name, overrides))
    require_writable(out)
    registry.check_names(recipe.registry.name, recipe.registry.alias)
    searches = plans(recipe)
    train, dev = train_and_dev(recipe.data, recipe.label)
    Label.fit(train, recipe.label, as_cosine=False)  # Raises if the direction is unknown.
    require_stackable(dev)
    digest = fingerprint([train.fingerprint, dev.fingerprint])
    with locked(out):
        state = SweepState(out, recipe, {plan.name: plan.example() for plan in searches}, digest)
        if state.is_finished:
            say("This sweep is already finished.")
        else:
            storage = Storage(out.absolute() / "trials", _storage_uri(recipe.storage), state.id)
            storage.check()
            for plan in searches:
                plan.check_inputs()
            if recipe.student:
                student.check(recipe, recipe.student, out)
            if not state.trials:
                _refuse_unused_settings(recipe, searches)
            with tracked_sweep(recipe, out, digest) as tracker:
                members = Members(state, dev)
                if not state.model.exists():
                    _run_searches(searches, state, members, storage, tracker)
                details = _details(searches, state)
                kept = _stack_members(recipe, details, digest, state, members, tracker)
                _remove_weights(recipe, kept, state, storage)
        text = report.read(out)
        try:
            pushing.push_after_training(
                state.model, out / RUN_ID_FILE, **recipe.registry.model_dump()
            )
        except UserError:
            show(text)  # Show the result even if the model cannot be registered or aliased.
            raise
    return text

"""A search under way: which trial comes next, what became of each, and their MLflow runs."""

import math
import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mtqe.config import Settings, to_yaml
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.models.folder import describe
from mtqe.tracking.runs import MlflowReporter, code_version, model_tag
from mtqe.tune.plan import Plan
from mtqe.tune.recipe import PREDICTORS, SweepRecipe
from mtqe.tune.state import RUN_ID, RUN_IDS, SweepState, Trial, as_overrides, headline
from mtqe.tune.trial import INTERRUPTED, Storage, TrialSpec

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "pruned": "KILLED", "unfinished": "KILLED"}


def _note(text: str) -> dict[str, str]:
    """The run's description. It is Markdown, where an indented block stays as it is."""
    return {"mlflow.note.content": textwrap.indent(text[:4000], "    ")}


class SweepTracker:
    def __init__(self, parent: MlflowReporter | None, ids: Path, tags: dict[str, str]) -> None:
        self._parent, self._ids, self._tags = parent, ids, tags
        self._children: dict[str, MlflowReporter] = {}
        self._store_failed = False

    def begin(self, trial: Trial, recipe: Settings) -> None:
        if self._parent and (parent := self._parent.live_run) and not self._store_failed:
            self._ids.mkdir(exist_ok=True)
            tags = {"mlflow.parentRunId": parent, "search": trial.search}
            tags |= self._tags | _note(textwrap.fill(as_overrides(trial.point)))
            child = MlflowReporter(trial.name, recipe, tags, self._ids / trial.name)
            self._children[trial.name], self._store_failed = child, not child.live_run

    def report(self, trial: Trial, row: Mapping[str, float]) -> None:
        if trial.name in self._children:
            self._children[trial.name].report(row)

    def end(self, trial: Trial) -> None:
        if child := self._children.pop(trial.name, None):
            finished = trial.status == "finished"
            child.tag({"outcome": trial.status if finished else f"{trial.status}: {trial.reason}"})
            # MLflow's table shows a metric's last value, and the model is from its best step.
            child.report({"step": 0} | {f"model/{key}": v for key, v in trial.metrics.items()})
            child.close(_STATUSES[trial.status])

    def conclude(
        self, model: Path, metrics: Mapping[str, float], summary: str, report: str
    ) -> None:
        """The page is as wide as the `summary`'s longest line, so that has no settings in it."""
        if self._parent:
            self._parent.report({"step": 0} | {f"model/{key}": v for key, v in metrics.items()})
            self._parent.tag({"outcome": "dev figures are out of fold"} | _note(summary))
            self._parent.tag(model_tag(model))
            self._parent.keep_text("report.txt", report)


@contextmanager
def tracked_sweep(
    recipe: SweepRecipe, folder: Path, data_fingerprint: str
) -> Iterator[SweepTracker]:
    tags, ids = code_version() | {"data_fingerprint": data_fingerprint}, folder / RUN_IDS
    if not recipe.track:
        yield SweepTracker(None, ids, tags)
        return
    with MlflowReporter(f"tune {folder.resolve().name}", recipe, tags, folder / RUN_ID) as parent:
        yield SweepTracker(parent, ids, tags)


FAILURES_BEFORE_GIVING_UP = 8  # With no other outcome among them.


class SearchRun:
    def __init__(
        self, plan: Plan, state: SweepState, storage: Storage, tracker: SweepTracker
    ) -> None:
        self.plan, self._state, self._storage, self._tracker = plan, state, storage, tracker
        self._predictors = [trial.name for trial in state.finished(PREDICTORS)]
        self._start = time.monotonic() - state.seconds.get(plan.name, 0)

    @property
    def trials(self) -> list[Trial]:
        return self._state.of(self.plan.name)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() - self._start > 60 * (self.plan.search.minutes or math.inf)

    @property
    def _may_add(self) -> bool:
        on_end = [trial.status for trial in self.trials if trial.status != "unfinished"]
        hopeless = len(on_end) >= FAILURES_BEFORE_GIVING_UP and set(on_end) == {"failed"}
        return len(self.trials) < self.plan.size(self._predictors) and not hopeless

    @property
    def complete(self) -> bool:
        unfinished = any(trial.status == "unfinished" for trial in self.trials)
        return self.out_of_time or not (unfinished or self._may_add)

    def _to_run(self) -> Iterator[Trial]:
        yield from [trial for trial in self.trials if trial.status == "unfinished"]
        while self._may_add:
            self._state.trials.append(self.plan.next_trial(self.trials, self._predictors))
            yield self._state.trials[-1]

    def specs(self, gpus: float) -> Iterator[tuple[Trial, TrialSpec]]:
        """Each is drawn only when it is asked for, from the results so far."""
        plan, search = self.plan, self.plan.search
        for trial in self._to_run():
            try:
                recipe = plan.recipe(trial.point)
            except UserError as error:  # Values that are each valid may not be so together.
                self._end(trial, "failed", str(error))
                continue
            self._save()
            self._tracker.begin(trial, recipe)
            say(f"{trial.name}: {as_overrides(trial.point)}")
            predictor = trial.point["init"] if plan.on_predictors else None
            what = trial.name, plan.stage, to_yaml(recipe), predictor, trial.reached
            yield (
                trial,
                TrialSpec(*what, search.nodes, search.cpus, gpus, Path.cwd(), self._storage),
            )

    def on_result(self, trial: Trial, result: dict[str, Any]) -> None:
        """A resumed trial sends its earlier rows again."""
        for row in result["rows"]:
            place = row["step"], any(key.startswith("dev_") for key in row)
            if place > tuple(trial.seen):
                trial.seen = place
                self._tracker.report(trial, {k: v for k, v in row.items() if v is not None})
        if "metric" in result and result["share"] > trial.reached:
            trial.curve.append((result["share"], result["metric"]))
            say(f"{trial.name} at {result['share']:.0%}: {headline(result['rows'][-1])}")
            self._save()

    def on_end(self, trial: Trial, result: dict[str, Any] | None) -> None:
        """With no `result`, Ray has lost it."""
        if result is None:
            self._end(trial, "unfinished", "its Ray worker or node was lost")
        elif "status" not in result:
            self._end(trial, "pruned", f"ASHA stopped it at {result['share']:.0%}")
        elif result["status"] == INTERRUPTED:
            self._end(trial, "unfinished", "it was stopped")
        else:
            self._collect(trial, result["reason"] if result["status"] else None)

    def _collect(self, trial: Trial, failure: str | None) -> None:
        folder = self._storage.trials / trial.name
        try:
            self._storage.download(trial.name, folder)
            if not (failure or (folder / "model").exists()):
                raise UserError(f"its node does not share {folder}. Set `storage`.")
            if not failure:
                trial.metrics = describe(folder / "model").provenance["figures"]
        except UserError as error:
            failure = str(error)
        self._end(trial, "failed" if failure else "finished", failure or "")

    def _end(self, trial: Trial, status: Any, reason: str) -> None:
        trial.status, trial.reason = status, reason
        self._save()
        say(f"{trial.name} {status}: {reason or headline(trial.metrics)}")
        self._tracker.end(trial)

    def close(self) -> None:
        for trial in self.trials:
            if trial.status == "unfinished" and self.out_of_time:
                trial.reason = "the search ran out of time"
            self._tracker.end(trial)
        self._save()

    def _save(self) -> None:
        self._state.seconds[self.plan.name] = time.monotonic() - self._start
        self._state.save()

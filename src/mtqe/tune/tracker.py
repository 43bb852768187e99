"""Logging a sweep to MLflow: one parent run, and a child run for each trial."""

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mtqe.config import Settings
from mtqe.stacking import report
from mtqe.tracking.runs import MlflowReporter, code_version, model_row, model_tag
from mtqe.tune.recipe import SweepRecipe
from mtqe.tune.state import RUN_ID_FILE, TRIAL_RUN_IDS, Trial, as_overrides

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "pruned": "KILLED", "unfinished": "KILLED"}


def _description_tag(text: str) -> dict[str, str]:
    """The tag for an MLflow run's description, indented so that Markdown shows it verbatim."""
    return {"mlflow.note.content": textwrap.indent(text[:4000], "    ")}


class SweepTracker:
    """Logs trials under the sweep's `parent` run, if any. The folder `ids` keeps their run ids."""

    def __init__(self, parent: MlflowReporter | None, ids: Path, tags: dict[str, str]) -> None:
        self._parent, self._ids, self._tags = parent, ids, tags
        self._children: dict[str, MlflowReporter] = {}
        self._store_failed = False

    def begin(self, trial: Trial, recipe: Settings) -> None:
        if self._parent and (parent := self._parent.live_run) and not self._store_failed:
            self._ids.mkdir(exist_ok=True)
            tags = {"mlflow.parentRunId": parent, "search": trial.search}
            tags |= self._tags | _description_tag(textwrap.fill(as_overrides(trial.point)))
            child = MlflowReporter(trial.name, recipe, tags, self._ids / trial.name)
            self._children[trial.name] = child
            self._store_failed = not child.live_run

    def report(self, trial: Trial, row: Mapping[str, float]) -> None:
        if trial.name in self._children:
            self._children[trial.name].report(row)

    def end(self, trial: Trial) -> None:
        if child := self._children.pop(trial.name, None):
            finished = trial.status == "finished"
            child.tag({"outcome": trial.status if finished else f"{trial.status}: {trial.reason}"})
            child.report(model_row(trial.metrics))
            child.close(_STATUSES[trial.status])

    def conclude(self, folder: Path, metrics: Mapping[str, float], summary: str) -> None:
        """Log the ensemble. Keep `summary` narrow: its longest line sets the width of the page."""
        if self._parent:
            self._parent.report(model_row(metrics))
            self._parent.tag({"outcome": "dev metrics are out of fold"} | _description_tag(summary))
            self._parent.tag(model_tag(folder / "model"))
            for name in (report.TEXT_FILE, report.PAGE_FILE):
                self._parent.log_text(name, (folder / name).read_text(encoding="utf-8"))


@contextmanager
def tracked_sweep(
    recipe: SweepRecipe, folder: Path, data_fingerprint: str
) -> Iterator[SweepTracker]:
    tags, ids = code_version() | {"data_fingerprint": data_fingerprint}, folder / TRIAL_RUN_IDS
    if not recipe.track:
        yield SweepTracker(None, ids, tags)
        return
    name = f"tune {folder.resolve().name}"
    with MlflowReporter(name, recipe, tags, folder / RUN_ID_FILE) as parent:
        yield SweepTracker(parent, ids, tags)

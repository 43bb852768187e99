"""A sweep in MLflow: a parent run with a child for each trial, all logged from one process."""

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mtqe.config import Settings
from mtqe.tracking.provenance import code_version, model_tag
from mtqe.tracking.reporter import MlflowReporter
from mtqe.tune.ledger import RUN_ID, RUN_IDS, Trial
from mtqe.tune.recipe import SweepRecipe
from mtqe.tune.report import as_overrides

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "pruned": "KILLED", "unfinished": "KILLED"}


def _note(text: str) -> dict[str, str]:
    """The run's description. It is Markdown, where an indented block stays as it is."""
    return {"mlflow.note.content": textwrap.indent(text[:4000], "    ")}


class Journal:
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
            child.report({"step": 0} | {f"model/{key}": v for key, v in trial.figures.items()})
            child.close(_STATUSES[trial.status])

    def conclude(
        self, model: Path, figures: Mapping[str, float], summary: str, report: str
    ) -> None:
        """The page is as wide as the `summary`'s longest line, so that has no settings in it."""
        if self._parent:
            self._parent.report({"step": 0} | {f"model/{key}": v for key, v in figures.items()})
            self._parent.tag({"outcome": "dev figures are out of fold"} | _note(summary))
            self._parent.tag(model_tag(model))
            self._parent.keep_text("report.txt", report)


@contextmanager
def journal_of(recipe: SweepRecipe, folder: Path, data_fingerprint: str) -> Iterator[Journal]:
    tags, ids = code_version() | {"data_fingerprint": data_fingerprint}, folder / RUN_IDS
    if not recipe.track:
        yield Journal(None, ids, tags)
        return
    with MlflowReporter(f"tune {folder.resolve().name}", recipe, tags, folder / RUN_ID) as parent:
        yield Journal(parent, ids, tags)

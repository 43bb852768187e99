"""A search under way: which trial comes next, and what became of each. It knows nothing of Ray."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtqe.config import to_yaml
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.models.folder import describe
from mtqe.tune.journal import Journal
from mtqe.tune.ledger import Ledger, Trial
from mtqe.tune.order import INTERRUPTED, Order
from mtqe.tune.plan import Plan
from mtqe.tune.recipe import PREDICTORS
from mtqe.tune.report import as_overrides, headline
from mtqe.tune.storage import Storage

FAILURES_BEFORE_GIVING_UP = 8  # With no other outcome among them.


class Progress:
    def __init__(self, plan: Plan, ledger: Ledger, storage: Storage, journal: Journal) -> None:
        self.plan, self._ledger, self._storage, self._journal = plan, ledger, storage, journal
        self._predictors = [trial.name for trial in ledger.finished(PREDICTORS)]
        self._start = time.monotonic() - ledger.seconds.get(plan.name, 0)

    @property
    def trials(self) -> list[Trial]:
        return self._ledger.of(self.plan.name)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() - self._start > 60 * (self.plan.search.minutes or math.inf)

    @property
    def _may_add(self) -> bool:
        ended = [trial.status for trial in self.trials if trial.status != "unfinished"]
        hopeless = len(ended) >= FAILURES_BEFORE_GIVING_UP and set(ended) == {"failed"}
        return len(self.trials) < self.plan.size(self._predictors) and not hopeless

    @property
    def complete(self) -> bool:
        unfinished = any(trial.status == "unfinished" for trial in self.trials)
        return self.out_of_time or not (unfinished or self._may_add)

    def _to_run(self) -> Iterator[Trial]:
        yield from [trial for trial in self.trials if trial.status == "unfinished"]
        while self._may_add:
            self._ledger.trials.append(self.plan.next_trial(self.trials, self._predictors))
            yield self._ledger.trials[-1]

    def orders(self, gpus: float) -> Iterator[tuple[Trial, Order]]:
        """Each is drawn only when it is asked for, from the results so far."""
        plan, search = self.plan, self.plan.search
        for trial in self._to_run():
            try:
                recipe = plan.recipe(trial.point)
            except UserError as error:  # Values that are each valid may not be so together.
                self._end(trial, "failed", str(error))
                continue
            self._save()
            self._journal.begin(trial, recipe)
            say(f"{trial.name}: {as_overrides(trial.point)}")
            predictor = trial.point["init"] if plan.on_predictors else None
            what = trial.name, plan.stage, to_yaml(recipe), predictor, trial.reached
            yield trial, Order(*what, search.nodes, search.cpus, gpus, Path.cwd(), self._storage)

    def heard(self, trial: Trial, result: dict[str, Any]) -> None:
        """A resumed trial sends its earlier rows again."""
        for row in result["rows"]:
            place = row["step"], any(key.startswith("dev_") for key in row)
            if place > tuple(trial.seen):
                trial.seen = place
                self._journal.report(trial, {k: v for k, v in row.items() if v is not None})
        if "merit" in result and result["share"] > trial.reached:
            trial.curve.append((result["share"], result["merit"]))
            say(f"{trial.name} at {result['share']:.0%}: {headline(result['rows'][-1])}")
            self._save()

    def ended(self, trial: Trial, result: dict[str, Any] | None) -> None:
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
                trial.figures = describe(folder / "model").provenance["figures"]
        except UserError as error:
            failure = str(error)
        self._end(trial, "failed" if failure else "finished", failure or "")

    def _end(self, trial: Trial, status: Any, reason: str) -> None:
        trial.status, trial.reason = status, reason
        self._save()
        say(f"{trial.name} {status}: {reason or headline(trial.figures)}")
        self._journal.end(trial)

    def close(self) -> None:
        for trial in self.trials:
            if trial.status == "unfinished" and self.out_of_time:
                trial.reason = "the search ran out of time"
            self._journal.end(trial)
        self._save()

    def _save(self) -> None:
        self._ledger.seconds[self.plan.name] = time.monotonic() - self._start
        self._ledger.save()

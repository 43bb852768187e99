"""A run's recipe and curves in MLflow. A store that fails never ends a training run."""

import math
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from mtqe.config import Settings, to_yaml
from mtqe.console import say
from mtqe.tracking.provenance import without_secrets
from mtqe.tracking.store import open_experiment, reason

if TYPE_CHECKING:
    from mlflow.entities import Metric

SECONDS_BETWEEN_SENDS = 10


def run_tags(tags: dict[str, str]) -> dict[str, str]:
    """With the commit under MLflow's own name too, which its pages show."""
    commit = tags.get("project_commit") or tags.get("git_commit")
    return tags | ({"mlflow.source.git.commit": commit.removesuffix("-dirty")} if commit else {})


def as_metrics(milliseconds: int, row: Mapping[str, float]) -> list["Metric"]:
    from mlflow.entities import Metric

    return [
        Metric(re.sub(r"[^\w./-]", "_", key), value, milliseconds, int(row["step"]))
        for key, value in row.items()
        if key not in ("step", "steps") and math.isfinite(value)
    ]


class MlflowReporter:
    """Rows are sent in batches, from a thread. `id_file` lets a resumed run go on as the same."""

    def __init__(self, name: str, recipe: Settings, tags: dict[str, str], id_file: Path) -> None:
        self._run_id: str | None = None
        self._rows: list[tuple[int, Mapping[str, float]]] = []
        self._last_send = time.monotonic()
        self._warned = False
        self._thread = ThreadPoolExecutor(1, "mlflow")
        self._try(lambda: self._start(name, recipe, tags, id_file))

    def _try(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:  # MLflow passes on those of SQLAlchemy, requests and others.
            if not self._warned:
                cause = reason(error)
                say(f"Warning: cannot log to MLflow; metrics.jsonl still has everything. {cause}")
            self._warned = True

    def _start(self, name: str, recipe: Settings, tags: dict[str, str], id_file: Path) -> None:
        self._client, experiment = open_experiment()
        from mlflow.entities import Param

        if id_file.exists() and (
            same := self._client.search_runs(
                [experiment], f"attributes.run_id = '{id_file.read_text().strip()}'"
            )
        ):
            self._run_id = same[0].info.run_id
            self._client.update_run(self._run_id, status="RUNNING")
            return
        run = self._client.create_run(experiment, tags=run_tags(tags), run_name=name)
        self._run_id = run.info.run_id
        id_file.write_text(f"{self._run_id}\n")
        settings = [Param(k, without_secrets(str(v))) for k, v in recipe.by_dotted_key().items()]
        self._client.log_batch(self._run_id, params=settings)
        self._client.log_text(self._run_id, without_secrets(to_yaml(recipe)), "recipe.yaml")

    @property
    def live_run(self) -> str | None:
        """The run's id, unless the store has failed."""
        return None if self._warned else self._run_id

    def tag(self, tags: Mapping[str, str]) -> None:
        if run_id := self.live_run:
            for key, value in tags.items():
                self._try(partial(self._client.set_tag, run_id, key, value))

    def keep_text(self, name: str, text: str) -> None:
        if run_id := self.live_run:
            self._try(lambda: self._client.log_text(run_id, text, name))

    def report(self, row: Mapping[str, float]) -> None:
        self._rows.append((int(time.time() * 1000), row))
        if time.monotonic() - self._last_send > SECONDS_BETWEEN_SENDS:
            self._send()

    def _send(self) -> None:
        rows, self._rows, self._last_send = self._rows, [], time.monotonic()
        if run_id := self._run_id:
            self._thread.submit(self._try, lambda: self._log(run_id, rows))

    def _log(self, run_id: str, rows: list[tuple[int, Mapping[str, float]]]) -> None:
        metrics = [one for milliseconds, row in rows for one in as_metrics(milliseconds, row)]
        self._client.log_batch(run_id, metrics=metrics)

    def close(self, status: str) -> None:
        self._send()
        # Do not wait for a queue of time-outs from a server that has gone.
        self._thread.shutdown(cancel_futures=self._warned)
        if run_id := self._run_id:
            self._try(lambda: self._client.set_terminated(run_id, status))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        stopped = isinstance(error, KeyboardInterrupt)
        self.close("FINISHED" if error is None else "KILLED" if stopped else "FAILED")

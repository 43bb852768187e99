"""The run that a registered version points at: the one that made its model, or a record of that."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from mtqe.config import flat
from mtqe.models.folder import Description
from mtqe.tracking.provenance import model_tag, portable
from mtqe.tracking.reporter import as_metrics, run_tags
from mtqe.tracking.store import open_experiment

if TYPE_CHECKING:
    from mlflow import MlflowClient

ORIGIN = ("stage", "mtqe", "code", "git_commit", "project_commit", "data_fingerprint")


def origin_of(description: Description) -> dict[str, str]:
    """The code and the data that made a model, as far as its folder records them."""
    return {key: str(one) for key, one in description.provenance.items() if key in ORIGIN}


def _search(client: "MlflowClient", condition: str) -> str | None:
    experiments = [one.experiment_id for one in client.search_experiments()]
    runs = client.search_runs(experiments, condition, max_results=1)
    return runs[0].info.run_id if runs else None


def run_of(folder: Path, description: Description, id_file: Path) -> str:
    """`id_file` is where a run or a sweep that has the model in its folder keeps its run's id."""
    client, experiment = open_experiment()
    ((key, value),) = model_tag(folder).items()
    if run_id := _search(client, f"tags.`{key}` = '{value}'"):
        return run_id
    recipe, recipe_file = description.provenance.get("recipe"), id_file.with_name("recipe.yaml")
    # The first release left the recipe and the run's id beside the model, and tagged no run.
    if recipe is None and folder.name == "model" and _is_a_runs(recipe_file):
        recipe = portable(yaml.safe_load(recipe_file.read_bytes()))
        if id_file.exists():
            run_id = _search(client, f"attributes.run_id = '{id_file.read_text().strip()}'")
    run_id = run_id or _record(client, experiment, description, recipe or {})
    client.set_tag(run_id, key, value)  # Last, so that a record that was cut short is never found.
    return run_id


def _is_a_runs(file: Path) -> bool:
    return file.exists() and any(file.with_name(one).exists() for one in ("run.json", "sweep.json"))


def _record(
    client: "MlflowClient", experiment: str, description: Description, recipe: dict[str, Any]
) -> str:
    """A run for a model that was made with none, or in another store."""
    from mlflow.entities import Param

    provenance = description.provenance
    name = f"{provenance.get('stage', description.kind)} (from model.json)"
    tags = run_tags(origin_of(description))
    run_id = client.create_run(experiment, tags=tags, run_name=name).info.run_id
    figures = {f"model/{key}": one for key, one in provenance.get("figures", {}).items()}
    row = {key: one for key, one in figures.items() if one is not None}
    metrics = as_metrics(int(time.time() * 1000), row | {"step": provenance.get("step", 0)})
    client.log_batch(run_id, metrics, [Param(key, str(one)) for key, one in flat(recipe)])
    client.set_terminated(run_id)
    return run_id

"""The MLflow store: the one in MLFLOW_TRACKING_URI, or else SQLite in the user's data folder."""

import logging
import os
from typing import TYPE_CHECKING

from filelock import FileLock

from mtqe.files import data_home

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DEFAULTS = {
    # MLflow contacts its makers unless it is told not to.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # Its own limits would wait minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    # It prints links to standard output, which is for results.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def open_experiment() -> tuple["MlflowClient", str]:
    """A client, and the id of the experiment that runs go in."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    home = data_home()
    home.mkdir(parents=True, exist_ok=True)
    uri, artifacts = os.environ.get("MLFLOW_TRACKING_URI"), None
    if not uri:
        uri, artifacts = f"sqlite:///{home / 'mlflow.db'}", (home / "artifacts").as_uri()
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "mtqe")
    # Two processes that both find a new SQLite file both try to create its tables.
    with FileLock(home / "mlflow.lock"):
        client = MlflowClient(uri)
        found = client.get_experiment_by_name(name)
        return client, found.experiment_id if found else client.create_experiment(name, artifacts)

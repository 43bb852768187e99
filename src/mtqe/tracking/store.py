"""The MLflow store: the one in MLFLOW_TRACKING_URI, or else SQLite in the user's data folder."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from filelock import FileLock

from mtqe.errors import UserError
from mtqe.files import data_home

if TYPE_CHECKING:
    from mlflow import MlflowClient

TRANSFER_SECONDS = 600

# Otherwise the UI opens an experiment as one of traces from a language model.
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}
_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_DEFAULTS = {
    # MLflow contacts its makers unless it is told not to.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # Its own limits would wait minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    _TIMEOUT: "10",
    # It prints links to standard output, which is for results.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_CONFIGURE_LOGGING": "false",
}


def _tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{data_home() / 'mlflow.db'}"


def registry_uri() -> str:
    return os.environ.get("MLFLOW_REGISTRY_URI") or _tracking_uri()


def _lock() -> FileLock:
    """Two processes that both find a new SQLite file both try to create its tables."""
    data_home().mkdir(parents=True, exist_ok=True)
    return FileLock(data_home() / "mlflow.lock")


def open_client() -> "MlflowClient":
    if not find_spec("mlflow"):
        raise UserError("The registry needs mlflow. Install mtqe with its `registry` extra.")
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    with _lock():
        return MlflowClient(_tracking_uri(), registry_uri())


@contextmanager
def patiently() -> Iterator[None]:
    """A server in front of an object store moves a whole file before it answers."""
    before = os.environ[_TIMEOUT]
    os.environ[_TIMEOUT] = str(max(int(before), TRANSFER_SECONDS))
    try:
        yield
    finally:
        os.environ[_TIMEOUT] = before


def open_experiment() -> tuple["MlflowClient", str]:
    """A client, and the id of the experiment that runs go in."""
    client, name = open_client(), os.environ.get("MLFLOW_EXPERIMENT_NAME", "mtqe")
    embedded = not os.environ.get("MLFLOW_TRACKING_URI")
    artifacts = (data_home() / "artifacts").as_uri() if embedded else None
    with _lock():
        if found := client.get_experiment_by_name(name):
            return client, found.experiment_id
        return client, client.create_experiment(name, artifacts, _TRAINING_VIEW)


def reason(error: Exception) -> str:
    """What MLflow, or a library under it, had to say, in a short line."""
    return str(error).strip().partition("\n")[0][:200]

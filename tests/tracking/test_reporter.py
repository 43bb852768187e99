from pathlib import Path

import pytest

from mtqe.config import load_recipe
from mtqe.files import data_home
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.tracking.runs import MlflowReporter
from mtqe.tracking.store import open_experiment
from mtqe.training.run_folder import RunFolder
from tests.support import closed_port, metrics, train


def logged(run):
    client, _ = open_experiment()
    return client, client.get_run(run.mlflow_run.read_text().strip())


def test_a_stopped_and_resumed_run_is_one_run_in_the_embedded_store(pretraining, tmp_path):
    run = train("pretrain", pretraining, tmp_path, stop_after=2, track=True)
    _, stopped = logged(run)
    client, finished = logged(train("pretrain", pretraining, tmp_path, track=True))
    run_id = stopped.info.run_id
    assert (stopped.info.status, finished.info.status) == ("KILLED", "FINISHED")
    assert finished.info.run_id == run_id
    assert client.tracking_uri == f"sqlite:///{data_home()}/mlflow.db"
    assert finished.data.params["model.width"] == "20"
    assert [file.path for file in client.list_artifacts(run_id)] == ["recipe.yaml"]
    for key in ("loss", "dev_loss"):
        curve = {point.step: point.value for point in client.get_metric_history(run_id, key)}
        assert curve == pytest.approx(metrics(tmp_path, key))


def test_the_users_store_is_used(pretraining, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/own.db")
    client, run = logged(train("pretrain", pretraining, tmp_path / "run", track=True))
    assert client.tracking_uri.endswith("own.db")
    assert "dev_loss" in run.data.metrics


def test_a_store_that_is_down_costs_one_warning(cli, pretraining, tmp_path, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        status, _, err = cli("pretrain", pretraining, "--out", tmp_path)
    assert status == 0
    assert err.count("cannot log to MLflow") == 1


def test_credentials_in_a_recipes_urls_stay_out_of_the_store(pretraining, tmp_path):
    url = "https://me:secret@host/shards?signature=secret"
    recipe = load_recipe(PretrainRecipe, "pretrain", str(pretraining), [f"data.shards='{url}'"])
    with MlflowReporter("secretive", recipe, {}, tmp_path / "mlflow-run"):
        client, run = logged(RunFolder(tmp_path))
    kept = Path(client.download_artifacts(run.info.run_id, "recipe.yaml", tmp_path)).read_text()
    assert run.data.params["data.shards"] == "https://host/shards"
    assert "shards: https://host/shards\n" in kept

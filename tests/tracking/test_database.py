"""A store that is a SQLite file: the embedded one, or the user's own."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from mtqe.files import data_home, sha256
from mtqe.tracking import pushing, registry
from mtqe.tracking.store import open_client
from tests.support import train


@pytest.fixture
def project(model, tmp_path, monkeypatch):
    """A folder that is to hold the user's own store. The working folder is another."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/my project/own.db")
    return tmp_path / "my project"


@contextmanager
def ctrl_c_in_the_migration():
    def interrupt(connection, cursor, statement, *others):
        if statement.startswith("ALTER TABLE _alembic_tmp"):
            raise KeyboardInterrupt

    event.listen(Engine, "before_cursor_execute", interrupt)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", interrupt)


@pytest.mark.parametrize("embedded", [True, False])
def test_ctrl_c_during_the_first_push_costs_nothing(cli, model, project, monkeypatch, embedded):
    if embedded:
        monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with ctrl_c_in_the_migration():
        assert cli("push", model, "first").status == 130
    assert not [*project.glob("*.db"), *data_home().glob("*.db")]
    assert cli("push", model, "first").out == "models:/first/1\n"


def test_a_store_whose_first_migration_was_cut_short_is_set_up_again(cli, model, project):
    from mlflow import MlflowClient  # mtqe has turned its telemetry off, in training the model.

    with ctrl_c_in_the_migration(), pytest.raises(KeyboardInterrupt):
        MlflowClient()
    assert (project / "own.db").stat().st_size
    assert cli("push", model, "first").out == "models:/first/1\n"


def test_a_database_that_holds_something_else_keeps_it(cli, model, project):
    project.mkdir()
    with closing(sqlite3.connect(project / "own.db")) as database:
        database.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine');")
        cli("push", model, "first")
        assert database.execute("SELECT text FROM notes").fetchall() == [("mine",)]


def test_pushes_at_once_to_a_new_store_make_one_version(model, project):
    with ThreadPoolExecutor(3) as threads:
        pushed = threads.map(lambda _: pushing.register(model, "one", project / "none"), range(3))
        assert [version.number for version in pushed] == [1, 1, 1]
    assert len(registry.versions_of(open_client(), "one")) == 1


def test_a_store_can_be_moved_with_its_artifacts(cli, finetuning, model, project, monkeypatch):
    trained = train("finetune", finetuning, Path("run"), "seed=1", track=True).model
    assert cli("push", trained, "moving").status == 0
    assert not Path("mlruns").exists()
    moved = project.rename(project.with_name("moved"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved}/own.db")
    assert cli("push", model, "moving").status == 0
    assert not project.exists()
    for number, folder in enumerate([trained, model], 1):
        assert cli("pull", f"models:/moving/{number}", number).status == 0
        assert sha256(Path(str(number), "model.json")) == sha256(folder / "model.json")


def test_versions_stay_out_of_an_earlier_experiments_mlruns(cli, finetuning, project, tmp_path):
    open_client().create_experiment("mtqe")
    assert cli("finetune", finetuning, "--out", "run", "registry.name=kept").status == 0
    shutil.rmtree("mlruns")
    assert cli("pull", "models:/kept/1", "pulled").status == 0

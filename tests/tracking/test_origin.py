"""A registered version leads to the run, the recipe, the data and the commit that made it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from mtqe.models.folder import read_verified
from mtqe.tracking import registry, runs
from mtqe.tracking.store import open_client
from tests.support import train


@pytest.fixture
def pushed(cli, tmp_path):
    """Push a model, and give its version and the run that the version points at."""

    def push(folder):
        status, out, err = cli("push", folder, tmp_path.name)
        assert status == 0, err
        client, found = open_client(), registry.find(out.strip())
        version = client.get_model_version(found.name, str(found.number))
        return version, client.get_run(version.run_id)

    return push


def git(*arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def commit(finetuning, tmp_path, monkeypatch):
    """That of the working folder, which is a repository with the recipe in it."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(finetuning, "mine.yaml")
    git("init", "--quiet")
    git("add", "mine.yaml")
    git("commit", "--quiet", "--no-gpg-sign", "--message=Add a recipe")
    return git("rev-parse", "HEAD")


def test_a_moved_model_and_its_calibrated_copy_lead_to_their_run(cli, pushed, commit):
    run = train("finetune", "mine.yaml", "run", "seed=11", track=True)
    moved = run.model.rename("moved")
    assert cli("calibrate", moved, "--data", "sample/test", "--out", "calibrated").status == 0
    for folder in moved, "calibrated":
        version, found = pushed(folder)
        assert found.info.run_id == run.mlflow_run.read_text().strip()
        assert found.data.tags["mlflow.source.git.commit"] == commit
        assert version.tags["mtqe.project_commit"] == commit
        assert version.tags["mtqe.data_fingerprint"] == run.data_fingerprint
    calibration = read_verified(Path("calibrated/model")).calibration
    assert version.tags["mtqe.calibration_fingerprint"] == calibration.data


@pytest.mark.parametrize("tracked", [True, False])
def test_a_store_that_lacks_the_run_gets_a_record_of_it(
    pushed, commit, text, tmp_path, monkeypatch, tracked
):
    shutil.copytree(text, "text")
    rows = f"data.train={tmp_path}/text/train"
    run = train("finetune", "mine.yaml", "run", "seed=12", rows, track=tracked)
    if tracked:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/another.db")
    _, found = pushed(run.model.rename("moved"))
    assert (found.data.params["seed"], found.data.params["model.hidden"]) == ("12", "8")
    assert found.data.params["data.train"] == "['text/train']"
    assert found.data.params["data.dev"] == "['.../dev']"
    assert found.data.tags["data_fingerprint"] == run.data_fingerprint
    assert found.data.tags["mlflow.source.git.commit"] == commit
    figures = read_verified(Path("moved")).provenance["figures"]
    assert found.data.metrics["model/dev_pearson"] == figures["dev_pearson"]


def test_a_stack_leads_to_its_members_and_its_dev_set(cli, pushed, commit, model, text, tmp_path):
    shutil.copytree(model, "member")
    assert cli("stack", tmp_path / "member", "--dev", text / "dev", "--out", "stack").status == 0
    version, found = pushed("stack")
    assert found.data.params["members"] == "['member']"
    assert found.data.params["dev"] == "['.../dev']"
    assert found.data.params["stack.method"] == "ridge"
    assert version.tags["mtqe.project_commit"] == commit
    for description in Path("stack/model").rglob("model.json"):
        assert str(tmp_path.parent) not in description.read_text()


@pytest.mark.parametrize("tracked", [True, False])
def test_a_run_folder_of_format_1_gives_its_run_or_its_recipe(
    pushed, finetuning, tmp_path, tracked
):
    run = train("finetune", finetuning, tmp_path / "run", track=True)
    description = json.loads((run.model / "model.json").read_text())
    del description["provenance"]["recipe"]
    description["provenance"]["code"] = tmp_path.name
    (run.model / "model.json").write_text(json.dumps(description))
    run_id = run.mlflow_run.read_text().strip()
    if not tracked:
        run.mlflow_run.unlink()
    _, found = pushed(run.path)
    assert (found.info.run_id == run_id) == tracked
    assert found.data.params["model.hidden"] == "8"


def test_a_commit_says_when_a_file_has_changed_since(commit):
    assert runs.code_version()["project_commit"] == commit
    Path("mine.yaml").write_text("seed: 1")
    assert runs.code_version()["project_commit"] == f"{commit}-dirty"


def test_mtqes_commit_is_not_that_of_a_repository_around_its_environment(commit, monkeypatch):
    package = Path("environment/mtqe").absolute()
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    monkeypatch.setattr(runs, "PACKAGE", package)
    assert runs.code_version().get("git_commit") != commit
    git("add", "environment")
    git("commit", "--quiet", "--no-gpg-sign", "--message=Add the package")
    assert runs.code_version()["git_commit"] == git("rev-parse", "HEAD")


def test_a_recipe_is_recorded_with_no_credentials_and_no_absolute_path():
    urls = ["https://me:secret@host/shards?signature=secret", "file:///home/me/shards"]
    names = ["hf:org/name@v1", "models:/name@best", "wmt19/en-de"]
    recorded = runs.publishable({"data": {"urls": urls}, "names": names, "seed": 1})
    expected = ["https://host/shards", ".../shards"]
    assert recorded == {"data": {"urls": expected}, "names": names, "seed": 1}

import json
import shutil

import pytest

import mtqe
from mtqe import UserError
from tests.support import scores


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "copy")


def test_a_folder_describes_itself_and_names_no_path(model, tmp_path_factory):
    content = (model / "model.json").read_text()
    description = json.loads(content)
    assert (description["format"], description["kind"]) == (3, "predictor-estimator")
    assert description["label"]["name"] == "hter"
    assert description["label"]["higher_is_better"] is False
    assert {path.name for path in model.iterdir()} == {"model.json", *description["files"]}
    assert str(tmp_path_factory.getbasetemp()) not in content


def test_a_frozen_predictor_is_saved_unchanged(model, predictor):
    name = "predictor.safetensors"
    assert (model / name).read_bytes() == (predictor / name).read_bytes()


@pytest.mark.parametrize("name", ["tokenizer.model", "estimator.safetensors"])
def test_a_cut_or_missing_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-1])
    with pytest.raises(UserError, match=f"{name} has been changed or cut short"):
        mtqe.load(copy)
    (copy / name).unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        mtqe.load(copy)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 3', '"format": 99', "has format 99.*Upgrade mtqe"),
        ('"hidden": 8', '"hidden": 16', "do not fit model.json"),
        ('"layers"', '"layer"', "is damaged"),
        ('"kind"', "kind", "is damaged"),
    ],
)
def test_loading_is_strict(copy, old, new, message):
    path = copy / "model.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        mtqe.load(copy)


def test_a_runs_folder_stands_for_its_model(model):
    assert scores(model.parent, ["a"], ["b"]) == scores(model, ["a"], ["b"])

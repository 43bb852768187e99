"""The gate on an alias, in the embedded store."""

import json
import shutil

import pytest
from scipy.stats import pearsonr

from mtqe.scoring.choices import DEFAULT_MODEL
from mtqe.stacking.stack import stack_models
from mtqe.stacking.weights import StackSettings
from mtqe.tracking import registry
from tests.support import closed_port, columns, scores, train


def provenance(folder):
    return json.loads((folder / "model.json").read_text())["provenance"]


def pearson(folder):
    return provenance(folder)["figures"]["dev_pearson"]


@pytest.fixture(scope="module")
def singles(tmp_path_factory, finetuning):
    """Three models, from the worst to the best."""
    folder = tmp_path_factory.mktemp("singles")
    runs = [
        train("finetune", finetuning, folder / str(n), f"seed={n}", track=True) for n in range(3)
    ]
    return sorted((run.model for run in runs), key=pearson)


@pytest.fixture(scope="module")
def stacked(tmp_path_factory, text):
    def stack(*members, weights=()):
        out = tmp_path_factory.mktemp("stack")
        settings = StackSettings(method="average" if weights else "ridge", max_members=None)
        stack_models([*map(str, members)], [str(text / "dev")], settings, weights, out)
        return out / "model"

    return stack


@pytest.fixture(scope="module")
def ensemble(stacked, singles):
    """One that beats its best member on dev, and looks worse than it out of fold, as many do."""
    folder = stacked(*singles)
    description = json.loads((folder / "model.json").read_text())
    description["provenance"]["figures"]["dev_pearson"] = pearson(singles[-1]) - 0.01
    (folder / "model.json").write_text(json.dumps(description))
    return folder


def as_format_1(ensemble, folder):
    """The first release recorded only an ensemble's out-of-fold figures."""
    description = json.loads((ensemble / "model.json").read_text())
    del description["provenance"]["in_sample_figures"]
    (shutil.copytree(ensemble, folder) / "model.json").write_text(json.dumps(description))
    return folder


@pytest.fixture
def name(tmp_path):
    return tmp_path.name


@pytest.fixture
def takes_alias(cli, name):
    """Push a model. Its name is printed in any case, and the status says whether it is champion."""

    def push(folder, *flags):
        status, out, err = cli("push", folder, name, "--alias", "champion", *flags)
        moved = registry.find(out.strip()) == registry.find(f"models:/{name}@champion")
        assert (status, "stays on version" in err) == ((0, False) if moved else (2, True))
        return moved

    return push


def test_an_alias_moves_only_to_a_better_model_unless_it_is_forced(takes_alias, singles):
    worst, middle, best = singles
    assert [*map(takes_alias, [middle, worst, best, best])] == [True, False, True, True]
    assert takes_alias(worst, "--force")


def test_models_from_two_dev_sets_are_not_compared(cli, name, singles, finetuning, tmp_path):
    other = train("finetune", finetuning, tmp_path, "data.dev=null").model
    cli("push", singles[0], name, "--alias=champion")
    status, _, err = cli("push", other, name, "--alias=champion")
    assert status == 2
    assert "not measured on the same dev set" in err


def test_an_ensembles_in_sample_figure_is_that_of_its_own_scores(ensemble, text):
    sources, translations, gold = columns(text, "dev")
    measured = pearsonr(scores(ensemble, sources, translations), [*map(float, gold)]).statistic
    recorded = provenance(ensemble)["in_sample_figures"]["dev_pearson"]
    assert recorded == pytest.approx(measured, abs=1e-5)


def test_an_ensemble_takes_the_alias_from_its_member_and_keeps_it(
    takes_alias, ensemble, singles, stacked
):
    best, alone = singles[-1], stacked(singles[-1], weights=[1])
    assert [*map(takes_alias, [best, ensemble, best, alone])] == [True, True, False, False]


def test_an_ensemble_of_format_1_keeps_the_alias_from_its_member(
    takes_alias, ensemble, singles, tmp_path
):
    assert takes_alias(as_format_1(ensemble, tmp_path / "old"))
    assert not takes_alias(singles[-1])


def test_a_model_that_beats_an_ensemble_takes_the_alias(takes_alias, singles, stacked, tmp_path):
    weak = stacked(*singles[:2], weights=[9, 1])
    for champion in weak, as_format_1(weak, tmp_path / "old"):
        assert takes_alias(champion, "--force")
        assert takes_alias(singles[-1])


def test_a_calibrated_copy_takes_the_alias_from_its_parent_and_keeps_it(
    cli, takes_alias, model, tmp_path
):
    first, second = tmp_path / "first", tmp_path / "second"
    for parent, copy, coverage in (model, first, 0.9), (first, second, 0.8):
        flags = "--data", "sample/test", "--coverage", coverage, "--out", copy
        assert cli("calibrate", parent, *flags).status == 0
    order = [model, first, model, second, first]
    assert [*map(takes_alias, order)] == [True, True, False, True, False]


def test_a_run_whose_alias_is_refused_fails_with_its_model_registered(
    cli, name, takes_alias, singles, finetuning
):
    takes_alias(singles[-1])
    run, seed = singles[0].parent, provenance(singles[0])["seed"]
    command = "finetune", finetuning, "--out", run, f"seed={seed}", f"registry.name={name}"
    status, _, err = cli(*command, "registry.alias=champion")
    assert status == 2
    assert f"models:/{name}/2 is registered" in err
    assert "registry.force=true moves it" in err
    assert cli(*command, "registry.alias=champion", "registry.force=true").status == 0
    assert registry.find(f"models:/{name}@champion").number == 2


def test_a_registry_that_is_down_fails_a_run_only_if_an_alias_was_to_move(
    cli, model, finetuning, monkeypatch
):
    command = "finetune", finetuning, "--out", model.parent, "registry.name=down"
    with closed_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        assert cli(*command).status == 0
        status, _, err = cli(*command, "registry.alias=champion")
    assert status == 2
    assert f"mtqe push {model} down --alias champion" in err


def test_an_alias_can_go_by_another_metric(cli, singles, tmp_path):
    worse, better = (shutil.copytree(singles[n], tmp_path / str(n)) for n in (0, -1))
    for folder, kendall in ((worse, 0.9), (better, 0.1)):
        description = json.loads((folder / "model.json").read_text())
        description["provenance"]["figures"]["dev_kendall"] = kendall
        (folder / "model.json").write_text(json.dumps(description))
    push = "by-kendall", "--alias", "best"
    assert cli("push", better, *push).status == 0
    assert "its dev Pearson is" in cli("push", worse, *push).err
    assert "has no dev span F1" in cli("push", worse, *push, "--metric", "span_f1").err
    assert cli("push", worse, *push, "--metric", "kendall").status == 0


def test_versions_are_listed_and_an_alias_rolls_back(cli, refusal, singles, name):
    for folder in singles[:2]:
        cli("push", folder, name, "--alias", "champion")
    listed = {line.split()[0]: line for line in cli("models").out.splitlines()}
    assert "default" in listed[DEFAULT_MODEL] and "champion=2" in listed[f"models:/{name}"]
    _, second, first = cli("models", name).out.splitlines()
    assert second.split()[:2] == ["2", "champion"] and "finetune" in first
    assert f"dev Pearson {pearson(singles[0]):.3f}" in first
    assert provenance(singles[0])["data_fingerprint"][:10] in first
    assert f"mtqe alias {name} champion 2" in cli("alias", name, "champion", 1).err
    assert registry.find(f"models:/{name}@champion").number == 1
    assert "has no version 7" in refusal("alias", name, "champion", 7)
    assert "has no model called" in refusal("models", f"{name}x")

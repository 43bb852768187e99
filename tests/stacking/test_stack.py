import json
import shutil

import numpy as np
import pytest
from torch.nn.modules.module import register_module_forward_pre_hook

import mtqe
from mtqe.models.source.predictor import Predictor
from tests import hugging_face
from tests.support import columns, scores, train, write_lines


@pytest.fixture(scope="module")
def members(tmp_path_factory, model, finetuning, mono):
    """Two estimators on one predictor, with an XLM-R between them."""
    folder = tmp_path_factory.mktemp("members")
    second = train("finetune", finetuning, folder / "second", "model.encoder=transformer").model
    return [model, train("finetune", mono, folder / "mono").model, second]


@pytest.fixture
def stack(cli, text, tmp_path):
    def run(*arguments, out=tmp_path / "stack"):
        status, report, err = cli("stack", *arguments, "--dev", text / "dev", "--out", out)
        assert status == 0, err
        return out / "model", report

    return run


def described(folder):
    return json.loads((folder / "model.json").read_text())


def test_a_ridge_stack_scores_as_the_weighted_sum_of_its_members(stack, members, text):
    folder, report = stack(*members)
    pairs, description = columns(text, "dev")[:2], described(folder)
    weights = [member["weight"] for member in description["architecture"]["members"]]
    expected = weights @ np.array([scores(member, *pairs) for member in members])
    expected = (expected + description["label"]["offset"]).clip(0, description["label"]["highest"])
    assert scores(folder, *pairs) == pytest.approx(expected, abs=1e-6)
    assert (mtqe.load(folder).label, mtqe.load(folder).higher_is_better) == ("hter", False)
    assert "out of fold" in report
    assert all(f"{weight:.3f}" in report for weight in weights)


def test_given_weights_are_used_and_the_members_folders_are_not_needed(
    stack, members, text, tmp_path
):
    copies = [shutil.copytree(member, tmp_path / str(n)) for n, member in enumerate(members[:2])]
    folder, _ = stack(*copies, "--weights", "0.8:0.2")
    for copy in copies:
        shutil.rmtree(copy)
    pairs = columns(text, "dev")[:2]
    expected = [0.8, 0.2] @ np.array([scores(member, *pairs) for member in members[:2]])
    assert scores(folder, *pairs) == pytest.approx(expected, abs=1e-6)


def test_a_shared_predictor_is_stored_once_and_run_once(stack, members):
    folder, _ = stack(*members)
    assert len([*folder.rglob("predictor.safetensors")]) == 1
    assert len([*folder.rglob("estimator.safetensors")]) == 2
    runs, scorer = [], mtqe.load(folder)

    def count(module, inputs):
        runs.extend([module] if isinstance(module, Predictor) else [])

    with register_module_forward_pre_hook(count):
        scorer.score(["Close the file."], ["Datei schließen."])
    assert len(runs) == 1


def test_an_ensemble_can_be_stacked_again_with_a_limit(stack, members, tmp_path):
    first, _ = stack(*members[:2])
    second, report = stack(first, members[2], "--max-members", 1, out=tmp_path / "again")
    assert len(described(second)["architecture"]["members"]) == 1
    assert f"{first} #2" in report


def test_a_transquest_folder_joins_a_ridge_stack(stack, model, text, tmp_path):
    theirs = hugging_face.xlmr(tmp_path / "theirs", text, "XLMRobertaForSequenceClassification")
    (theirs / "model_args.json").write_text('{"max_seq_length": 80}')
    folder, _ = stack(model, theirs)
    shutil.rmtree(theirs)
    assert len(set(scores(folder, *columns(text, "dev")[:2]))) > 10


def test_the_same_command_is_finished_and_another_is_refused(stack, refusal, members, text):
    folder, report = stack(*members)
    assert stack(*members) == (folder, report)
    message = refusal("stack", *members[:2], "--dev", text / "dev", "--out", folder.parent)
    assert "holds another model" in message


def test_members_whose_labels_differ_in_meaning_are_refused(
    refusal, model, finetuning, text, tmp_path
):
    rows = ["\t".join(row) for row in zip(*columns(text, "train"), strict=True)]
    table = write_lines(tmp_path / "da.tsv", ["src\tmt\tz_mean", *rows])
    other = train("finetune", finetuning, tmp_path / "da", f"data={{train: {table}, dev: null}}")
    message = refusal("stack", model, other.model, "--dev", text / "dev", "--out", tmp_path / "out")
    assert "(hter, lower is better)" in message
    assert "(z_mean, higher is better)" in message


def test_mistakes_are_named(refusal, model, members, predictor, text, tmp_path):
    def message(*arguments, dev=text / "dev"):
        return refusal("stack", *arguments, "--dev", dev, "--out", tmp_path / "out")

    assert "has no estimator" in message(model, predictor)
    assert "given twice" in message(model, model)
    assert "each of 3 members" in message(*members, "--weights", "0.5:0.5")
    few = write_lines(tmp_path / "few.tsv", ["src\tmt\thter", "a\tb\t0.1", "c\td\t0.5"])
    assert "at least 20 different sources" in message(*members, dev=few)

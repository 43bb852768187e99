"""Each mistake gets exit status 2 and one line that names the cause, before any long work."""

import subprocess
import sys

import pytest

from mtqe.models.source.tokenizer import Tokenizer
from tests.support import write_lines


@pytest.fixture
def pretrain(refusal, pretraining, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Tokenizer, "train", lambda *_: pytest.fail("long work began"))

    def run(*overrides, out="run"):
        message = refusal("pretrain", pretraining, "--out", out, *overrides)
        assert not (tmp_path / "run").exists()
        return message

    return run


@pytest.fixture
def unequal(tmp_path):
    return write_lines(tmp_path / "a.en", "abc"), write_lines(tmp_path / "a.de", "ab")


def test_a_corpus_of_unequal_files(pretrain, unequal):
    message = pretrain("data.corpora=[sample/parallel, {source: a.en, target: a.de}]")
    assert "a.en has 3, a.de has 2" in message


@pytest.mark.parametrize("content", [[], ["src\tref"], ["", " "]])
def test_an_empty_corpus(pretrain, tmp_path, content):
    write_lines(tmp_path / "none.tsv", content)
    assert "none.tsv is empty" in pretrain("data.corpora=[none.tsv]")


@pytest.mark.parametrize(
    "override",
    ["data.corpora=[{source: gone, target: gone}]", "data.dev=gone", "data.leak_guard=[gone]"],
)
def test_a_missing_file(pretrain, override):
    assert "gone" in pretrain(override)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.layer=2", "model: 'layer' is not a setting. Did you mean 'layers'?"),
        ("optimiser.lr=1", "Did you mean 'optimizer'?"),
        ("model.objective=bert", "'source', 'expert' or 'masked'"),
        ("model.heads=3", "not a multiple of heads 3"),
        ("train.zero_stage=4", "train.zero_stage"),
        ("seed", "not of the form KEY=VALUE"),
    ],
)
def test_a_wrong_setting(pretrain, override, message):
    assert message in pretrain(override)


def test_a_misspelt_recipe(refusal):
    assert "Did you mean 'sample'?" in refusal("prepare", "smaple")


def test_scoring_with_a_predictor_alone(refusal, predictor, text):
    assert "predictor with no estimator" in refusal("score", text / "dev", "-m", predictor)


def test_scoring_unequal_or_missing_files(refusal, model, unequal):
    assert "a.de has 2" in refusal("score", "-s", unequal[0], "-t", unequal[1], "-m", model)
    assert "gone does not exist" in refusal("score", "-s", unequal[0], "-t", "gone", "-m", model)
    assert "both -s and -t" in refusal("score", "-s", unequal[0], "-m", model)


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("score -s a -t b --translation=c", "--translation or -t"),
        ("data label -t a -p b -p c", "--post-edit or -p"),
        ("evaluate --gold a --gold b c", "--gold"),
        ("pretrain sample --out a --out b", "--out"),
    ],
)
def test_a_repeated_option(refusal, arguments, option):
    assert f"{option} is given 2 times" in refusal(*arguments.split())


def test_evaluating_too_few_scores(refusal, text, tmp_path):
    few = write_lines(tmp_path / "few", [1, 2])
    assert "has 2 scores" in refusal("evaluate", "--gold", text / "dev", few)


def test_a_missing_extra_is_named_in_one_line():
    program = "import sys; sys.modules['webdataset'] = None; import mtqe.cli; mtqe.cli.main()"
    command = [sys.executable, "-c", program, "prepare", "sample"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == "mtqe: This needs webdataset. Install mtqe with its `train` extra.\n"


def test_an_unusable_output_folder(pretrain, unequal):
    assert "a.en is not a folder" in pretrain("data.tokenizer.vocab_size=99", out="a.en/run")

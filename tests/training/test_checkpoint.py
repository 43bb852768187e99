"""Checkpoints of several ranks, of which one rank's file is missing or damaged."""

import shutil
from contextlib import closing

import pytest
import torch

from mtqe import UserError
from mtqe.training import checkpoint
from mtqe.training.distributed import Ranks
from mtqe.training.pieces import Piece
from mtqe.training.run_folder import RunFolder
from tests.support import assert_same_run, metrics, train

SETTINGS = "train.checkpoint_every=2", "track=false"


def saver_of(folder, rank, resumed_step=0):
    return closing(checkpoint.Saver(folder, Ranks(torch.device("cpu"), rank, 2), resumed_step))


def save_half(saver, rank, saved):
    """Save the half of each tensor that one of two ranks holds."""

    def half(whole):
        middle = (whole.end + 1) // 2
        return whole.within(rank * middle, (rank + 1) * middle)

    parts = saved.weights, saved.optimizer_state, saved.best
    saver.save(saved.progress, *({name: half(*own) for name, own in one.items()} for one in parts))
    saver.collect_write(wait=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("step-*")}


@pytest.fixture(scope="module")
def stopped(pretraining, tmp_path_factory):
    """A run whose checkpoints of steps 2 and 4 were each written by two ranks."""
    out, steps = tmp_path_factory.mktemp("stopped"), []
    for stop_after in (1, 3):
        run = train("pretrain", pretraining, out, *SETTINGS, stop_after=stop_after)
        steps.append(checkpoint.load_newest(run.checkpoints)[0])
    shutil.rmtree(run.checkpoints)
    with saver_of(run.checkpoints, 0) as first, saver_of(run.checkpoints, 1) as second:
        for saved in steps:
            save_half(second, 1, saved)
            save_half(first, 0, saved)
    return out


@pytest.fixture
def run(stopped, tmp_path):
    return RunFolder(shutil.copytree(stopped, tmp_path / "run"))


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_run_goes_back_and_keeps_the_files_until_it_has_passed_them(
    run, pretraining, predictor, capsys, fault
):
    piece = run.checkpoints / "step-000000004.1-of-2.safetensors"
    if fault == "missing":
        piece.unlink()
    else:
        piece.write_bytes(piece.read_bytes()[:-1])
    before = contents(run.checkpoints)
    train("pretrain", pretraining, run.path, *SETTINGS, stop_after=2)
    assert f"{piece} is {fault}, so the run goes back to step 2." in capsys.readouterr().err
    assert checkpoint.newest_step(run.checkpoints) == 3
    assert contents(run.checkpoints).items() > before.items()
    train("pretrain", pretraining, run.path, *SETTINGS)
    assert metrics(run.path, "resumed_from") == {2: 2, 3: 3}
    assert_same_run(run.path, predictor.parent)
    assert [path.name for path in run.checkpoints.iterdir()] == ["step-000000006.safetensors"]


def test_a_run_with_no_whole_checkpoint_changes_nothing_until_one_is_restored(
    run, pretraining, predictor, refusal
):
    lost = {path: path.read_bytes() for path in run.checkpoints.glob("*.0-of-2.*")}
    for path in lost:
        path.unlink()
    before = contents(run.checkpoints), run.metrics.read_bytes(), run.recipe.read_bytes()
    for options in ([], ["--dry-run"]):
        message = refusal("pretrain", pretraining, "--out", run.path, *SETTINGS, *options)
        assert "step-000000004.0-of-2.safetensors is missing" in message
    assert "other settings" in refusal("pretrain", pretraining, "--out", run.path, "seed=7")
    assert (contents(run.checkpoints), run.metrics.read_bytes(), run.recipe.read_bytes()) == before
    for path, content in lost.items():
        path.write_bytes(content)
    train("pretrain", pretraining, run.path, *SETTINGS)
    assert metrics(run.path, "resumed_from")[4] == 4
    assert_same_run(run.path, predictor.parent)


def test_only_a_first_save_that_was_interrupted_lets_a_run_start_again(tmp_path):
    whole = {"weight": [Piece(0, torch.ones(4))]}
    saved = checkpoint.Checkpoint(checkpoint.TrainState(step=2), whole, {}, {})
    with saver_of(tmp_path, 0) as first, saver_of(tmp_path, 1) as second:
        save_half(first, 0, saved)
        nothing, warning = checkpoint.load_newest(tmp_path)
        assert nothing is None and "1-of-2.safetensors is missing, so the run starts" in warning
        save_half(second, 1, saved)
        first.collect_write()
    next(tmp_path.glob("*.1-of-2.*")).unlink()
    with pytest.raises(UserError, match="Every checkpoint"):
        checkpoint.load_newest(tmp_path)

"""The real command, with real torchrun agents."""

import os
import signal

import psutil
import pytest

from tests.launch.launcher import launched, ranks_of
from tests.support import assert_same_run, metrics, still_running, torchrun, train

pytestmark = pytest.mark.slow

ENDLESS = "--nodes", 2, "train.steps=100000"


def test_ctrl_c_leaves_no_process_and_the_same_command_resumes(pretraining, tmp_path):
    overrides = "train.steps=40", "train.eval_every=40"
    command = "pretrain", pretraining, tmp_path / "run", "--nodes", 2, *overrides
    with launched(*command) as launcher:
        launcher.until("all 2 nodes run on this machine")
        launcher.until("step 1/")
        processes = psutil.Process(launcher.pid).children(recursive=True)
        assert len(processes) >= 4  # An agent and a rank for each node.
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.finish() == 130
        assert not still_running(processes)
        assert "The same command again resumes" in launcher.said
    assert not (tmp_path / "run" / "model").exists()
    with launched(*command) as launcher:
        assert launcher.finish() == 0
    assert len(metrics(tmp_path / "run", "resumed_from")) == 1
    train("pretrain", pretraining, tmp_path / "alone", *overrides)
    expected = metrics(tmp_path / "alone", "loss")
    assert metrics(tmp_path / "run", "loss") == pytest.approx(expected, rel=1e-3)


def test_with_no_restarts_left_a_killed_rank_ends_the_job_and_names_a_log(pretraining, tmp_path):
    with launched("pretrain", pretraining, tmp_path, *ENDLESS, "launch.restarts=0") as launcher:
        launcher.until("step 1/")
        processes = psutil.Process(launcher.pid).children(recursive=True)
        ranks_of(tmp_path)[0].kill()
        assert launcher.finish() == 1
        assert f"failed; see {tmp_path}/logs/node-" in launcher.said
        assert not still_running(processes)


def test_the_nodes_end_when_the_launcher_is_killed(pretraining, tmp_path):
    with launched("pretrain", pretraining, tmp_path, *ENDLESS) as launcher:
        launcher.until("step 1/")
        processes = psutil.Process(launcher.pid).children(recursive=True)
        launcher.kill()
        assert not still_running(processes, seconds=120)


def test_the_script_runs_under_the_users_own_torchrun(pretraining, predictor, tmp_path):
    torchrun(2, "pretrain/train.py", pretraining, "--out", tmp_path)
    assert_same_run(tmp_path, predictor.parent, 2e-4)

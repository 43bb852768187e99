"""The real command, with real torchrun agents."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support import assert_same_run, metrics, still_running, torchrun, train


@contextmanager
def training(recipe, out, *overrides):
    """Yields the launcher and all processes under it, once they have taken a step."""
    command = [sys.executable, "-m", "mtqe", "pretrain", recipe, "--out", out, "--nodes", "2"]
    with subprocess.Popen(
        [*command, *overrides], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as launcher:
        try:
            said = [launcher.stderr.readline()]
            while said[-1] and not said[-1].startswith("step"):
                said.append(launcher.stderr.readline())
            assert "all 2 nodes run on this machine" in "".join(said)
            assert said[-1], said
            yield launcher, psutil.Process(launcher.pid).children(recursive=True)
        finally:
            launcher.kill()


def test_ctrl_c_leaves_no_process_and_the_same_command_resumes(pretraining, tmp_path):
    overrides = "train.steps=40", "train.eval_every=40"
    with training(pretraining, tmp_path / "run", *overrides) as (launcher, processes):
        assert len(processes) >= 4  # An agent and a rank for each node.
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait(120) == 130
        assert not still_running(processes)
        assert "The same command again resumes" in launcher.stderr.read()
    assert not (tmp_path / "run" / "model").exists()
    with training(pretraining, tmp_path / "run", *overrides) as (launcher, _):
        assert launcher.wait(300) == 0
    assert len(metrics(tmp_path / "run", "resumed_from")) == 1
    train("pretrain", pretraining, tmp_path / "alone", *overrides)
    expected = metrics(tmp_path / "alone", "loss")
    assert metrics(tmp_path / "run", "loss") == pytest.approx(expected, rel=1e-3)


def test_a_killed_rank_ends_the_job_and_names_a_log(pretraining, tmp_path):
    with training(pretraining, tmp_path, "train.steps=100000") as (launcher, processes):
        next(p for p in processes if p.cmdline()[3:4] == ["mtqe.launch.worker"]).kill()
        assert launcher.wait(120) == 1
        assert f"failed; see {tmp_path}/logs/node-" in launcher.stderr.read()
        assert not still_running(processes)


def test_the_nodes_end_when_the_launcher_is_killed(pretraining, tmp_path):
    with training(pretraining, tmp_path, "train.steps=100000") as (launcher, processes):
        launcher.kill()
        assert not still_running(processes, seconds=120)


def test_the_script_runs_under_the_users_own_torchrun(pretraining, predictor, tmp_path):
    torchrun(2, "pretrain/train.py", pretraining, "--out", tmp_path)
    assert_same_run(tmp_path, predictor.parent, 2e-4)


def test_lanes_that_the_nodes_cannot_share_are_refused_at_once(refusal, pretraining, tmp_path):
    message = refusal("pretrain", pretraining, "--out", tmp_path / "run", "--nodes", 4)
    assert "Set train.lanes to a multiple of 4" in message
    assert not (tmp_path / "run").exists()

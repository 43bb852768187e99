"""Helpers that tests in several folders share."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

import mtqe
from mtqe.config import load_recipe
from mtqe.errors import Stopped
from mtqe.evaluation.inputs import Annotations
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.launch import rank
from mtqe.models.source.predictor import Pairs
from mtqe.models.source.tokenizer import BOUNDARY
from mtqe.texts.ragged import Ragged
from mtqe.training.distributed import Ranks
from mtqe.training.reporters import Console
from mtqe.training.run_folder import RunFolder

ROOT = Path(__file__).parents[1]
VOCABULARY = 50
USERS_ENVIRONMENT = dict(os.environ)  # From before the tests got caches of their own.


def read_lines(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


def write_files(files):
    """Write each text to the file of its name, with any folders that it needs."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def numbers(data, column):
    return Annotations.read(data, column, DEFAULT_OPTIONS).numbers.tolist()


def columns(text, split):
    return [read_lines(text / f"{split}.{column}") for column in ("src", "mt", "hter")]


def scores(model, sources, translations):
    return [estimate.score for estimate in mtqe.load(model).score(sources, translations)]


def sentences(lengths, seed):
    rng = np.random.default_rng(seed)
    return [[*rng.integers(3, VOCABULARY, length).tolist(), BOUNDARY] for length in lengths]


def listed(ragged):
    return [ids.tolist() for ids in np.split(ragged.values, np.cumsum(ragged.lengths)[:-1])]


def pairs_of(sources, targets):
    return Pairs.of(Ragged.of(sources), Ragged.of(targets))


def train(stage, recipe, out, *overrides, ranks=None, stop_after=None, poison=(), track=False):
    """Train as one rank does. With `stop_after`, SIGTERM arrives once that step is reported.

    In the steps in `poison`, the first rank's loss is NaN. MLflow takes longer than a tiny run
    does, so it is left out unless `track` is set.
    """
    ranks = ranks or Ranks(torch.device("cpu"))

    class Poisoned(rank.Loop):
        def run(self):
            if poison and ranks.first:
                self.task.model.register_forward_hook(
                    lambda _, __, loss: loss * (math.nan if self.progress.step in poison else 1)
                )
            super().run()

    class Stopper(Console):
        def report(self, row):
            if row["step"] == stop_after:
                signal.raise_signal(signal.SIGTERM)

    job, run = rank.stage_module(stage), RunFolder(Path(out))
    overrides = [f"track={track}", *overrides]
    recipe = run.check(load_recipe(job.Recipe, stage, str(recipe), overrides))
    recipe, data, build = job.check(recipe, ranks.count)
    with run.claim(recipe, data) if ranks.first else nullcontext():
        ranks.barrier()  # Wait for the first rank to set the folder up.
        with patch.multiple(rank, Console=Stopper, Loop=Poisoned), suppress(Stopped):
            rank.train(stage, recipe, build, run, ranks)
    return run


def torchrun(ranks, *script, **environment):
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    subprocess.run(
        [*command, *script], cwd=ROOT, env=os.environ | environment, check=True, timeout=900
    )


def on_ranks(ranks, trainings):
    # An empty PATH holds no compiler.
    script = "-m", "tests.training.on_ranks", json.dumps(trainings, default=str)
    torchrun(ranks, *script, PATH="", CC="", CXX="")


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:  # It has ended since it was waited for.
        return False


def still_running(processes, seconds=0):
    deadline = time.monotonic() + seconds
    while True:
        alive = list(filter(_is_running, psutil.wait_procs(processes, timeout=0.1)[1]))
        if not alive or time.monotonic() > deadline:
            return alive


@contextmanager
def closed_port():
    """A port on loopback at which nothing answers."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]


def metrics(out, key):
    """The values of one metric in a run's folder, by step."""
    whole_lines = (Path(out) / "metrics.jsonl").read_text().split("\n")[:-1]
    rows = map(json.loads, whole_lines)
    return {row["step"]: row[key] for row in rows if row.get(key) is not None}


def weights(out):
    files = sorted((Path(out) / "model").glob("*.safetensors"))
    assert files
    return {file.name: load_file(file) for file in files}


def assert_same_run(out, expected, tolerance=0):
    """Gradient norms too, since Adam and Muon would both hide a wrong constant factor."""
    for key in ("loss", "grad_norm", "lr"):
        assert metrics(out, key) == pytest.approx(metrics(expected, key), rel=tolerance, abs=0)
    torch.testing.assert_close(weights(out), weights(expected), rtol=0, atol=tolerance)

"""A real Ray cluster, whose two nodes are network namespaces."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import columns, scores, write_lines

pytestmark = pytest.mark.slow

HEAD = "192.0.2.2:6379"


@pytest.fixture
def environment(tmp_path):
    """With these, Ray neither asks which cloud it is in nor reports its use."""
    write_lines(tmp_path / "ray_bootstrap_config.yaml", ["{}"])
    return os.environ | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PYTHONUNBUFFERED": "1",
    }


@contextmanager
def node(before, environment, *arguments):
    ray = Path(sys.executable).with_name("ray")
    command = [*before, ray, "start", "--block", "--num-cpus=1", "--object-store-memory=200000000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, *arguments], env=environment, **pipes, text=True) as process:
        try:
            assert any("Ray runtime started" in line for line in process.stdout)
            yield
        finally:
            process.terminate()


def test_two_nodes_score_as_one_process_though_one_cannot_see_the_model(
    network, environment, model, text, tmp_path
):
    first, second = (network.inside(network.add(name)) for name in ("oak", "elm"))
    own = shutil.copytree(model, tmp_path / "model")
    second += ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', own]
    sources, translations, _ = columns(text, "train")
    files = write_lines(tmp_path / "src", sources), write_lines(tmp_path / "mt", translations)
    command = [sys.executable, "-m", "mtqe", "score", "-s", files[0], "-t", files[1], "-m", own]
    head = "--head", "--node-ip-address=192.0.2.2", "--include-dashboard=false"
    with (
        node(first, environment, *head),
        node(second, environment, f"--address={HEAD}", "--node-ip-address=192.0.2.3"),
    ):
        spread = subprocess.check_output(
            [*first, *command, "--workers", "2"],
            env=environment | {"RAY_ADDRESS": HEAD},
            timeout=300,
        )
    alone = scores(model, sources, translations)
    assert [float(score) for score in spread.split()] == pytest.approx(alone, abs=2e-6)

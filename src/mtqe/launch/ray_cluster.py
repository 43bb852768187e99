"""Connect to the Ray cluster in RAY_ADDRESS, or to an embedded Ray that contacts nobody.

The embedded one lives in a process of its own: `python -m mtqe.launch.ray_cluster FOLDER`.
"""

import logging
import os
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from mtqe.errors import NodeFailed, UserError, first_line
from mtqe.files import atomically
from mtqe.launch.stopping import GRACE_SECONDS

ADDRESS_FILE = "address"
USER_HOME = "MTQE_USER_HOME"  # In an embedded Ray's processes, whose HOME is private.

_NO_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",  # It would report that reports are off.
}
# Ray's own limits would wait many minutes for a cluster that is down.
_IMPATIENT = {"RAY_NUM_REDIS_GET_RETRIES": "1", "RAY_py_gcs_connect_timeout_s": "5"}


def is_embedded() -> bool:
    return os.environ.get("RAY_ADDRESS", "") in ("", "local")


@contextmanager
def _embedded(log: Path) -> Iterator[str]:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Keeps its address on loopback.
    # Whoever can reach a Ray without a token can run code as its owner.
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    # Not under TMPDIR: a socket's whole path must fit in about a hundred bytes.
    home = Path(tempfile.mkdtemp(prefix="mtqe-", dir="/tmp"))
    # Without this file in its home, Ray asks the clouds' metadata addresses where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    private = {"HOME": str(home), USER_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
    with log.open("wb") as output:
        head = subprocess.Popen(
            [sys.executable, "-P", "-m", "mtqe.launch.ray_cluster", home],
            env=os.environ | private,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Out of Ctrl-C's reach.
        )
    try:
        while not (home / ADDRESS_FILE).exists():
            if head.poll() is not None:
                raise NodeFailed(f"Ray did not start; see {log}.")
            time.sleep(0.1)
        yield (home / ADDRESS_FILE).read_text()
    finally:
        head.communicate()


@contextmanager
def connected(log: Path) -> Iterator[None]:
    """Ray reads its settings when it is imported, so import it only inside this."""
    os.environ.update({**_IMPATIENT, **os.environ, **_NO_REPORTS})
    with _embedded(log) if is_embedded() else nullcontext(os.environ["RAY_ADDRESS"]) as address:
        import ray

        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            reason = first_line(error)
            raise UserError(f"Cannot join Ray at {address}. Check RAY_ADDRESS. {reason}") from None
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own in.
        try:
            yield
        finally:
            ray.shutdown()


def restore_home() -> None:
    """In a process that Ray started, so that the user's caches and credentials are found."""
    if home := os.environ.get(USER_HOME):
        os.environ["HOME"] = home


def true_on_any_node(question: Callable[[], bool]) -> bool:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def ask(node: str) -> "ray.ObjectRef":
        there = NodeAffinitySchedulingStrategy(node, soft=True)
        return ray.remote(num_cpus=0, scheduling_strategy=there)(question).remote()

    return any(ray.get([ask(node["NodeID"]) for node in ray.nodes() if node["Alive"]]))


def on_each_node(resource: str) -> list[float]:
    import ray

    return [node["Resources"].get(resource, 0) for node in ray.nodes() if node["Alive"]]


OBJECT_STORE_BYTES = 100 * 2**20  # Trials pass files, and Ray would set aside a third of memory.


def _run_head() -> None:
    """Hold an embedded Ray, and write its address in the folder.

    Ray is ended at the end of standard input, which comes even if the parent is killed. Ray by
    itself would then leave processes behind.
    """
    import psutil
    import ray

    folder = Path(sys.argv[1])
    try:
        context = ray.init(
            "local",
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=str(folder),
        )
        with atomically(folder / ADDRESS_FILE) as scratch:
            scratch.write_text(context.address_info["gcs_address"])
        sys.stdin.read()
    finally:
        descendants = psutil.Process().children(recursive=True)
        ray.shutdown()
        # Trials are among them, and are saving their checkpoints.
        for process in psutil.wait_procs(descendants, GRACE_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _run_head()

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

_ADDRESS_FILE = "address"
_USER_HOME = "MTQE_USER_HOME"  # Holds the real HOME, since an embedded Ray gets a private one.

_NO_USAGE_STATS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",  # Ray would report the opt-out itself.
}
# Ray's own limits would wait many minutes for a cluster that is down.
_SHORT_TIMEOUTS = {"RAY_NUM_REDIS_GET_RETRIES": "1", "RAY_py_gcs_connect_timeout_s": "5"}


def is_embedded() -> bool:
    return os.environ.get("RAY_ADDRESS", "") in ("", "local")


@contextmanager
def _embedded(log: Path) -> Iterator[str]:
    # Not under TMPDIR: a socket's whole path must fit in about a hundred bytes.
    home = Path(tempfile.mkdtemp(prefix="mtqe-", dir="/tmp"))
    # Without this file in its home, Ray asks the clouds' metadata addresses where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    env = {"HOME": str(home), _USER_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
    with log.open("wb") as output:
        head = subprocess.Popen(
            [sys.executable, "-P", "-m", "mtqe.launch.ray_cluster", home],
            env=os.environ | env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # So that Ctrl-C does not reach it.
        )
    try:
        while not (home / _ADDRESS_FILE).exists():
            if head.poll() is not None:
                raise NodeFailed(f"Ray did not start; see {log}.")
            time.sleep(0.1)
        yield (home / _ADDRESS_FILE).read_text()
    finally:
        head.communicate()


@contextmanager
def connected(log: Path) -> Iterator[None]:
    """Connect to Ray. It reads its settings on import, so import it only inside this context."""
    os.environ.update({**_SHORT_TIMEOUTS, **os.environ, **_NO_USAGE_STATS})
    if is_embedded():
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Keeps its address on loopback.
        # Whoever can reach a Ray without a token can run code as its owner.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    import ray

    with _embedded(log) if is_embedded() else nullcontext(os.environ["RAY_ADDRESS"]) as address:
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            reason = first_line(error)
            raise UserError(f"Cannot join Ray at {address}. Check RAY_ADDRESS. {reason}") from None
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has replaced the handler.
        try:
            yield
        finally:
            ray.shutdown()


def restore_home() -> None:
    """Restore HOME in a Ray worker, so that the user's caches and credentials are found."""
    if home := os.environ.get(_USER_HOME):
        os.environ["HOME"] = home


def true_on_any_node(predicate: Callable[[], bool]) -> bool:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def ask(node: str) -> "ray.ObjectRef":
        strategy = NodeAffinitySchedulingStrategy(node, soft=True)
        return ray.remote(num_cpus=0, scheduling_strategy=strategy)(predicate).remote()

    return any(ray.get([ask(node["NodeID"]) for node in ray.nodes() if node["Alive"]]))


def resource_per_node(resource: str) -> list[float]:
    """How much of a resource, such as "GPU", each live node has."""
    import ray

    return [node["Resources"].get(resource, 0) for node in ray.nodes() if node["Alive"]]


_OBJECT_STORE_BYTES = 100 * 2**20  # Trials pass files, yet Ray would reserve a third of memory.


def _run_head() -> None:
    """Run an embedded Ray, and write its address in the folder.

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
            object_store_memory=_OBJECT_STORE_BYTES,
            _temp_dir=str(folder),
        )
        with atomically(folder / _ADDRESS_FILE) as scratch:
            scratch.write_text(context.address_info["gcs_address"])
        sys.stdin.read()
    finally:
        descendants = psutil.Process().children(recursive=True)
        ray.shutdown()
        # The descendants include trials, which need time to save their checkpoints.
        for process in psutil.wait_procs(descendants, GRACE_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _run_head()

"""How a process learns that it should stop."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

GRACE_SECONDS = 30  # For the ranks to finish their step and save.

WARNING = signal.SIGUSR1  # By custom, what Slurm is asked to send before a job's time is up.
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, WARNING


@contextmanager
def stop_requests(*, impatient: bool = True) -> Iterator[Callable[[], bool]]:
    """Turn signals into a request to save and stop. If `impatient`, a second Ctrl-C cannot wait."""
    requested = threading.Event()

    def request(number: int, frame: object) -> None:
        if impatient and number == signal.SIGINT and requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    before = {number: signal.signal(number, request) for number in STOP_SIGNALS}
    try:
        yield requested.is_set
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def stop_with_parent(slack: float = 0) -> None:
    """Stop at the end of standard input, which comes even if the parent is killed."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS + slack)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

"""Share work out among the cores, and remember what is done, so that a killed job goes on."""

import json
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from multiprocessing import get_context, parent_process
from pathlib import Path
from typing import Any

from mtqe.errors import NodeFailed
from mtqe.files import atomically
from mtqe.training.machine import cores

MOST_WORKERS = 16  # One process reads the text, and cannot feed more.

Job = tuple[Path, Callable[[], Any]]  # Where its result is kept, as JSON, and the work.


def _once(receipt: Path, work: Callable[[], Any]) -> Any:
    if not receipt.exists():
        result = work()
        with atomically(receipt) as scratch:
            scratch.write_text(json.dumps(result))
    return json.loads(receipt.read_bytes())


def _follow_parent() -> None:
    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def results(jobs: Iterable[Job]) -> Iterator[Any]:
    """In order. Jobs are taken only as fast as they are done, and a lone one is done here."""
    jobs, workers = iter(jobs), min(cores(), MOST_WORKERS)
    first = list(islice(jobs, 2))
    if len(first) < 2 or workers == 1:
        yield from (_once(*job) for job in chain(first, jobs))
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _follow_parent)
    waiting: deque[Future[Any]] = deque()
    try:
        for receipt, work in chain(first, jobs):
            # Work that is done already is not worth sending to another process.
            waiting.append(pool.submit(_once, receipt, list if receipt.exists() else work))
            if len(waiting) > workers + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool:
        raise NodeFailed(
            "A worker was killed, perhaps for lack of memory. The same command again goes on."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)

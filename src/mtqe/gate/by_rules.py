"""Assessing batches by the rules alone, on several cores once the job proves large."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from mtqe.checks.flags import Reasons, reasons
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.gate.selection import Batch
from mtqe.scoring.assessment import Assessment
from mtqe.texts.segment import Segment

if TYPE_CHECKING:
    from mtqe.checks.glossary import Glossary

ROWS_BEFORE_WORKERS = 2_000  # A smaller job would be done before they had started.
_MOST_WORKERS = 4  # The one process that reads the files cannot keep more of them busy.
_BATCHES_AHEAD = 32

Assessed = tuple[Batch, list[Assessment]]

_workers_glossary: "Glossary | None" = None


def open_glossary(path: Path | None) -> "Glossary | None":
    if not path:
        return None
    from mtqe.checks.glossary import Glossary  # Its stemmers are slow to import.

    return Glossary(path, DEFAULT_OPTIONS)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _start_worker(glossary: Path | None) -> None:
    global _workers_glossary
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all, and the parent handles it.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _workers_glossary = open_glossary(glossary)


def _reasons_in_worker(segments: Sequence[Segment]) -> list[Reasons]:
    return reasons(segments, _workers_glossary)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _open_pool(glossary: Path | None) -> ProcessPoolExecutor | None:
    """Worker processes, or None where there is one core, or a sandbox allows no semaphores."""
    if (workers := min(usable_cores(), _MOST_WORKERS)) < 2:
        return None
    try:
        return ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(glossary,))
    except (OSError, NotImplementedError):
        return None


def _assessed(batch: Batch, found: Sequence[Reasons]) -> Assessed:
    return batch, list(map(Assessment, batch.segments, found))


def _in_workers(batches: Iterator[Batch], pool: ProcessPoolExecutor) -> Iterator[Assessed]:
    started: deque[tuple[Batch, Future[list[Reasons]]]] = deque()
    try:
        for batch in batches:
            started.append((batch, pool.submit(_reasons_in_worker, batch.segments)))
            while started and (len(started) > _BATCHES_AHEAD or started[0][1].done()):
                oldest, future = started.popleft()
                yield _assessed(oldest, future.result())
        for batch, future in started:
            yield _assessed(batch, future.result())
    finally:
        pool.shutdown(cancel_futures=True)


def assessed_by_rules(
    batches: Iterator[Batch], glossary_file: Path | None
) -> Generator[Assessed, None, None]:
    """Each batch with the assessments of its segments, in order."""
    glossary, rows = open_glossary(glossary_file), 0
    for batch in batches:
        yield _assessed(batch, reasons(batch.segments, glossary))
        was_small, rows = rows < ROWS_BEFORE_WORKERS, rows + len(batch.segments)
        if was_small and rows >= ROWS_BEFORE_WORKERS and (pool := _open_pool(glossary_file)):
            yield from _in_workers(batches, pool)

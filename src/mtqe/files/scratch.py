"""Scratch names for what is being written, and the removal of those that killed writers leave."""

import os
import platform
import re
import shutil
import signal
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_PREFIX = ".partial-"
# These end a process at once, so that no `finally` runs. Windows has no SIGHUP.
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

# The scratch paths in use, each with the id of its process, since a fork inherits this dict.
_in_use: dict[Path, int] = {}


@cache
def _machine() -> str:
    """A name for the machine or the container within which process ids are unique."""
    namespace = Path("/proc/self/ns/pid")
    number = namespace.stat().st_ino if namespace.exists() else 0
    return f"{zlib.crc32(f'{platform.node()} {number}'.encode()):08x}"


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)  # This sends no signal.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _remove_abandoned(folder: Path) -> None:
    """Remove the scratch of this machine's dead processes. Another machine's may be in use."""
    if os.name == "nt":  # There, `os.kill` cannot ask whether a process exists.
        return
    for scratch in folder.glob(f"{_PREFIX}{_machine()}.*"):
        process = re.search(r"\.(\d{1,9})-", scratch.name)
        if process and _has_ended(int(process[1])):
            with suppress(OSError):  # It may be another user's, or another writer is removing it.
                _remove(scratch)


def remove_scratch(folder: Path, name: str | None = None) -> None:
    """Remove the scratch of the file `name` in a folder, or of all files, from whichever machine.

    The caller must know that no writer is still running.
    """
    for scratch in folder.glob(f"{_PREFIX}*-*"):
        if name in (None, scratch.name.split("-", 2)[2]):
            _remove(scratch)


def _remove_and_end(number: int, _: object) -> None:
    """A signal handler that removes this process's scratch, and then lets the signal end it."""
    for scratch, process in list(_in_use.items()):
        if process == os.getpid():
            with suppress(OSError):
                _remove(scratch)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _cleaning_on_signals() -> Iterator[None]:
    """Remove the scratch in use before a signal ends the process, unless the program handles it."""
    numbers = []
    if threading.current_thread() is threading.main_thread():  # Only it may set a handler.
        numbers = [one for one in _ENDING_SIGNALS if signal.getsignal(one) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, _remove_and_end)
    try:
        yield
    finally:
        for number in numbers:
            if signal.getsignal(number) == _remove_and_end:
                signal.signal(number, signal.SIG_DFL)


@contextmanager
def scratch_beside(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a scratch path beside each path, and then remove whatever is left under those names."""
    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(folder)
    scratches = [
        path.with_name(f"{_PREFIX}{_machine()}.{os.getpid()}-{path.name}") for path in paths
    ]
    _in_use.update(dict.fromkeys(scratches, os.getpid()))
    with _cleaning_on_signals():
        try:
            yield scratches
        finally:
            for scratch in scratches:
                _remove(scratch)
                _in_use.pop(scratch, None)

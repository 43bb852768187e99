"""Progress and warnings go to standard error, and leave standard output to results."""

import sys
from contextlib import suppress
from typing import TextIO

_elsewhere: TextIO | None = None


def redirect(stream: TextIO) -> None:
    """For a process whose standard error is a log that nobody is watching."""
    global _elsewhere
    _elsewhere = stream


def say(message: str) -> None:
    # A closed terminal or pipe is no reason to lose a run.
    with suppress(OSError):
        print(message, file=_elsewhere or sys.stderr, flush=True)

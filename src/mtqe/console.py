"""Messages, progress and tables. Only results go to standard output, and the rest to stderr.

Whatever is printed may hold users' text, so it is first made `printable`.
rich is imported late, since it would double the time that `mtqe --help` takes.
"""

import io
import json
import re
import sys
import threading
import time
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Self, TextIO

from mtqe.errors import UserError
from mtqe.redaction import redacted

# A job that ends within this time shows no progress, on a terminal and in a log respectively.
SECONDS_BEFORE_BAR, SECONDS_BETWEEN_LINES = 1.0, 10.0
_LONGEST_QUOTE = 80  # Characters.

# What could end a line, move a terminal's cursor, reorder the line, or not stand in XML.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# The first character of what a CI service takes for a command: `::error::`, `##[error]` and so on.
_CI_COMMAND = re.compile(r"(?i)(?<!\w):(?=:[a-z-]+(?:::| ))|#(?=#(?:vso|teamcity)?\[)")

_redirected: TextIO | None = None
_running: list["Progress"] = []


def redirect(stream: TextIO) -> None:
    """Send messages to `stream`, in a process whose standard error is a log file."""
    global _redirected
    _redirected = stream


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal or a CI service would obey."""
    spaced = _CI_COMMAND.sub(r"\g<0> ", text)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], spaced)


def printable_lines(text: str) -> str:
    """Like `printable`, but with the text's line breaks and tabs kept."""
    lines = re.split(r"\r?\n", text)
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def say(message: str) -> None:
    """Print a message for the user to standard error, without the secrets of any URL."""
    # A closed terminal or pipe is no reason to lose a run.
    with suppress(OSError):
        print(printable_lines(redacted(message)), file=_redirected or sys.stderr, flush=True)


def show(result: object = "") -> None:
    """Print a result, to standard output."""
    print(printable_lines(str(result)))


def json_line(value: object) -> str:
    """A value as a line of JSON, which reads back unchanged and holds no CI command."""
    return _CI_COMMAND.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value))


def show_json(value: object) -> None:
    print(json_line(value))


def quoted(text: str) -> str:
    """The text in quotation marks, and cut short if it is long."""
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 1] + "…"
    return f'"{text}"'


def counted(count: int, noun: str) -> str:
    """A count with its noun in the singular or the plural, such as "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def table(rows: Sequence[Sequence[str]], numbers: Container[int] = ()) -> str:
    """The rows in aligned columns, as plain text. The columns in `numbers` are right-aligned."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(justify="right" if n in numbers else "left") for n in range(len(rows[0])))
    grid = Table.grid(*columns, padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=sys.maxsize, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


class Progress:
    """How far a long job is, with its rate and time left: a bar on a terminal, lines in a log.

    `total` may be an iterable of counts. They are added up on a thread, once the job proves long.
    """

    def __init__(self, title: str, total: int | Iterable[int] | None = None, unit: str = "rows"):
        from rich import progress
        from rich.console import Console

        self._title, self._unit, self._ended = title, unit, False
        self._uncounted = total if isinstance(total, Iterable) else None
        self._on_terminal = not _redirected and sys.stderr.isatty()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[status]}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=600,  # Batches are sorted by length, so the rate swings.
        )
        known_total = total if isinstance(total, int) else None
        self._id = self._bar.add_task(printable(title), total=known_total, status="")
        self._task = self._bar.tasks[0]
        wait = SECONDS_BEFORE_BAR if self._on_terminal else SECONDS_BETWEEN_LINES
        self._due = time.monotonic() + wait  # When progress is next shown.

    def __enter__(self) -> Self:
        _running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.remove(self)
        self._ended = True
        if self._bar.live.is_started:
            with suppress(OSError):  # As in `say`, the terminal may have been closed.
                self._bar.stop()

    def advance(self, count: float) -> None:
        self.update(self._task.completed + count)

    def update(self, done: float, total: float | None = None) -> None:
        """Record how much is done, and any new total, and show them if that is due."""
        self._bar.update(self._id, completed=done, total=total)
        if time.monotonic() < self._due:
            return
        if counts := self._uncounted:
            self._uncounted = None
            threading.Thread(target=self._add_up_total, args=[counts], daemon=True).start()
        if self._on_terminal:
            self._bar.update(self._id, status=self._status())
            with suppress(OSError):
                self._bar.start()
        else:
            self._due = time.monotonic() + SECONDS_BETWEEN_LINES
            say(f"{self._title}: {self._status()}")

    def _add_up_total(self, counts: Iterable[int]) -> None:
        total = 0
        with suppress(UserError):  # The job reports bad input, once it has got that far.
            for count in counts:
                if self._ended:
                    return
                total += count
            self._bar.update(self._id, total=total)

    def _status(self) -> str:
        done, total = self._task.completed, self._task.total
        rate = self._task.speed or done / max(self._task.elapsed or 0, 1e-3)
        amount = f"{min(done, total):,.0f} of {total:,.0f}" if total else f"{done:,.0f}"
        decimals = 1 if rate < 100 else 0
        status = f"{amount} {self._unit}, {rate:,.{decimals}f} {self._unit}/s"
        if total and rate:
            status += f", {timedelta(seconds=round(max(0, total - done) / rate))} left"
        return status


def advance(count: int) -> None:
    """Add `count` to the innermost `Progress` that is running, for code that has no hold of it."""
    if _running:
        _running[-1].advance(count)

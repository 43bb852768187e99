"""Long commands say how far they are: a bar on a terminal, and plain lines in a log."""

import io
import re
import sys
import time

import pytest

from mtqe import console
from mtqe.console import Progress, table


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(console, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(console, "SECONDS_BEFORE_BAR", 0)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_short_job_says_nothing(capsys):
    with Progress("Scoring", 2) as progress:
        progress.advance(2)
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_plain_lines_with_the_rate_and_the_time_left(at_once, capsys):
    with Progress("Scoring", 2000):
        console.advance(500)
    console.advance(1)  # The job is over.
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(r"Scoring: 500 of 2,000 rows, [\d,.]+ rows/s, 0:\d\d:\d\d left\n", err)


def test_a_terminal_gets_a_bar_and_a_name_stays_text(at_once, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with Progress("Scoring with [/bold]", 10) as progress:
        progress.advance(4)
        console.say("[red]a message")
    for part in ("Scoring with [/bold]", "━", "4 of 10 rows", "rows/s", "left", "[red]a message"):
        assert part in terminal.getvalue()


def test_a_total_that_takes_counting_comes_when_it_is_known(at_once, capsys):
    deadline, said = time.monotonic() + 30, ""
    with Progress("Scoring", iter([3, 0, 4])) as progress:
        while " of " not in said and time.monotonic() < deadline:
            progress.update(1)
            said = capsys.readouterr().err
    assert "1 of 7 rows" in said


@pytest.mark.parametrize("command", ["score", "filter", "evaluate", "calibrate"])
def test_each_command_counts_its_rows(at_once, cli, model, text, tmp_path, command):
    data, rows = ("sample/test", 300) if command == "calibrate" else (text / "dev", 60)
    arguments = {
        "score": [data, "-m", model],
        "filter": [data, "-m", model, "--best-share", 0.5, "-o", tmp_path / "kept"],
        "evaluate": ["--gold", data, "-m", model],
        "calibrate": [model, "--data", data, "--out", tmp_path],
    }
    status, out, err = cli(command, *arguments[command])
    assert status == 0
    assert re.search(rf"(?m)^Scoring.*: {rows} (of {rows} )?rows, [\d,.]+ rows/s", err)
    assert "rows/s" not in out


def test_a_table_aligns_its_columns_and_leaves_text_alone():
    rows = [["name", "n"], ["[bold]:smile:", "1,000"], ["中文", "2"]]
    assert table(rows, numbers=[1]).splitlines() == [
        "name               n",
        "[bold]:smile:  1,000",
        "中文               2",
    ]


def test_a_job_outlasts_its_terminal(at_once, monkeypatch):
    def closed(text):
        raise OSError(5, "Input/output error")

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with Progress("Scoring", 10) as progress:
        progress.advance(4)
        terminal.write = closed
        progress.advance(6)
    assert "4 of 10" in terminal.getvalue()
    assert sys.stderr is terminal

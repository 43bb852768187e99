"""Replacing a file, and reading JSON."""

import os
import signal
import subprocess
import sys

import pytest

from mtqe import UserError
from mtqe.files import atomically, parse_json, parse_versioned


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(tmp_path, mode):
    path = tmp_path / "a"
    path.touch()
    path.chmod(mode)
    with atomically(path) as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_a_file_is_synced_while_open_for_writing_as_windows_needs(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: written.append(os.write(descriptor, b"")))
    with atomically(tmp_path / "a") as scratch:
        scratch.write_text("new")
    assert (written, (tmp_path / "a").read_text()) == ([0], "new")


WRITER = """
import os, signal, sys
from pathlib import Path
from mtqe.files import together

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
number, steps, *paths = sys.argv[1:]
steps = iter(range(int(steps), -1, -1))

def step(event="", _=()):
    if event in ("", "os.rename", "os.remove") and next(steps, 1) == 0:
        os.kill(os.getpid(), int(number))

with together(list(map(Path, paths))) as scratches:
    for scratch in scratches:
        scratch.write_text("new")
    step()
    sys.addaudithook(step)
"""


def write_until(number, steps, paths):
    """Replace the files in a process that gets a signal after so many changes to the folder."""
    for path in paths:
        path.write_text("old")
    command = [sys.executable, "-c", WRITER, str(int(number)), str(steps), *paths]
    assert subprocess.run(command).returncode == -number


@pytest.mark.parametrize("steps", range(6))
def test_a_kill_leaves_no_new_file_beside_an_old_one(tmp_path, steps):
    paths = [tmp_path / name for name in ("kept.src", "kept.mt", "rejected.tsv")]
    write_until(signal.SIGKILL, steps, paths)
    assert {path.read_text() for path in paths if path.exists()} == {"new" if steps > 3 else "old"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_request_to_end_leaves_no_scratch(tmp_path, number):
    write_until(number, 0, [tmp_path / "a"])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_the_next_write_removes_only_a_dead_writers_scratch(tmp_path):
    write_until(signal.SIGKILL, 0, [tmp_path / "a"])
    (abandoned,) = tmp_path.glob(".partial-*")
    elsewhere = tmp_path / f".partial-another.{abandoned.name.rpartition('.')[2]}"
    elsewhere.touch()
    with atomically(tmp_path / "b") as running:
        running.touch()
        with atomically(tmp_path / "c") as scratch:
            scratch.touch()
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", "c", elsewhere.name}


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_json_is_refused(depth):
    assert parse_json("[" * 100 + "]" * 100)
    deep = "[" * depth + "]" * depth
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        parse_json(deep)
    with pytest.raises(UserError, match=r"model\.json is damaged"):
        parse_versioned(f'{{"format": 1, "a": {deep}}}'.encode(), 1, "model.json")

"""Replacing a file, and reading JSON."""

import os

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


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_json_is_refused(depth):
    assert parse_json("[" * 100 + "]" * 100)
    deep = "[" * depth + "]" * depth
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        parse_json(deep)
    with pytest.raises(UserError, match=r"model\.json is damaged"):
        parse_versioned(f'{{"format": 1, "a": {deep}}}'.encode(), 1, "model.json")

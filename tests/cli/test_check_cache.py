"""A second `mtqe check` with a model scores only what has changed."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mtqe.scoring import estimate_store
from mtqe.scoring.estimate_store import EstimateStore
from mtqe.scoring.torch_backend import TorchBackend
from tests.support import ROOT, write_lines

GRADED = ROOT / "tests/promises/format-2/models/graded"
ROWS = ["src\tmt", "Open the file.\tÖffne die Datei.", "Close it.\tSchließe es."]
OPTIONS = "job.tsv", "--max-risk", "0.01"
DATABASE = Path("cache/mtqe/estimates/estimates.sqlite")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_lines(Path("job.tsv"), ROWS)


@pytest.fixture
def check(cli, monkeypatch):
    """Run the check, and give its findings and the sources that the network was given."""
    start, scored = TorchBackend.start, []

    def recording(backend, segments):
        scored.extend(segment.source for segment in segments)
        return start(backend, segments)

    def run(model=GRADED, *options):
        scored.clear()
        status, out, _ = cli("check", *OPTIONS, "-m", model, *options)
        assert status == 0 and out.count("major_error") == 2
        return out, list(scored)

    monkeypatch.setattr(TorchBackend, "start", recording)
    return run


def test_only_changed_pairs_are_scored_again(check):
    findings, scored = check()
    assert len(scored) == 2 and check() == (findings, [])
    write_lines(Path("job.tsv"), [*ROWS[:2], "Close it.\tMach es zu."])
    assert check()[1] == ["Close it."]
    assert b"Close" not in DATABASE.read_bytes()


def test_the_key_is_the_models_content_and_precision(check):
    check()
    copy = shutil.copytree(GRADED, Path("copy"))
    assert check(copy)[1] == [] and len(check(copy, "--precision", "fp32")[1]) == 2
    with (copy / "model.json").open("a") as description:
        description.write("\n")
    assert len(check(copy)[1]) == 2


def test_with_nothing_changed_torch_is_not_imported(check):
    findings, _ = check()
    command = [sys.executable, "-X", "importtime", "-m", "mtqe", "check", *OPTIONS, "-m", GRADED]
    result = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert (
        result.stdout == findings and "mtqe.gate.by_model" in imported and "torch" not in imported
    )


def change_a_digit():
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute("UPDATE entries SET value = replace(value, '0.', '1.')")


@pytest.mark.parametrize("damage", [change_a_digit, lambda: DATABASE.write_bytes(b"x" * 5000)])
def test_a_damaged_cache_is_made_again(check, damage):
    first = check()
    damage()
    assert check() == first and check()[1] == []


def test_a_cache_that_cannot_be_written_only_costs_time(check, monkeypatch):
    monkeypatch.setattr(estimate_store, "_WAIT_SECONDS", 0)
    DATABASE.parent.parent.mkdir(parents=True)
    DATABASE.parent.touch()  # A file is in the way of the folder.
    first = check()
    DATABASE.parent.unlink()
    assert check() == first
    write_lines(Path("job.tsv"), [*ROWS[:2], "Close it.\tMach es zu."])
    with closing(sqlite3.connect(DATABASE)) as other_run:
        other_run.execute("BEGIN IMMEDIATE")
        assert check()[1] == check()[1] == ["Close it."]


def test_the_entries_used_longest_ago_make_room(monkeypatch):
    monkeypatch.setattr(estimate_store, "MOST_ENTRIES", 2)
    store = EstimateStore("model")
    for day, key in enumerate([b"a", b"b", b"c"]):
        monkeypatch.setattr(estimate_store, "_today", lambda day=day: day)
        store.put({key: day})
    store.get([b"a"])
    store.close()
    assert store.get([b"a", b"b", b"c"]) == {b"a": 0, b"c": 2}

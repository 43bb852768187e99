"""What no command's output may do: replace an input, be a file named `-`, or drive a terminal."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from mtqe.console import printable
from tests.support import ROOT, read_lines, write_lines

MODELS = ROOT / "tests/promises/format-2/models"
TABLE = ["src\tmt\thter", "The gate\tDas Tor\t0.1", "The bridge\t\t0.9"]
HOSTILE = "\x1b[2J\x9b ##[error] ##vso[task.complete] ::error::a"
RAW = "\x1b", "\x9b", "##[", "##vso[", "::error::"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a command in a folder that has an input of each kind."""
    monkeypatch.chdir(tmp_path)
    for name in ("mono", "backbone"):
        shutil.copytree(MODELS / name, name)
    for name in ("job.tsv", "old/job.tsv", "app/job.tsv"):
        Path(name).parent.mkdir(exist_ok=True)
        write_lines(Path(name), TABLE)
    write_lines(Path("terms.csv"), ["en,de", "gate,Tor"])
    write_lines(Path("app/prices.csv"), ["item,price"])
    write_lines(Path("app/messages_de.properties"), ["a=b"])
    for column, *cells in zip(*(line.split("\t") for line in TABLE), strict=True):
        write_lines(Path(f"dev.{column}"), cells)
    write_lines(Path("old/metrics.jsonl"), ['{"src": "a", "mt": "b", "hter": 0}'])
    Path("link.html").symlink_to("old/job.tsv")
    Path("hard.html").hardlink_to("old/job.tsv")
    return lambda command, *others: cli(*command.split(), *others)


@pytest.mark.parametrize(
    "command",
    [
        "check job.tsv --since old/job.tsv --report old/job.tsv",
        "check job.tsv --since old --report link.html",
        "check job.tsv --since old --report hard.html",
        "check job.tsv --glossary terms.csv --report terms.csv",
        "check app --report app/job.tsv",
        "check app --report app/prices.csv",
        "check app --report app/messages_de.properties",
        "check app --exclude job.tsv --report app/job.tsv",
        "check job.tsv -m mono --report mono/model.json",
        "score job.tsv -m mono -o mono/tokenizer.json",
        "score job.tsv -m mono -o backbone/config.json",
        "score job.tsv -m mono --glossary terms.csv -o terms.csv",
        "score job.tsv -m mono -o a.tsv --report a.tsv",
        "filter job.tsv -m mono --best-share 1 --rejected mono/network.safetensors",
        "filter -s dev.src -t dev.mt -m mono --best-share 1 -o dev",
        "compare -s dev.src dev.mt dev.hter -m mono --report dev.src",
        "compare dev -m mono --report dev.mt",
        "evaluate --gold dev -m mono --report dev.src",
        "evaluate --gold dev -m mono --report mono/model.json",
        "stack mono mono --dev old/metrics.jsonl --out old",
        "data label -t dev.mt -p dev.src -o dev.src",
    ],
)
def test_no_output_replaces_an_input(run, command):
    before = contents()
    status, _, err = run(command)
    assert status == 2 and "would overwrite" in err and contents() == before


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("filter job.tsv -m mono --best-share 1 -o kept.tsv --rejected -", "\t3\tempty\t"),
        ("score job.tsv -m mono -o scores.tsv --report -", "<!doctype html>"),
        ("score job.tsv -m mono -o -", "The gate\tDas Tor"),
        ("data label -t dev.mt -p dev.mt -o -", "0.0"),
    ],
)
def test_a_dash_is_standard_output(run, command, printed):
    status, out, _ = run(command)
    assert status == 0 and printed in out and not Path("-").exists()


@pytest.mark.parametrize(
    "command",
    [
        "filter job.tsv -m mono --best-share 1 --rejected -",
        "score job.tsv -m mono --report -",
        "check job.tsv --flags-only --report -",
        "compare -s dev.src dev.mt dev.hter -m mono --report -",
        "evaluate --gold dev -m mono --report -",
        "calibrate mono --data dev --out -",
        "stack mono mono --dev dev --out -",
    ],
)
def test_a_dash_is_refused_where_standard_output_cannot_serve(run, command):
    status, out, err = run(command)
    assert (status, out) == (2, "") and "standard output" in err and not Path("-").exists()


def test_kept_and_rejected_rows_are_replaced_together(run, monkeypatch):
    command = "filter -s dev.src -t dev.mt -m mono -o kept --rejected kept.tsv --best-share"
    run(command, 0)
    replace = Path.replace

    def interrupted(scratch, path):
        if path.name == "kept.mt":
            raise KeyboardInterrupt
        return replace(scratch, path)

    monkeypatch.setattr(Path, "replace", interrupted)
    assert run(command, 1).status == 130
    assert list(Path().glob("kept.*")) == [Path("kept.src")] and not any(Path().glob(".partial*"))
    assert read_lines(Path("kept.src")) == ["The gate"]


@pytest.mark.parametrize(
    "command",
    [
        "check NAME --flags-only",
        "check NAME --flags-only --format github",
        "check NAME --flags-only --format junit",
        "check missing/NAME --flags-only --format github",
        "compare NAME -m mono",
        "compare NAME -m mono --json",
        "evaluate --gold NAME NAME",
        "evaluate --gold NAME NAME --json",
        "score NAME -m mono --mean-by nothing",
        "score job.tsv NAME",
    ],
)
def test_users_text_is_never_printed_raw(run, command):
    name, columns = f"{HOSTILE}.jsonl", ("src", "mt", "system", "score", HOSTILE)
    rows = [
        (f"Wait {n} s {HOSTILE}", f"9 {system}\n{HOSTILE}", f"{HOSTILE}{system}", n, "")
        for n in range(3)
        for system in "ab"
    ]
    write_lines(Path(name), [json.dumps(dict(zip(columns, row, strict=True))) for row in rows])
    _, out, err = run("", *(word.replace("NAME", name) for word in command.split()))
    assert "task.complete" in out + err and not [raw for raw in RAW if raw in out + err]
    if command.startswith("compare") and "--json" in command:
        assert json.loads(out.splitlines()[0])["system"].startswith(HOSTILE)


def test_rows_are_exact_in_a_pipe_and_harmless_on_a_terminal(run, monkeypatch):
    write_lines(Path("job.tsv"), ["src\tmt", f"The gate\t{HOSTILE}"])
    assert f"The gate\t{HOSTILE}\t" in run("score job.tsv -m mono").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert f"The gate\t{printable(HOSTILE)}\t" in run("score job.tsv -m mono").out


def test_code_and_headings_are_printed_as_they_are():
    assert printable("std::error::Error ## Title") == "std::error::Error ## Title"

"""`score` and `filter` as processes: in pipes, killed, and on several workers."""

import gzip
import json
import subprocess
import sys
import time

import pytest
import torch

from mtqe import bulk
from mtqe.opening import open_model
from mtqe.scoring import torch_backend
from mtqe.texts.segment import Segment
from tests.support import columns, write_lines

MTQE = [sys.executable, "-m", "mtqe"]


@pytest.fixture(scope="module")
def lines(text):
    sources, translations, _ = columns(text, "train")
    pairs = (f"{sources[at % 200]} {at % 900}\t{translations[at % 150]}" for at in range(2500))
    return ["src\tmt", *pairs]


def test_a_pipe_is_answered_before_it_ends(model):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*MTQE, "score", "-m", model], text=True, **pipes) as process:
        for number in range(2):
            print(json.dumps({"id": number, "src": "a", "mt": "b"}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == number
    assert process.returncode == 0


def test_a_reader_that_leaves_early_causes_no_complaint(model, lines, tmp_path):
    command = [*MTQE, "score", write_lines(tmp_path / "in.tsv", lines), "-m", model]
    command.append("--lang-pair=en-de")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"src\tmt\tscore\tflags\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", [["score"], ["filter", "--best-share", "0.5"]], ids=str)
def test_a_killed_run_goes_on_and_ends_with_the_same_file(cli, model, lines, tmp_path, command):
    table, out = write_lines(tmp_path / "in.tsv", lines), tmp_path / "out" / "a.tsv.gz"
    command = [*command, "-m", model, "-o"]
    cli(*command, tmp_path / "unbroken.tsv.gz", table)
    journal = out.with_name(".a.tsv.gz.progress") / "chunks.jsonl"
    with subprocess.Popen([*MTQE, *command, out], stdin=subprocess.PIPE) as process:
        process.stdin.write("".join(f"{line}\n" for line in lines[:300]).encode())
        process.stdin.flush()
        while not (journal.exists() and journal.read_bytes().count(b"\n") == 3):
            assert process.poll() is None
            time.sleep(0.05)
        assert "Another run is writing" in cli(*command, out, table).err
        process.kill()
    with journal.open("ab") as file:
        file.write(b'{"format": 1, "chu')
    assert "after the 224 pairs" in cli(*command, out, table).err
    assert out.read_bytes() == (tmp_path / "unbroken.tsv.gz").read_bytes()
    assert len(gzip.decompress(out.read_bytes()).splitlines()) in (2501, 1251)
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(("change", "scored_again"), [(None, 76), ("row", 268), ("model", 300)])
def test_only_what_still_holds_is_reused(
    cli, model, lines, tmp_path, monkeypatch, change, scored_again
):
    lines, table = lines[:301], tmp_path / "in.tsv"
    command = "score", table, "-m", model, "-o", tmp_path / "out.tsv"
    write_lines(table, [*lines, "a\tb\tc"])
    assert cli(*command).status == 2
    if change == "row":
        lines[40] = "another\trow"
    write_lines(table, lines)
    counts, start = [], torch_backend.TorchBackend.start
    monkeypatch.setattr(
        torch_backend.TorchBackend,
        "start",
        lambda self, pairs: counts.append(len(pairs)) or start(self, pairs),
    )
    assert cli(*command, "--precision", "int8" if change == "model" else "auto").status == 0
    assert sum(counts) == scored_again


@pytest.mark.slow
def test_workers_give_what_one_process_does(cli, model, lines, tmp_path):
    command = ["score", write_lines(tmp_path / "in.tsv", lines), "-m", model, "--format", "scores"]
    spread = subprocess.check_output([*MTQE, *command, "--workers", "2", "--device", "cpu"])
    alone = [float(score) for score in cli(*command).out.split()]
    assert len(alone) == 2500
    assert [float(score) for score in spread.split()] == pytest.approx(alone, abs=2e-6)


def test_a_worker_that_cannot_see_the_model_scores_with_a_copy(model):
    worker, pair = bulk.Worker(torch.get_num_threads()), [Segment("Open it.", "Öffnen.")]
    assert not worker.sees(model / "elsewhere", bulk.folder_stamp(model))
    for name, block in bulk.blocks(model, 1000):
        worker.receive(name, block)
    worker.load("model", None, "cpu", "fp32")
    assert (
        worker.score(pair)
        == torch_backend.TorchBackend("model", open_model(str(model)), "cpu", "fp32").start(pair)()
    )


def test_help_imports_nothing_slow():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *MTQE[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    names = {line.split()[-1] for line in imports.splitlines()}
    assert "typer" in names
    assert not names & {"numpy", "pydantic", "torch"}

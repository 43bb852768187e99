"""A dry run refuses what the real run refuses, in the same words, and writes nothing."""

import shutil

import pytest
from filelock import FileLock

from mtqe import UserError
from mtqe.launch.hosts import Host
from mtqe.launch.start import start
from tests.support import read_lines, train, write_lines


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, finetuning):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def both_refuse(cli, tmp_path):
    def run(stage, recipe, *arguments):
        before = tree(tmp_path)
        dry = cli(stage, recipe, "--out", "run", *arguments, "--dry-run")
        assert tree(tmp_path) == before
        real = cli(stage, recipe, "--out", "run", *arguments)
        assert (dry.status, dry.out, real.status) == (2, "", 2)
        assert dry.err.partition("mtqe: ")[2] == real.err.partition("mtqe: ")[2]
        return dry.err

    return run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data.corpora=[nowhere.tsv]"], "nowhere.tsv"),
        (["data.corpora=[nowhere.tsv]", "--nodes", 2], "nowhere.tsv"),
        (["data.corpora=[{source: three, target: four}]"], "three"),
        (["data.corpora=[{source: three, target: three}]"], "Too few pairs"),
        (["data.leak_guard=[nowhere.tsv]"], "nowhere.tsv"),
        (["data.corpora=[]", "data.shards=nowhere"], "manifest.json is missing"),
        (["data.shards=."], "holds other files"),
        (["data.shards=three/shards"], "not a folder that you can write in"),
        (["data.tokenizer.vocab_size=32"], "Raise data.tokenizer.vocab_size"),
        (["train.lanes=1000"], "600 pairs cannot fill 1000 lanes"),
        (["--nodes", 32], "cannot fill 32 ranks"),
    ],
)
def test_a_pretraining_that_cannot_start(both_refuse, pretraining, tmp_path, arguments, message):
    write_lines(tmp_path / "three", ["one", "two", "three"])
    write_lines(tmp_path / "four", ["eins", "zwei", "drei", "vier"])
    assert message in both_refuse("pretrain", pretraining, *arguments)


@pytest.mark.parametrize("setting", ["data.train=nowhere.tsv", "init=nowhere"])
def test_a_finetuning_that_cannot_start(both_refuse, finetuning, setting):
    assert "nowhere" in both_refuse("finetune", finetuning, setting)


def test_a_folder_that_is_in_use_or_damaged_or_of_other_data(
    cli, both_refuse, pretraining, text, tmp_path
):
    for path in text.glob("parallel.*"):
        shutil.copy(path, tmp_path)
    command = "pretrain", pretraining, "data.corpora=[parallel]"
    run = train(*command[:2], "run", command[2], stop_after=1)
    with FileLock("run/.lock"):
        assert "Another run is using" in both_refuse(*command)
    shutil.rmtree("cache")
    assert cli(*command, "--out", "run", "--dry-run").status == 0
    for path in run.checkpoints.iterdir():
        path.write_bytes(b"")
    assert "Every checkpoint" in both_refuse(*command)
    write_lines(tmp_path / "parallel.pe", read_lines("parallel.pe")[::-1])
    assert "input files has changed" in both_refuse(*command)


@pytest.mark.parametrize("nodes", [1, 5])
def test_a_run_that_can_start(cli, pretraining, finetuning, tmp_path, nodes):
    for stage, recipe in (("pretrain", pretraining), ("finetune", finetuning)):
        status, printed, _ = cli(stage, recipe, "--out", "run", "--nodes", nodes, "--dry-run")
        assert status == 0
        assert ("--nnodes=5 --node-rank=4" if nodes > 1 else "in this process") in printed
    assert not tree(tmp_path)


@pytest.mark.slow
def test_a_host_must_see_the_inputs_and_share_the_folders(pretraining, tmp_path, monkeypatch):
    """The host is a process here, and the folder is swapped for another while it runs."""
    monkeypatch.setenv("SSH_CONNECTION", "127.0.0.1 1 127.0.0.1 22")
    for name in ("out", "shards"):
        (tmp_path / name).mkdir()

    def dry_run(lacking):
        class Lacking(Host):
            def command(self, timeout):
                script = 'mv "$0" away; mkdir "$0"; "$@"; rmdir "$0"; mv away "$0"'
                return ["sh", "-c", script, lacking, *super().command(timeout)]

        settings, hosts = ["data.shards=shards"], [Lacking("oak", "here")]
        start("pretrain", str(pretraining), settings, tmp_path / "out/run", 1, hosts, dry_run=True)

    (tmp_path / "unused").mkdir()
    dry_run("unused")
    for name in ("out", "shards"):
        with pytest.raises(UserError, match=f"oak cannot see or write in {tmp_path / name},"):
            dry_run(name)
    train("pretrain", pretraining, "other", "data.shards=shards")
    with pytest.raises(UserError, match="oak cannot read the run's inputs"):
        dry_run("shards")

"""Shards whose fingerprint has no version of the filters: all words were split at spaces."""

import json
from pathlib import Path

import pytest

from mtqe.config import load_recipe
from mtqe.datasets import sample
from mtqe.pretrain import filters, prepare
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.shards import Shards
from tests.support import ROOT, metrics, read_lines, train, write_lines

STORED = ROOT / "tests/promises/format-1"


def test_a_manifest_with_only_totals_prints_them():
    assert "300 0 0 0 0 0 0 300 all corpora" in " ".join(
        prepare.summary(Shards(str(STORED / "shards"))).split()
    )


def test_those_of_spaced_text_are_used_and_equal_new_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, rows in {"parallel": 300, "dev": 40}.items():
        for path in sample.prefix(split).parent.glob(f"{split}.*"):
            write_lines(Path(path.name), read_lines(path)[:rows])
    data = load_recipe(PretrainRecipe, "pretrain", str(STORED / "pretrain.yaml")).data
    older = prepare.find(data.model_copy(update={"shards": str(STORED / "shards")}))
    assert older.fingerprint == prepare.prepare_shards(data)[0].fingerprint


@pytest.mark.parametrize("named", [False, True], ids=["in the cache", "in a named folder"])
def test_those_of_chinese_serve_only_their_own_run(
    cli, pretraining, text, tmp_path, monkeypatch, named
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    spaced = zip(*(read_lines(text / f"parallel.{side}") for side in ("src", "pe")), strict=True)
    chinese = [
        (f"The bridge on road {n} is closed today.", f"{n}号路上的桥今天关闭") for n in range(50)
    ]
    corpus = write_lines(tmp_path / "zh.tsv", ["src\tref", *map("\t".join, [*spaced, *chinese])])
    settings = [f"data.corpora=[{corpus}]", "track=false"]
    settings += [f"data.shards={tmp_path}/named"] if named else []
    with monkeypatch.context() as patch:
        patch.setattr(filters, "has_unspaced_script", lambda _: False)
        fingerprint = prepare.fingerprint
        patch.setattr(prepare, "fingerprint", lambda inputs: fingerprint(inputs[:4]))
        train("pretrain", pretraining, tmp_path / "stopped", *settings, stop_after=2)

    assert cli("pretrain", pretraining, "--out", tmp_path / "stopped", *settings).status == 0
    assert metrics(tmp_path / "stopped", "resumed_from") == {3: 3}
    status, _, said = cli("pretrain", pretraining, "--out", tmp_path / "new", *settings)
    reports = [json.loads(path.read_text())["report"] for path in tmp_path.rglob("manifest.json")]
    kept = sorted(report["corpora"]["kept"] for report in reports)
    if named:
        assert (status, kept) == (2, [600])
        assert "Set data.shards to another folder" in said
    else:
        assert (status, kept) == (0, [600, 650])

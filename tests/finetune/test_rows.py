"""Which rows train a model, which measure it, and how the ranks share them."""

import json
from unittest.mock import patch

import numpy as np
import pytest
import torch

from mtqe import UserError
from mtqe.config import load_recipe, shipped_recipes
from mtqe.datasets import reader, sample
from mtqe.finetune import initial
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.task import build, check
from mtqe.models import loading
from mtqe.training.engine import TorchEngine
from mtqe.training.recipe import refuse_unused_settings
from tests.support import columns, write_lines


def recipe_of(path, *overrides):
    return load_recipe(FinetuneRecipe, "finetune", str(path), overrides)


def read(path, *overrides):
    return labelled_rows.read(recipe_of(path, *overrides))


def table(path, rows, header="src\tmt\thter"):
    return write_lines(path, [header, *("\t".join(map(str, row)) for row in rows)])


def test_all_translations_of_a_source_are_held_out_together(finetuning, tmp_path):
    rows = [(f"Source {n % 20}{'.' if n < 50 else ' .'}", f"t{n}", n / 100) for n in range(100)]
    found = read(finetuning, f"data.train={table(tmp_path / 't.tsv', rows)}", "data.dev=null")
    assert (len(found.train), len(found.dev)) == (80, 20)
    ours, theirs = ({one.strip(" .") for one in x.sources} for x in (found.train, found.dev))
    assert not ours & theirs


def test_no_source_of_dev_is_trained_on(finetuning, text):
    both = f"data.train=[{text}/train, {text}/dev]"
    assert len(read(finetuning, both).train) == 200
    assert len(read(finetuning, both, "data.disjoint_sources=false").train) == 260
    with pytest.raises(UserError, match="Every training row's source is in dev"):
        read(finetuning, f"data.train={text}/dev")


def test_dev_loses_the_rows_that_the_first_model_was_trained_on(finetuning, model, text, tmp_path):
    some = table(tmp_path / "some.tsv", list(zip(*columns(text, "train"), strict=True))[:30])
    recipe = recipe_of(finetuning, f"init={model}", f"data.dev=[{text}/dev, {some}]")
    real, seen = (
        labelled_rows.read_real(recipe.data, recipe.label),
        initial.open_init(recipe).seen(),
    )
    assert labelled_rows.complete(real, recipe, seen).dev.sources == columns(text, "dev")[0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ((-25, 0), (60, 100)),
        ((0, 100), (0, 1)),
        ((0, 1), (0, 100)),
        ((0, 1), (-2, 2)),
        ((1, 5), (0, 100)),
    ],
)
def test_labels_on_different_scales_are_refused(finetuning, tmp_path, ours, theirs):
    first, second = (
        table(tmp_path / f"{name}.tsv", [(f"{name}{x}", "t", x) for x in np.linspace(*ends, 30)])
        for name, ends in {"a": ours, "b": theirs}.items()
    )
    for overrides in (
        [f"data.train={first}", f"data.dev={second}"],
        [f"data.train=[{first},{second}]"],
    ):
        with pytest.raises(UserError, match="'hter' is on different scales"):
            read(finetuning, *overrides)


@pytest.mark.parametrize("theirs", [(85, 100), (100, 100), (0, 15)])
def test_better_or_worse_rows_are_on_the_same_scale(finetuning, tmp_path, theirs):
    paths = [
        table(
            tmp_path / f"{name}.tsv",
            [(f"{name}{n}", "t", x) for n, x in enumerate(np.linspace(*ends, 50))],
        )
        for name, ends in {"a": (20, 98), "b": theirs}.items()
    ]
    assert len(read(finetuning, f"data.train=[{paths[0]},{paths[1]}]", "data.dev=null").train) == 80


@pytest.mark.real_data
def test_real_sets_with_one_label_are_on_one_scale(finetuning):
    names = ",".join(f"mlqe-da/{pair}/dev" for pair in ("en-de", "ne-en", "ro-en"))
    assert len(read(finetuning, f"data.train=[{names}]", "data.dev=mlqe-da/en-zh/dev").dev) == 1000


def test_tags_in_a_json_list_are_learnt(finetuning, tmp_path):
    rows = [{"src": f"s{n}", "mt": "a b", "hter": n, "tags": ["OK", "BAD"]} for n in range(20)]
    path = write_lines(tmp_path / "tagged.jsonl", map(json.dumps, rows))
    found = read(finetuning, f"data.train={path}", "data.dev=null")
    assert found.heads == ["words"]
    assert set(found.train.spans) == {((2, 3),)}


def test_the_leak_guard_is_read_as_the_other_files_are(finetuning, tmp_path):
    rows = [(f"Größe {n}", "t", n % 10) for n in range(50)]
    for name, own in {"train": rows[:30], "dev": rows[30:], "guard": rows[:4]}.items():
        path = table(tmp_path / f"{name}.tsv", own, "German\tmt\thter")
        path.write_text(path.read_text(encoding="utf-8"), encoding="cp1252")
    data = f"train: {tmp_path}/train.tsv, dev: {tmp_path}/dev.tsv, encoding: cp1252"
    usual = write_lines(tmp_path / "usual.tsv", ["src", "Other"])
    guards = f"leak_guard: [{tmp_path}/guard.tsv, {usual}, sample/test]"
    assert len(read(finetuning, f"data={{{data}, source_column: German, {guards}}}").train) == 26


@pytest.mark.parametrize(
    "batch", sorted({recipe_of(n).train.batch_pairs for n in shipped_recipes("finetune")})
)
def test_a_batch_fills_as_many_ranks_as_it_has_pairs(finetuning, text, tmp_path, batch):
    """33 rows make batches that are all smaller than the recipe's."""
    rows = table(tmp_path / "t.tsv", list(zip(*columns(text, "train"), strict=True))[:33])
    recipe = recipe_of(finetuning, f"data.train={rows}", f"train.batch_pairs={batch}")
    check(recipe, batch)
    task, stream = build(recipe, torch.device("cpu"))
    shares = [next(stream.batches(rank, batch, 0))[0] for rank in range(batch)]
    (whole,) = next(stream.batches(0, 1, 0))
    assert sum(share.weight for share in shares) == whole.weight < batch
    torch.testing.assert_close(sum(map(task.model, shares)), task.model(whole))
    with pytest.raises(UserError, match=f"cannot fill {batch + 1} ranks"):
        check(recipe, batch + 1)


def test_a_run_reads_each_input_once(finetuning, text, tmp_path):
    guard = table(tmp_path / "guard.tsv", list(zip(*columns(text, "train"), strict=True))[:3])
    recipe = recipe_of(finetuning, f"data.leak_guard={guard}")
    with (
        patch.object(reader, "read", wraps=reader.read) as reading,
        patch.object(loading, "load", wraps=loading.load) as loading_model,
    ):
        check(recipe, 1).build(torch.device("cpu"))
    names = [call.args[0] for call in reading.call_args_list]
    assert names == [*recipe.data.train, *recipe.data.dev, str(guard)]
    assert loading_model.call_count == 1


def test_muon_leaves_the_heads_to_adamw(finetuning):
    dev = sample.prefix("dev")
    recipe = recipe_of(finetuning, f"data.train={dev}", "data.dev=null", "optimizer.name=muon")
    task, _ = build(recipe, torch.device("cpu"))
    moments = TorchEngine(
        task, recipe.optimizer, torch.device("cpu"), torch.float32
    ).optimizer.state
    by_adamw = {name.split(".")[-2] for name in moments if name.endswith("weight/exp_avg_sq")}
    assert by_adamw == {"head", "words"}


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("finetuning", "model.heads=2"),
        ("finetuning", "predictor.lr_scale=0.5"),
        ("finetuning", "data.held_out=0.1"),
        ("finetuning", "artificial.best_quantile=0.8"),
        ("mono", "model.kind=siamese encoder.head_lr_scale=2"),
        ("mono", "model.kind=siamese train.word_weight=2"),
    ],
)
def test_a_setting_with_no_effect_is_refused(request, refusal, tmp_path, recipe, setting):
    message = refusal(
        "finetune", request.getfixturevalue(recipe), "--out", tmp_path, *setting.split()
    )
    assert f"{setting.split()[-1].partition('=')[0]} has no effect" in message


@pytest.mark.parametrize("name", shipped_recipes("finetune"))
def test_no_shipped_recipe_has_one(name):
    refuse_unused_settings(recipe_of(name), name, [])

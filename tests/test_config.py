import pytest

from mtqe import UserError
from mtqe.config import load_recipe, shipped_recipes, to_yaml
from mtqe.datasets import catalog
from mtqe.launch.rank import stage_module
from tests.support import write_lines

SHIPPED = [(stage, name) for stage in ("pretrain", "finetune") for name in shipped_recipes(stage)]


def load(stage, name, *overrides):
    return load_recipe(stage_module(stage).Recipe, stage, str(name), overrides)


@pytest.mark.parametrize(("stage", "name"), SHIPPED)
def test_every_shipped_recipe_parses_and_survives_saving(stage, name, tmp_path):
    recipe = load(stage, name, r"data.dev='a\${b}'")
    assert load(stage, write_lines(tmp_path / "saved.yaml", [to_yaml(recipe)])) == recipe


def test_each_source_predictor_has_its_estimator():
    for name in shipped_recipes("pretrain"):
        if not load("pretrain", name).trains_an_encoder:
            assert load("finetune", name).init == f"runs/pretrain/{name}/model"


@pytest.mark.parametrize("name", ["source-en-de-cpu", "source-en-de-smt-cpu", "source-en-ru-cpu"])
def test_a_cpu_recipe_uses_only_public_sets_and_guards_dev_and_test(name):
    data, (dev,) = load("pretrain", name).data, load("finetune", name).data.dev
    assert {corpus.data for corpus in data.corpora + data.post_edits} <= set(catalog.names())
    assert {data.dev.data, *data.leak_guard} == {dev, dev.replace("/dev", "/test")} & {
        *catalog.names()
    }


def test_a_star_stands_for_a_corpus_of_each_language_pair():
    corpora = load(
        "pretrain", "sample", "data.corpora=[{data: godot/*/train, weight: 2}]"
    ).data.corpora
    assert len({corpus.stated_pair for corpus in corpora}) == len(corpora) == 16
    assert {corpus.weight for corpus in corpora} == {2}


def test_overrides_change_one_key_each():
    recipe = load("pretrain", "sample", "optimizer.lr=1e-4", "data.corpora=[a, b]")
    assert (recipe.optimizer.lr, recipe.optimizer.name) == (1e-4, "muon")
    assert [corpus.data for corpus in recipe.data.corpora] == ["a", "b"]


@pytest.mark.parametrize("content", ["model: {layers: 1", "- a list", "seed: 1\nseed: 2", ""])
def test_a_broken_recipe_is_named(tmp_path, content):
    with pytest.raises(UserError, match=r"broken\.yaml"):
        load("pretrain", write_lines(tmp_path / "broken.yaml", [content]))


def test_a_recipe_extends_a_file_beside_it_which_extends_a_shipped_one(tmp_path):
    (tmp_path / "bases").mkdir()
    base = ["extends: sample", "seed: 3", "model: {layers: '${seed}'}", "optimizer: {lr: 0.5}"]
    write_lines(tmp_path / "bases/sample.yaml", base)
    own = ["extends: bases/sample.yaml", "seed: 4", "data: {corpora: [a.tsv], dev: null}"]
    recipe = load("pretrain", write_lines(tmp_path / "own.yaml", own), "optimizer.lr=0.25")
    changes = "seed=4", "model.layers=4", "data.corpora=[a.tsv]", "data.dev=null"
    assert recipe == load("pretrain", "sample", *changes, "optimizer.lr=0.25")
    assert "extends" not in to_yaml(recipe)


def test_one_set_replaces_the_list_of_the_recipe_that_is_extended(tmp_path):
    own = ["extends: distill", "data: {train: {data: a.tsv, rows: 5}}"]
    (only,) = load("finetune", write_lines(tmp_path / "own.yaml", own)).data.train
    assert (only.data, only.rows, only.teacher) == ("a.tsv", 5, None)


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("sampel", r"own\.yaml: extends: 'sampel' is not a file .* Did you mean 'sample'"),
        ("missing.yaml", r"'missing\.yaml' is not a file .* A path starts at"),
        ("own.yaml", r"circle: \S+own\.yaml -> \S+own\.yaml"),
        ("other.yaml", r"circle: \S+own\.yaml -> \S+other\.yaml -> \S+own\.yaml"),
        ("[sample, other.yaml]", "the path of one recipe"),
        ("broken.yaml", r"broken\.yaml: "),
    ],
)
def test_a_base_that_cannot_be_extended_is_named(tmp_path, base, message):
    write_lines(tmp_path / "other.yaml", ["extends: ./own.yaml"])
    write_lines(tmp_path / "broken.yaml", ["model: {layers: 1"])
    with pytest.raises(UserError, match=message):
        load("pretrain", write_lines(tmp_path / "own.yaml", [f"extends: {base}"]))

"""`mtqe finetune from-builtin`: any model, trained further with no setting but its name."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

import mtqe
from mtqe.config import load_recipe
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.models.folder import read_verified
from mtqe.pretrain.recipe import PretrainRecipe
from tests import hugging_face
from tests.support import assert_same_run, columns, metrics, read_lines, scores, train, write_lines

STORED = Path(__file__).parents[1] / "promises"
MODELS = STORED / "format-2/models"
QUICK = "device=cpu", "precision=fp32", "track=false", "train.eval_every=1000"


def recipe_for(init, *overrides):
    return load_recipe(FinetuneRecipe, "finetune", "from-builtin", [f"init={init}", *overrides])


def adapt(init, table, out, *overrides, **options):
    settings = f"init={init}", f"data.train={table}", "data.dev=null", *QUICK, *overrides
    return train("finetune", "from-builtin", out, *settings, **options)


@pytest.fixture(scope="module")
def own(text, tmp_path_factory):
    """A user's table of HTER, with sources that no model has seen, each of them twice."""
    sources, translations, labels = (column[:40] for column in columns(text, "train"))
    lines = ["src\tmt\thter"]
    for number, row in enumerate(zip(sources, translations, labels, strict=True)):
        source, translation, label = row
        lines.append(f"{source} {number}\t{translation} {number}\t{label}")
        lines.append(f"{source} {number}\t{translation[:12]}\t0.9")
    return write_lines(tmp_path_factory.mktemp("own") / "own.tsv", lines)


@pytest.fixture(scope="module")
def on_hub(xlmr):
    cached = hugging_face.in_hub_cache(xlmr, "tests/adapting")
    yield "hf:tests/adapting"
    shutil.rmtree(cached.parents[1])


@pytest.fixture(scope="module")
def compact(mono, on_hub, tmp_path_factory):
    encoder = "encoder={frozen_embeddings: true, frozen_layers: 2, compact: true}"
    settings = f"init={on_hub}", encoder, "model.pooling=cls", "track=false"
    return train("finetune", mono, tmp_path_factory.mktemp("compact"), *settings).model


@pytest.mark.parametrize(
    ("name", "layers", "lora_rank", "frozen_layers", "lr"),
    [("large-1", 18, 16, 12, 3e-4), ("mlqe-1", 18, 16, 12, 3e-4), ("small-1", None, 0, 3, 9.1e-5)],
)
def test_a_built_in_model_gives_the_settings(name, layers, lora_rank, frozen_layers, lr):
    recipe = recipe_for(f"builtin:{name}")
    assert (recipe.model.layers, recipe.optimizer.lr) == (layers, lr)
    assert (recipe.encoder.lora_rank, recipe.encoder.frozen_layers) == (lora_rank, frozen_layers)


def test_what_the_user_sets_comes_first():
    recipe = recipe_for("builtin:small-1", "optimizer.lr=0.5", "encoder.frozen_layers=6")
    assert (recipe.optimizer.lr, recipe.encoder.frozen_layers) == (0.5, 6)
    assert recipe.encoder.frozen_embeddings and recipe.model.standardize


def test_no_recipe_has_to_repeat_the_architecture(predictor, text, tmp_path):
    large = ["init=builtin:large-1"]
    assert load_recipe(FinetuneRecipe, "finetune", "mono-small-cpu", large).model.layers == 18
    assert load_recipe(PretrainRecipe, "pretrain", "encoder-sample", large).model.layers == 18
    bare = write_lines(tmp_path / "a.yaml", [f"init: {predictor}", f"data: {{corpora: [{text}]}}"])
    assert load_recipe(PretrainRecipe, "pretrain", str(bare)).model.width == 20


@pytest.mark.parametrize(
    "name",
    [
        "format-1/mono",
        "format-2/models/graded",
        "format-2/models/siamese",
        "format-2/models/source",
        "format-2/models/predictor",
        "format-2/models/backbone",
    ],
)
def test_the_one_command_trains_any_model(cli, own, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli(
        "finetune", "from-builtin", "--init", STORED / name, "--train", own, *QUICK
    )
    assert status == 0, err
    assert "64 rows to train on, 16 for dev (held out)" in err and "left out, for" not in err
    run = Path(f"runs/finetune/from-builtin-{Path(name).name}-own")
    assert (mtqe.load(run).label, mtqe.load(run).higher_is_better) == ("hter", False)
    scored_before = Path(name).name not in ("predictor", "backbone")
    assert (0 in metrics(run, "dev_pearson")) == ("beat the starting model" in err) == scored_before
    if scored_before:
        before, after = (read_verified(one).architecture for one in (STORED / name, run / "model"))
        for head in ("words", "severity", "risk"):
            assert after[head] == before.get(head, False)


def test_an_ensemble_or_a_missing_model_is_named(refusal, own, tmp_path):
    command = "finetune", "from-builtin", "--train", own, "--out", tmp_path, "--init"
    assert f"mtqe stack {MODELS / 'ensemble'} --dev" in refusal(*command, MODELS / "ensemble")
    assert "The model absent does not exist" in refusal(*command, "absent")
    assert "Did you mean 'builtin:small-1'" in refusal(*command, "builtin:smal-1")


def stored_layers(model):
    names = load_file(model / "network.safetensors")
    assert not any("encoder.words" in name for name in names)
    return {name.split(".layers.")[1][0] for name in names if ".layers." in name}


def test_the_folder_holds_only_what_differs_from_the_backbone(compact, on_hub, own, tmp_path):
    once = adapt(compact, own, tmp_path / "once").model
    assert stored_layers(once) == {"2"}
    deeper = adapt(once, own, tmp_path / "twice", "encoder.frozen_layers=1")
    assert stored_layers(deeper.model) == {"1", "2"}
    assert mtqe.load(deeper.model).label == "hter"
    assert stored_layers(adapt(on_hub, own, tmp_path / "bare").model) == {"0", "1", "2"}


def test_adapters_grow_and_keep_what_they_have_learnt(mono, on_hub, text, own, tmp_path):
    narrow = f"init={on_hub}", "encoder={lora_rank: 2, frozen_layers: 2}", "optimizer.lr=0.05"
    before = train("finetune", mono, tmp_path / "narrow", *narrow).model
    wider = "encoder={lora_rank: 4, frozen_layers: 1, compact: true}", "optimizer.lr=1e-9"
    after = adapt(before, own, tmp_path / "wider", *wider).model
    assert stored_layers(after) == {"1", "2"}
    weights = load_file(after / "network.safetensors")
    assert {len(weight) for name, weight in weights.items() if ".down." in name} == {4}
    pairs = columns(text, "dev")[:2]
    assert np.corrcoef(scores(before, *pairs), scores(after, *pairs))[0, 1] > 0.9999


def test_a_model_that_training_does_not_beat_is_kept(cli, compact, own, text, tmp_path):
    """Dev's labels are the model's own scores, so that no step can do better."""
    pairs = columns(text, "dev")[:2]
    before = scores(compact, *pairs)
    lines = (f"{s}\t{t}\t{score}" for s, t, score in zip(*pairs, before, strict=True))
    dev = write_lines(tmp_path / "dev.tsv", ["src\tmt\thter", *lines])
    header, *rows = read_lines(own)
    marked = write_lines(tmp_path / "a.tsv", [f"{header}\tspans", *(f"{r}\t[0:3]" for r in rows)])
    data = "--train", marked, "--dev", dev, "--out", tmp_path / "run"
    _, _, err = cli("finetune", "from-builtin", "--init", compact, *data, *QUICK)
    assert "Training did not beat the starting model's dev Pearson 1.0000" in err
    assert np.corrcoef(before, scores(tmp_path / "run", *pairs))[0, 1] > 0.9999
    # The word head that these rows would have added was never trained.
    assert mtqe.load(tmp_path / "run").score(["a"], ["b"])[0].spans is None


def test_heads_without_labels_go_on_working(mono, text, tmp_path):
    """One word is a major error. Then HTER alone is learnt, which points the other way."""
    sources, translations, _ = columns(text, "train")
    lines = ["src\tmt\tz_mean\tspans\tseverities"]
    for source, translation in zip(sources, translations, strict=True):
        start = translation.find(" Sie ") + 1
        cells = f"-1\t[{start}:{start + 3}]\tmajor" if start else "1\t\t"
        lines.append(f"{source}\t{translation}\t{cells}")
    data = f"data.train={write_lines(tmp_path / 'rated.tsv', lines)}", "data.dev=null"
    steps = "train={steps: 80, eval_every: 80, log_every: 80, word_weight: 20}", "optimizer.lr=0.01"
    first = train("finetune", mono, tmp_path / "first", *data, *steps, "track=false").model
    pairs = columns(text, "dev")[:2]
    before = mtqe.load(first).score(*pairs)
    assert 10 < sum(bool(one.spans) for one in before) < 50

    edited = (
        f"{s}\t{t}\t{t.count(' die ') / 5}" for s, t in zip(sources, translations, strict=True)
    )
    hter = write_lines(tmp_path / "hter.tsv", ["src\tmt\thter", *edited])

    def changes(name, *overrides):
        model = adapt(first, hter, tmp_path / name, "train.epochs=4", *overrides).model
        assert read_verified(model).provenance["step"] > 0
        both = list(zip(before, mtqe.load(model).score(*pairs), strict=True))
        risk = np.mean([abs(old.risk - new.risk) for old, new in both])
        return risk, sum(old.spans != new.spans for old, new in both)

    risk, other_spans = changes("held")
    assert risk < 0.05 and other_spans <= 3
    assert risk < changes("left alone", "train.keep_weight=1e-9")[0] / 2


def test_post_edits_do_not_make_a_model_mark_every_right_row(text, tmp_path):
    """The edits fall on a word that the model cannot tell from the others."""
    pairs = list(zip(*columns(text, "train")[:2], strict=True))
    lines = ["src\tmt\thter\tspans"]
    for number, (source, translation) in enumerate(pairs):
        cells = "0.2\t[0:2]" if number % 2 else "0\t"
        lines.append(f"{source}\t{translation}\t{cells}")
    table = write_lines(tmp_path / "edited.tsv", lines)
    settings = f"data.dev={table}", "data.disjoint_sources=false", "train.steps=4"

    def marked_share(name, *overrides):
        model = adapt(MODELS / "graded", table, tmp_path / name, *settings, *overrides).model
        right = mtqe.load(model, precision="fp32").score(*zip(*pairs[::2], strict=True))
        return np.mean([bool(one.spans) for one in right])

    assert marked_share("default") <= 0.12  # A tenth, and the two rows that lie on the thresholds.
    assert marked_share("by MCC", "train.false_alarms=null") > 0.5


def test_a_resumed_run_still_knows_where_it_started(compact, own, tmp_path, capsys):
    whole = adapt(compact, own, tmp_path / "whole", "train.log_every=1")
    adapt(compact, own, tmp_path / "parts", "train.log_every=1", stop_after=2)
    capsys.readouterr()
    parts = adapt(compact, own, tmp_path / "parts", "train.log_every=1")
    assert f"dev Pearson {metrics(whole.path, 'dev_pearson')[0]:.4f}" in capsys.readouterr().err
    assert_same_run(parts.path, whole.path)


def test_a_run_of_an_earlier_release_resumes_with_its_own_settings(own, tmp_path):
    """The recipe then gave any model adapters and their learning rate, and dropped heads."""
    earlier = "encoder={lora_rank: 2, frozen_embeddings: false, head_lr_scale: 1}"
    settings = earlier, "optimizer.lr=0.0003", "train.keep_weight=0", "train.log_every=1"
    whole = adapt(MODELS / "graded", own, tmp_path / "whole", *settings)
    stopped = adapt(MODELS / "graded", own, tmp_path / "stopped", *settings, stop_after=2)
    identity = json.loads((stopped.path / "run.json").read_text())
    for key in ("keep_weight", "false_alarms"):
        del identity["recipe"]["train"][key]
    (stopped.path / "run.json").write_text(json.dumps(identity))
    adapt(MODELS / "graded", own, stopped.path, "train.log_every=1")
    assert_same_run(stopped.path, whole.path)

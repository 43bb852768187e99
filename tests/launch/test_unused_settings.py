import pytest

from tests.support import metrics, train


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["model.mask_every=8"], "model.mask_every has no effect without model.objective=masked"),
        (["registry={name: a, force: true}"], "registry.force has no effect"),
        (["data.pairs_per_copy=10"], "data.pairs_per_copy has no effect"),
        (["train={epochs: 1}"], "train.epochs has no effect unless train.steps=null"),
        (["data.corpora=[]", "data.shards=made", "data.leak_guard=[a]"], "data.leak_guard has no"),
        (["data.shards=s3://a/b", "data.filters.max_words=9"], "data.filters.max_words has no"),
    ],
)
def test_a_setting_with_no_effect_is_refused(refusal, pretraining, tmp_path, settings, message):
    assert message in refusal("pretrain", pretraining, "--out", tmp_path, *settings)
    assert message in refusal("prepare", pretraining, *settings)


def test_fine_tuning_refuses_the_shared_ones(refusal, finetuning, tmp_path):
    assert "no effect" in refusal("finetune", finetuning, "--out", tmp_path, "registry.force=true")


@pytest.mark.parametrize(
    "settings",
    [
        ["model.mask_every=4"],
        ["model.mask_every=8", "model.objective=masked"],
        ["train.epochs=2", "train.steps=null"],
    ],
)
def test_a_default_or_a_setting_in_use_passes(cli, pretraining, predictor, tmp_path, settings):
    assert cli("pretrain", pretraining, "--out", tmp_path, "--dry-run", *settings).status == 0


def test_a_run_that_holds_one_resumes_and_its_recipe_repeats_it(cli, pretraining, tmp_path):
    settings = "model.mask_every=8", "registry.force=true", "track=false"
    run = train("pretrain", pretraining, tmp_path / "run", *settings, stop_after=2)
    assert cli("pretrain", pretraining, "--out", run.path, *settings).status == 0
    assert metrics(run.path, "resumed_from") == {3: 3}
    assert cli("pretrain", run.recipe, "--out", tmp_path / "again").status == 0

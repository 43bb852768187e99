import pytest

from mtqe import UserError
from mtqe.models.folder import describe
from mtqe.training import checkpoint
from tests.support import assert_same_run, metrics, train


@pytest.mark.parametrize(
    ("stage", "overrides"),
    [
        ("pretrain", ["optimizer.name=adamw"]),
        ("pretrain", ["model.objective=masked"]),
        ("finetune", []),
        ("finetune", ["predictor.frozen=false"]),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one_with_dropout_on(
    stage, overrides, pretraining, finetuning, tmp_path
):
    recipe = pretraining if stage == "pretrain" else finetuning
    overrides = [*overrides, "model.dropout=0.2", "train.steps=18", "train.eval_every=4"]
    train(stage, recipe, tmp_path / "unbroken", *overrides)
    for stop_after in (4, 14, None):
        run = train(stage, recipe, tmp_path / "resumed", *overrides, stop_after=stop_after)
    assert metrics(run.path, "resumed_from") == {5: 5, 15: 15}
    assert_same_run(run.path, tmp_path / "unbroken")
    assert not run.checkpoints.exists()


def test_a_killed_run_goes_on_from_its_last_checkpoint(pretraining, tmp_path, predictor):
    run = train("pretrain", pretraining, tmp_path, "train.checkpoint_every=2", stop_after=4)
    newest = checkpoint.saved(run.checkpoints)[-1]
    newest.write_bytes(newest.read_bytes()[:1000])
    with pytest.raises(UserError, match=f"{newest.name} is damaged"):
        train("pretrain", pretraining, tmp_path)
    newest.unlink()
    with run.metrics.open("a") as file:
        file.write('{"step": 6, "lo')
    train("pretrain", pretraining, tmp_path)
    assert metrics(tmp_path, "resumed_from") == {4: 4}
    assert_same_run(tmp_path, predictor.parent)


def test_the_best_weights_on_dev_are_kept_and_patience_ends_the_run(finetuning, tmp_path):
    overrides = "train.steps=400", "train.eval_every=2", "train.patience=3"
    run = train("finetune", finetuning, tmp_path, *overrides)
    pearson = metrics(tmp_path, "dev_pearson")
    best = max(pearson, key=pearson.get)
    assert describe(run.model).provenance["step"] == best == max(pearson) - 6


def test_a_diverged_run_says_so_and_leaves_no_model(pretraining, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        train("pretrain", pretraining, tmp_path, "optimizer.lr=1e30")
    assert not (tmp_path / "model").exists()

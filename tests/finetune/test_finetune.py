import numpy as np
import pytest

import mtqe
from mtqe.metrics import sentence_metrics
from mtqe.models.folder import read_verified
from mtqe.models.source.predictor import Predictor
from tests.support import assert_same_run, columns, metrics, scores, train, write_lines


@pytest.fixture
def graded(text, tmp_path):
    """A table whose labels run from 0 to 100, where higher is better."""
    rows = zip(*columns(text, "train"), strict=True)
    lines = [f"{source}\t{mt}\t{100 - 100 * float(hter)}" for source, mt, hter in rows]
    return write_lines(tmp_path / "graded ${x}: #1.tsv", ["Source\tTranslation\tScore", *lines])


@pytest.mark.parametrize(
    ("objective", "overrides"),
    [
        ("source", []),
        ("expert", ["model.encoder=transformer"]),
        ("masked", ["predictor.frozen=false"]),
    ],
)
def test_the_saved_model_gives_its_dev_figure(
    objective, overrides, pretraining, finetuning, text, tmp_path
):
    start = train("pretrain", pretraining, tmp_path / "start", f"model.objective={objective}").model
    overrides = [*overrides, f"init={start}", "train.eval_every=1", "model.dropout=0.1"]
    run = train("finetune", finetuning, tmp_path / "run", *overrides)
    sources, translations, labels = columns(text, "dev")
    figures = sentence_metrics(scores(run.model, sources, translations), np.array(labels, float))
    best = max(metrics(run.path, "dev_pearson").values())
    assert figures["pearson"] == pytest.approx(best, abs=1e-4)
    before, after = (read_verified(m).files["predictor.safetensors"] for m in (start, run.model))
    assert (before != after) == ("predictor.frozen=false" in overrides)


def test_long_pairs_pad_no_others_and_the_steps_stay_the_same(
    with_long_pairs, tmp_path, monkeypatch
):
    settings = "predictor.frozen=false", "train.centering=0.9"
    apart = train("finetune", with_long_pairs, tmp_path / "apart", *settings)
    monkeypatch.setattr("mtqe.finetune.stream.MOST_PADDED_TOKENS", 10**6)
    whole = train("finetune", with_long_pairs, tmp_path / "whole", *settings)
    assert_same_run(apart.path, whole.path, 2e-4)
    ours, theirs = (min(metrics(run.path, "real_token_share").values()) for run in (apart, whole))
    assert ours > 0.6 and theirs < 0.3


@pytest.mark.parametrize(("most", "dev_rows"), [("null", 60), (25, 25), (1000, 60)])
def test_a_frozen_predictor_reads_each_pair_once(finetuning, tmp_path, monkeypatch, most, dev_rows):
    seen, forward = [], Predictor.forward

    def counting(self, pairs):
        seen.append(len(pairs.target_layout.lengths))
        return forward(self, pairs)

    monkeypatch.setattr(Predictor, "forward", counting)
    settings = "train.steps=30", "train.eval_every=10", f"data.dev_rows={most}"
    train("finetune", finetuning, tmp_path, *settings)
    assert sum(seen) == 200 + dev_rows


def test_scores_come_back_in_the_users_units(cli, finetuning, graded, text, tmp_path):
    arguments = "finetune", finetuning, "--train", graded, "--out", tmp_path / "run"
    status, _, err = cli(*arguments, "label.higher_is_better=true")
    assert status == 0
    assert "160 rows to train on, 40 for dev (held out)" in err
    scorer = mtqe.load(tmp_path / "run" / "model")
    assert (scorer.label, scorer.higher_is_better) == ("Score", True)
    assert 60 < np.mean(scores(tmp_path / "run" / "model", *columns(text, "dev")[:2])) < 100


def test_guarded_sources_are_not_trained_on(cli, refusal, finetuning, text, tmp_path):
    sources = columns(text, "train")[0]
    guard = write_lines(
        tmp_path / "test.tsv", ["src\tmt", *(f"{s.upper()}\tx" for s in sources[:9])]
    )
    left = sum(source not in sources[:9] for source in sources)
    arguments = "finetune", finetuning, "--out"
    status, _, err = cli(*arguments, tmp_path / "some", f"data.leak_guard={guard}")
    assert (status, f"{left} rows to train on, 60 for dev" in err) == (0, True)
    assert "Every" in refusal(*arguments, tmp_path / "all", f"data.leak_guard={text}/train")


def test_an_unknown_labels_direction_is_asked_for(refusal, finetuning, graded, tmp_path):
    message = refusal("finetune", finetuning, "--train", graded, "--out", tmp_path / "run")
    assert "label.higher_is_better" in message


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["0.1", "n/a", "0.3"], "line 3: 'n/a' is not a number"),
        (["0.1", "", "0.3"], "line 3: '' is not a number"),
        (["0.1", "nan", "0.3"], "line 3: 'nan' is not a number"),
        (["0.5"] * 20, "do not have two different values"),
        ([], "has no rows"),
    ],
)
def test_bad_labels_are_named(refusal, finetuning, tmp_path, labels, message):
    path = write_lines(
        tmp_path / "bad.tsv", ["src\tmt\thter", *(f"a{n}\tb\t{x}" for n, x in enumerate(labels))]
    )
    assert message in refusal("finetune", finetuning, "--train", path, "--out", tmp_path / "run")


@pytest.mark.parametrize("name", ["\t", "Total\t", "Mittelwert\t", "Sum\t2"])
def test_a_row_of_totals_is_not_trained_on(refusal, finetuning, tmp_path, name):
    path = write_lines(tmp_path / "sum.tsv", ["src\tmt\thter", "a\tb\t1", "c\td\t2", f"{name}\t3"])
    message = refusal("finetune", finetuning, "--train", path, "--out", tmp_path / "run")
    assert "line 4 has a label but no pair of texts" in message


def test_a_missing_predictor_says_what_to_do(refusal, finetuning, tmp_path):
    message = refusal("finetune", finetuning, "--init", tmp_path / "no", "--out", tmp_path / "run")
    assert "Pretrain it first" in message


def test_a_trained_estimator_is_trained_further(finetuning, model, text, tmp_path):
    run = train("finetune", finetuning, tmp_path, f"init={model}", "optimizer.lr=1e-9", "seed=1")
    pairs = columns(text, "dev")[:2]
    assert np.corrcoef(scores(run.model, *pairs), scores(model, *pairs))[0, 1] > 0.9999


@pytest.mark.parametrize("knows_its_direction", [True, False])
def test_a_trained_models_scores_start_on_the_new_labels_scale(
    finetuning, text, tmp_path, knows_its_direction
):
    first = train("finetune", finetuning, tmp_path / "first", "train.steps=40").model
    sources, translations, _ = columns(text, "train")
    labels = 70 - 20 * np.array(scores(first, sources, translations))
    if not knows_its_direction:  # As in a TransQuest model.
        stored = first / "model.json"
        stored.write_text(stored.read_text().replace('better": false', 'better": null'))
    lines = (f"{s}\t{t}\t{x}" for s, t, x in zip(sources, translations, labels, strict=True))
    table = write_lines(tmp_path / "rated.tsv", ["src\tmt\tscore", *lines])
    data = f"data.train={table}", f"data.dev={table}", "data.disjoint_sources=false"
    settings = f"init={first}", "label.higher_is_better=true", "train.steps=1"
    run = train("finetune", finetuning, tmp_path / "second", *data, *settings)
    assert metrics(run.path, "dev_mae")[0] < labels.std() / 20


@pytest.mark.parametrize("kind", ["finetuning", "mono"])
def test_a_model_is_turned_round_for_a_label_that_points_the_other_way(
    request, kind, text, tmp_path
):
    recipe, pairs = request.getfixturevalue(kind), columns(text, "dev")[:2]
    first = train("finetune", recipe, tmp_path / "first").model
    overrides = f"init={first}", "optimizer.lr=1e-9", "label.higher_is_better=true"
    second = train("finetune", recipe, tmp_path / "second", *overrides).model
    assert np.corrcoef(scores(first, *pairs), scores(second, *pairs))[0, 1] < -0.99

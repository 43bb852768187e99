import json
from itertools import islice

import numpy as np
import pytest
import torch

from mtqe import UserError
from mtqe.config import load_recipe
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.finetune.task import build
from tests.support import columns, metrics, train, write_lines


def read(recipe, *overrides):
    return labelled_rows.read(load_recipe(FinetuneRecipe, "finetune", str(recipe), overrides))


def made(rows, name):
    return rows.train.take(rows.train.by_group()[name])


@pytest.fixture
def z_scores(text, tmp_path):
    """Overrides for labels from -3 to 1, where higher is better."""
    lines = [
        f"{s}\t{t}\t{1 - n % 5}"
        for n, (s, t, _) in enumerate(zip(*columns(text, "train"), strict=True))
    ]
    table = write_lines(tmp_path / "z.tsv", ["src\tmt\tz_mean", *lines])
    return f"data.train={table}", "data.dev=null"


def test_parallel_pairs_get_the_best_label(finetuning, text, z_scores):
    parallel = f"artificial.parallel={{data: {text}/parallel, count: 50}}"
    assert made(read(finetuning, parallel), "parallel").labels.tolist() == [0] * 50
    assert made(read(finetuning, parallel, *z_scores), "parallel").labels.tolist() == [1] * 50
    first, second = (made(read(finetuning, parallel, f"seed={n}"), "parallel") for n in (0, 1))
    assert first.sources != second.sources


def test_a_parallel_pair_counts_a_tenth_in_the_loss_and_in_its_centering(finetuning, text):
    parallel = f"artificial.parallel={{data: {text}/parallel, count: 50}}"
    settings = parallel, "train.batch_pairs=250", "train.centering=0.5"
    recipe = load_recipe(FinetuneRecipe, "finetune", str(finetuning), settings)
    task, stream = build(recipe, torch.device("cpu"))
    (batch,) = next(stream.batches(0, 1, 0))
    targets, weights = batch.score_targets.numpy(), batch.score_weights.numpy()
    assert sorted(weights) == pytest.approx([0.1] * 50 + [1] * 200)
    assert set(targets[weights < 1]) == {targets.min()}
    with torch.no_grad():
        errors = task.model.network(batch.parts[0])["score"].numpy() - targets
        centered = errors - 0.5 * (weights @ errors) / 205
        assert float(task.model(batch)) == pytest.approx(weights @ centered**2, rel=1e-4)


def test_an_outlier_is_not_the_best_label(finetuning, text, tmp_path):
    rows = [f"s{n}\tt\t{label}" for n, label in enumerate([*[-1, 0, 1] * 20, 9])]
    table = write_lines(tmp_path / "z.tsv", ["src\tmt\tz_mean", *rows])
    settings = f"artificial.parallel={{data: {text}/parallel, count: 1}}", "data.dev=null"
    found = read(finetuning, f"data.train={table}", "data.held_out=0.05", *settings)
    assert (found.label.highest, made(found, "parallel").labels.tolist()) == (9, [1])


@pytest.mark.parametrize(("steps", "opening"), [("null", 3), (4, 2)])
def test_synthesized_rows_come_first_and_once(finetuning, tmp_path, steps, opening):
    table = write_lines(tmp_path / "made.tsv", ["src\tmt\thter", *["a\tb\t9"] * 150])
    settings = f"artificial.synthesized={{data: {table}, count: 150}}", "train.batch_pairs=50"
    recipe = load_recipe(
        FinetuneRecipe, "finetune", str(finetuning), [*settings, f"train.steps={steps}"]
    )
    _, stream = build(recipe, torch.device("cpu"))

    def targets(start):
        return [
            batch.score_targets.tolist()
            for (batch,) in islice(stream.batches(0, 1, start), 12 - start)
        ]

    whole = targets(0)
    assert [min(one) > 10 for one in whole] == [max(one) > 10 for one in whole]
    assert [min(one) > 10 for one in whole] == [True] * opening + [False] * (12 - opening)
    assert all(targets(start) == whole[start:] for start in (1, 3, 8))
    assert stream.steps_in(2) == opening + 8


def test_hter_is_kept_or_spread_over_another_label(finetuning, tmp_path, z_scores):
    table = write_lines(tmp_path / "made.tsv", ["src\tmt\thter", "a\tb\t0.25"])
    override = f"artificial.synthesized={{data: {table}, count: 1}}"
    assert made(read(finetuning, override), "synthesized").labels.tolist() == [0.25]
    assert made(read(finetuning, override, *z_scores), "synthesized").labels.tolist() == [0]


def test_damaged_pairs_get_bad_labels_and_leave_the_scale_alone(finetuning, z_scores):
    plain, mixed = (read(finetuning, *z_scores, f"artificial.damaged.share={s}") for s in (0, 0.25))
    damaged = made(mixed, "damaged")
    assert set(mixed.train.weights) == {1, 0.15}
    assert len(damaged) == 40
    assert np.median(damaged.labels) < 0 and damaged.labels.max() < plain.train.labels.max()
    assert all(damaged.spans)
    assert mixed.label == plain.label
    assert mixed.dev.sources == plain.dev.sources
    assert not set(damaged.sources) & set(mixed.dev.sources)


def test_a_source_in_dev_is_never_drawn(finetuning, text):
    corpora = f"[{text}/dev, {text}/parallel]"
    rows = read(finetuning, f"artificial.parallel={{data: {corpora}, count: 600}}")
    assert not set(rows.train.sources) & set(rows.dev.sources)
    assert rows.notes[-1].startswith("60 rows were not drawn from")
    with pytest.raises(UserError, match="asks for 601 rows, but there are only 600"):
        read(finetuning, f"artificial.parallel={{data: {corpora}, count: 601}}")


@pytest.mark.parametrize("kind", ["finetuning", "mono"])
def test_every_kind_of_estimator_trains_on_them(request, kind, tmp_path):
    overrides = "artificial.damaged.count=100", "train.steps=null", "train.batch_pairs=50"
    train("finetune", request.getfixturevalue(kind), tmp_path, *overrides)
    assert max(metrics(tmp_path, "loss")) == (200 + 100) / 50


def test_synthesized_text_comes_back_as_it_was(cli, finetuning, tmp_path):
    source, good = (
        write_lines(tmp_path / "s", ["- Yes.", ""]),
        write_lines(tmp_path / "r", ["=Ja", ""]),
    )
    out = tmp_path / "made.csv"
    result = cli("data", "synthesize", "-s", source, "-r", good, "-t", good, "-o", out)
    assert "1 rows have a blank source or reference" in result.err
    rows = made(
        read(finetuning, f"artificial.synthesized={{data: {out}, count: 1}}"), "synthesized"
    )
    assert (rows.sources, rows.translations) == (["- Yes."], ["=Ja"])


def test_data_with_no_amount_or_on_another_scale_is_refused(finetuning, z_scores, tmp_path):
    table = write_lines(tmp_path / "made.tsv", ["src\tmt\thter", "a\tb\t25"])
    data = f"artificial.synthesized.data={table}"
    with pytest.raises(UserError, match="synthesized needs a `count` or a `share`"):
        read(finetuning, data)
    with pytest.raises(UserError, match="line 2: hter is 25, and not from 0 to 1"):
        read(finetuning, data, "artificial.synthesized.count=1", *z_scores)


def test_only_the_named_kinds_of_damage_are_made(finetuning):
    rows = made(read(finetuning, "artificial.damaged={count: 100, kinds: [number]}"), "damaged")
    marked = [
        text[slice(*span)] for text, (span,) in zip(rows.translations, rows.spans, strict=True)
    ]
    assert 5 < len(marked) < 100 and all(map(str.isdigit, marked))


def test_the_broad_mix_says_what_is_left_out_and_of_what_kind_an_error_is(finetuning, text):
    damaged = f"data: {text}/parallel, count: 100, ranking_weight: 1"
    rows = made(read(finetuning, f"artificial.damaged={{{damaged}, mix: broad}}"), "damaged")
    bad, good = (rows.take(half) for half in np.split(np.arange(len(rows)), 2))
    assert set(good.source_spans) == set(good.spans) == {()}
    assert 5 < sum(map(bool, bad.source_spans)) < 50
    categories = {span.category for spans in bad.spans for span in spans or ()}
    assert categories >= {"mistranslation", "omission", "addition", "fluency"}
    for setting in ("kinds: [preamble]", "weights: {preamble: 1}"):
        with pytest.raises(UserError, match="'preamble' needs `mix: broad`"):
            read(finetuning, f"artificial.damaged={{{damaged}, {setting}}}")


def test_a_kinds_weight_sets_how_often_it_is_made(finetuning):
    damaged = "artificial.damaged={count: 100, kinds: [copied, empty]}"
    rows = made(read(finetuning, damaged, "artificial.damaged.weights.empty=20"), "damaged")
    assert rows.translations.count("") > 90
    with pytest.raises(UserError, match="leaves no kind of error"):
        read(finetuning, damaged, "artificial.damaged.weights={copied: 0, empty: 0}")


def test_a_run_with_the_first_releases_damage_goes_on(cli, refusal, finetuning, text, tmp_path):
    settings = "artificial.damaged.count=20", "track=false"
    train("finetune", finetuning, tmp_path, *settings, stop_after=2)
    identity = json.loads((tmp_path / "run.json").read_text())
    del identity["recipe"]["artificial"]["damaged"]["kinds"]
    (tmp_path / "run.json").write_text(json.dumps(identity | {"data": "of other damaged rows"}))
    command = "finetune", finetuning, "--out", tmp_path, *settings
    other = f"data.train=[{text}/train, {text}/train]"
    assert "other settings or data" in refusal(*command, other)
    assert cli(*command).status == 0
    assert metrics(tmp_path, "resumed_from") == {3: 3}

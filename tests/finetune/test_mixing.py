"""Sets with different labels in one run, contrasts among its rows, and its long pairs."""

import json

import numpy as np
import pytest
import torch
from scipy import stats

import mtqe
from mtqe import UserError
from mtqe.config import load_recipe
from mtqe.finetune import distillation, task
from mtqe.finetune import rows as labelled_rows
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.labels.labelled import LabelledPairs
from mtqe.models import loading
from mtqe.models.paragraphs import Parts
from mtqe.texts.spans import Span
from tests.support import ROOT, columns, scores, train, write_lines

GRADED = ROOT / "tests/promises/format-2/models/graded"
ROWS = 40
Z_SCORES = np.linspace(-1, 2, ROWS)
PENALTIES = np.arange(ROWS) ** 2


def table(path, column, labels, pairs=("en-de",), sources=ROWS):
    rows = [
        f"{pair}\t{path.stem} {n % sources}\t{pair} {n}\t{label * (1 + pairs.index(pair))}"
        for pair in pairs
        for n, label in enumerate(labels)
    ]
    return write_lines(path, [f"lp\tsrc\tmt\t{column}", *rows])


@pytest.fixture
def read(mono, tmp_path):
    """Reads a mix of the direct assessments and other sets."""
    da, dev = (table(tmp_path / f"{name}.tsv", "z_mean", Z_SCORES) for name in ("da", "dev"))

    def run(*sets, first=str(da), dev=str(dev)):
        data = {"train": [first, *sets], "dev": dev}
        overrides = [f"data.{key}={json.dumps(value, default=str)}" for key, value in data.items()]
        return labelled_rows.read(load_recipe(FinetuneRecipe, "finetune", str(mono), overrides))

    return run


def test_another_label_gets_the_first_ones_scale_and_direction_in_each_pair(read, tmp_path):
    mqm = table(tmp_path / "mqm.tsv", "penalty", PENALTIES, ("en-de", "en-ru"))
    rows = read({"data": mqm, "column": "penalty", "higher_is_better": False, "weight": 0.5})
    expected = Z_SCORES.mean() - Z_SCORES.std() * stats.zscore(PENALTIES)
    assert rows.train.labels == pytest.approx([*Z_SCORES, *expected, *expected])
    assert list(rows.train.weights) == [1] * ROWS + [0.5] * 2 * ROWS
    assert (rows.label.name, rows.label.higher_is_better) == ("z_mean", True)


def test_another_seed_takes_other_rows(read, tmp_path):
    other = table(tmp_path / "other.tsv", "z_mean", Z_SCORES)
    first, again, second = (
        read({"data": other, "rows": 10, "seed": seed}).train.sources for seed in (0, 0, 1)
    )
    assert first == again != second


def test_ranks_even_out_a_skewed_label(read, tmp_path):
    hter = table(tmp_path / "edits.tsv", "hter", PENALTIES / PENALTIES.max())
    rows = read({"data": hter, "normalize": "rank"})
    assert rows.train.labels[ROWS:] == pytest.approx(Z_SCORES[::-1])


def test_a_yes_or_no_label_teaches_both_the_score_and_the_risk(read, tmp_path):
    critical = table(tmp_path / "critical.tsv", "critical", ["ERR", "NOT"] * (ROWS // 2))
    rows = read({"data": critical})
    assert rows.train.labels[ROWS] < rows.train.labels[ROWS + 1]
    assert list(rows.train.major_errors[ROWS : ROWS + 2]) == [1, 0] and rows.heads == ["risk"]
    assert np.isnan(rows.train.major_errors[:ROWS]).all()


def test_where_every_set_is_normalised_the_label_is_a_z_score(read, tmp_path):
    sets = [
        {"data": table(tmp_path / f"{name}.tsv", "hter", PENALTIES / 2000), "normalize": "z"}
        for name in ("train", "held")
    ]
    rows = read(first=sets[0], dev=sets[1])
    assert (rows.label.name, rows.label.higher_is_better) == ("z_mean", True)
    assert rows.dev.labels == pytest.approx(-stats.zscore(PENALTIES))


def test_a_sample_takes_every_source_before_a_second_translation_of_any(read, tmp_path):
    systems = table(tmp_path / "systems.tsv", "z_mean", Z_SCORES, ("en-de", "en-ru"), sources=10)
    taken = read({"data": systems, "rows": 10}).train.take(np.arange(ROWS, ROWS + 20))
    assert len(set(zip(taken.sources, taken.lang_pairs, strict=True))) == 20


def test_a_sampled_pair_gets_the_mean_of_its_ratings(read, tmp_path):
    twice = write_lines(tmp_path / "twice.tsv", ["src\tmt\tz_mean", "a\tb\t1", "a\tb\t-0.5"])
    assert list(read({"data": twice, "rows": 5}).train.labels[ROWS:]) == [0.25]


def test_dev_sets_of_one_language_pair_are_evaluated_apart(read, tmp_path):
    sets = [{"data": table(tmp_path / name, "z_mean", Z_SCORES)} for name in ("a.tsv", "b.tsv")]
    assert list(read(dev=sets).dev_groups) == ["a.tsv/en-de", "b.tsv/en-de"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"column": "penalty"}, "Is a higher 'penalty' a better translation"),
        ({"column": "penalty", "higher_is_better": False, "normalize": "none"}, "the other way"),
        ({"colum": "penalty"}, "Did you mean 'column'"),
        ({"column": "penalty", "weight": 0}, "greater than 0"),
    ],
)
def test_an_unclear_set_is_refused(read, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        read({"data": table(tmp_path / "mqm.tsv", "penalty", PENALTIES), **settings})


def test_a_label_of_the_other_direction_is_never_mixed_in_as_it_is(read, tmp_path):
    with pytest.raises(UserError, match="the other way"):
        read({"data": table(tmp_path / "edits.tsv", "hter", PENALTIES / 2000), "normalize": "none"})


def contrasts(text):
    damaged = f"data: {text}/parallel, count: 60, ranking_weight: 1, in_source: 0.5, backwards: 0.5"
    return f"artificial.damaged={{{damaged}}}"


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_damaged_row_is_always_trained_beside_its_good_pair(mono, text, ranks):
    recipe = load_recipe(FinetuneRecipe, "finetune", str(mono), [contrasts(text)])
    _, stream = task.build(recipe, torch.device("cpu"))
    seen = 0
    for rank in range(ranks):
        batches = stream.batches(rank, ranks, 0)
        for (batch,), _ in zip(batches, range(stream.steps_in(1)), strict=False):
            good, bad = batch.score_targets[batch.contrasts].T
            assert (good < bad).all()  # The label is HTER.
            assert not batch.head_targets["risk"][batch.contrasts[:, 0]].any()
            seen += len(good)
    assert seen == 60


def test_errorless_parallel_pairs_have_no_wrong_word_and_no_risk(mono, text):
    parallel = f"artificial.parallel={{data: {text}/parallel, count: 5, errorless: true}}"
    train = labelled_rows.read(load_recipe(FinetuneRecipe, "finetune", str(mono), [parallel])).train
    assert train.spans[-6:] == [None, *[()] * 5] and list(train.major_errors[-5:]) == [0] * 5


def test_contrasts_alone_teach_risk_and_spans(mono, text, tmp_path):
    model = loading.load(train("finetune", mono, tmp_path, contrasts(text)).model)
    assert model.heads == ["words", "severity", "risk", "category", "source_words"]


def test_a_long_pair_is_trained_on_whole_with_each_error_in_its_part(mono, tmp_path):
    model = loading.load(train("finetune", mono, tmp_path, "train.steps=1").model)
    source, text = "Open the file. " * 200, "Öffnen Sie die Datei. " * 199 + "Falsch."
    error = Span(len(text) - 7, len(text) - 1).with_severity("major")
    rows = LabelledPairs.made([("a", "b"), (source, text)], [0, 1], [(), (error,)], "gg", "hter")
    rows.major_errors[:] = 0, 1
    parts = Parts(model, rows.segments).labelled(rows)
    assert len(parts) > 3 and "".join(parts.translations[1:]) == text
    assert [
        t[slice(*s)] for t, own in zip(parts.translations, parts.spans, strict=True) for s in own
    ] == ["Falsch"]
    assert list(parts.major_errors) == [0] * (len(parts) - 1) + [1]
    assert parts.weights[1:].sum() == pytest.approx(1)


def test_a_teachers_outputs_are_labels_and_are_made_once(read, tmp_path, monkeypatch):
    pairs = [(f"The gate opens at {n}.", f"Das Tor öffnet um {n % 7}.") for n in range(30)]
    path = write_lines(tmp_path / "outputs.tsv", ["src\tmt", *map("\t".join, pairs)])
    distilled = {"data": path, "teacher": GRADED, "normalize": "none"}
    rows = read(distilled).train.take(np.arange(ROWS, ROWS + 30))
    estimates = mtqe.load(GRADED).score(*zip(*pairs, strict=True))
    assert rows.pairs == pairs and repr(rows.spans) == repr([one.spans for one in estimates])
    assert rows.labels == pytest.approx([one.score for one in estimates], abs=1e-5)
    assert rows.major_errors == pytest.approx([one.risk for one in estimates], abs=1e-5)
    monkeypatch.delattr(distillation, "TorchBackend")
    assert list(read(distilled).train.labels[ROWS:]) == list(rows.labels)


def test_a_teacher_labels_two_translations_of_each_source_that_is_drawn(read, tmp_path):
    lines = [f"Gate {n} opens.\tTor {n} {verb}." for n in range(9) for verb in ("geht", "öffnet")]
    path = write_lines(tmp_path / "outputs.tsv", ["src\tmt", *lines])
    rows = read({"data": path, "teacher": GRADED, "rows": 8, "in_twos": True}).train
    assert len(rows.sources[ROWS:]) == 8 and len(set(rows.sources[ROWS:])) == 4


def test_a_student_follows_its_teacher(cli, mono, model, text, tmp_path):
    distilled = f"data.train=[{{data: {text / 'train'}, teacher: {model}}}]", "data.dev=null"
    dry = cli("finetune", mono, "--out", tmp_path / "run", "--dry-run", *distilled)
    assert dry.status == 0 and "labels 25 pairs" in dry.err
    run = train(
        "finetune", mono, tmp_path / "run", *distilled, "train.steps=60", "train.eval_every=60"
    )
    sources, translations, _ = columns(text, "dev")
    student, teacher = (scores(one, sources, translations) for one in (run.model, model))
    assert mtqe.load(run.model).label == "hter" and np.corrcoef(student, teacher)[0, 1] > 0.3

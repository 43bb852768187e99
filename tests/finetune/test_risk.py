"""Risk and severities, on a task that a tiny model can learn: one word is a major error, and
another a minor one."""

import json
import random

import numpy as np
import pytest

import mtqe
from mtqe.calibration import calibrate
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.labels.labelled import LabelledPairs
from mtqe.models import loading
from mtqe.models.folder import Guarantee
from mtqe.models.paragraphs import Parts
from mtqe.stacking.stack import stack_models
from mtqe.stacking.weights import StackSettings
from mtqe.texts import spans
from mtqe.texts.segment import Segment
from tests.support import columns, metrics, read_lines, train, write_lines

MAJOR, MINOR = "Sie", "die"
SOURCE, RIGHT = "Open the file.", "Öffnen Datei."
WITH_BOTH, WITH_MINOR = "Öffnen Sie Datei die Ebene.", "Öffnen die Datei."


def wmt_rows(sources, translations, rng):
    """Rows in the WMT23 task's layout. About half of them lose each kind of error."""
    for number, (source, translation) in enumerate(zip(sources, translations, strict=True)):
        dropped = [word for word in (MAJOR, MINOR) if rng.random() < 0.5]
        text = " ".join(word for word in translation.split() if word not in dropped)
        severities = {MAJOR: "major", MINOR: "minor"}
        words = ((*span, text[slice(*span)]) for span in spans.whitespace_words(text))
        errors = [(start, end, severities[w]) for start, end, w in words if w in severities]
        lists = (
            " ".join(map(str, one)) for one in zip(*errors or [(-1, -1, "no-error")], strict=True)
        )
        yield "\t".join([f"system{number % 2}", "doc", str(number), "rater", source, text, *lists])


@pytest.fixture(scope="module")
def data(text, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("risk"), random.Random(0)
    for split in ("train", "dev"):
        write_lines(folder / f"{split}.tsv", wmt_rows(*columns(text, split)[:2], rng))
    sources, translations, _ = columns(text, "train")
    sources = [f"{source} {number}" for number, source in enumerate(sources)]
    translations = [f"{text} {number}" for number, text in enumerate(translations)]
    write_lines(folder / "new.tsv", wmt_rows(sources, translations, rng))
    return folder


@pytest.fixture(scope="module")
def settings(data):
    files = f"data.train={data}/train.tsv", f"data.dev={data}/dev.tsv", "optimizer.lr=0.01"
    steps = "train.steps=150", "train.eval_every=150", "train.log_every=150"
    return *files, *steps, "train.word_weight=20", "train.centering=0.5"


@pytest.fixture(scope="module")
def graded(mono, settings, tmp_path_factory):
    return train("finetune", mono, tmp_path_factory.mktemp("graded"), *settings).model


@pytest.fixture(scope="module")
def ensemble(graded, finetuning, settings, data, tmp_path_factory):
    """Its two members have different tokenizers."""
    learning = "predictor.frozen=false", "predictor.lr_scale=1", "model.hidden=32"
    other = train("finetune", finetuning, tmp_path_factory.mktemp("other"), *settings, *learning)
    out, members = tmp_path_factory.mktemp("stack"), [str(graded), str(other.model)]
    stack_models(members, [f"{data}/dev.tsv"], StackSettings(max_members=None), [1, 1], out)
    return out / "model"


@pytest.fixture(params=["graded", "ensemble"])
def either(request):
    return request.getfixturevalue(request.param)


def test_spans_have_their_severities_and_risk_follows_the_major_one(either):
    both, minor, right = mtqe.load(either).score([SOURCE] * 3, [WITH_BOTH, WITH_MINOR, RIGHT])
    found = [(WITH_BOTH[start:end], span.severity) for span in both.spans for start, end in [span]]
    assert found == [(MAJOR, "major"), (MINOR, "minor")]
    assert 1 > both.risk > 0.7 > 0.3 > max(minor.risk, right.risk) > 0
    assert both.score < minor.score < right.score


def test_a_long_pair_has_the_risk_and_the_errors_of_its_parts(either):
    """A tiny model may misread a long part, so each part's own estimate is what to expect."""
    whole = Segment(f"{SOURCE} " * 201, f"{RIGHT} " * 200 + WITH_BOTH)
    row = LabelledPairs.made([whole.texts], [0], [None], ["en-de"], "z_mean")
    parts = Parts(loading.load(either), [whole]).labelled(row).segments
    rows = [whole.texts, (SOURCE, WITH_BOTH), *(part.texts for part in parts)]
    long, alone, *of_parts = mtqe.load(either).score(*zip(*rows, strict=True))
    assert long.flags == ("too_long",) and long.score > alone.score
    assert long.risk == pytest.approx(1 - np.prod([1 - one.risk for one in of_parts]), abs=1e-4)
    expected, start = [], 0
    for part, estimate in zip(parts, of_parts, strict=True):
        expected += [(start + one.start, start + one.end, one.severity) for one in estimate.spans]
        start += len(part.translation)
    assert [(span.start, span.end, span.severity) for span in long.spans] == expected
    assert long.spans[-1].start > 200 * len(f"{RIGHT} ")


def test_the_dev_figures_are_those_that_evaluate_gives(cli, either, data):
    figures = json.loads((either / "model.json").read_text())["provenance"]["figures"]
    found = json.loads(cli("evaluate", "--gold", data / "dev.tsv", "-m", either, "--json").out)
    for name in ("span_f1", "risk_auc"):
        assert figures[f"dev_{name}"] == pytest.approx(found[name], abs=1e-3)
        assert found[name] > 0.9


@pytest.mark.parametrize("form", ["tsv", "jsonl", "xlsx", "parquet"])
def test_risk_and_severities_read_back_from_each_table(cli, graded, data, tmp_path, form):
    out = tmp_path / f"out.{form}"
    cli("score", data / "dev.tsv", "-m", graded, "-o", out)
    found = cli("evaluate", "--gold", data / "dev.tsv", out, "-m", graded, "--json").out
    from_file, from_model = map(json.loads, found.splitlines())
    for name in ("span_f1", "span_f1_any_severity", "risk_auc"):
        assert from_file[name] == pytest.approx(from_model[name], abs=1e-3)


def test_the_new_columns_come_after_the_released_ones(cli, graded, tmp_path):
    rows = write_lines(tmp_path / "in.tsv", ["src\tmt", f"{SOURCE}\t{WITH_BOTH}"])
    header, row = (line.split("\t") for line in cli("score", rows, "-m", graded).out.splitlines())
    assert header == ["src", "mt", "score", "flags", "spans", "risk", "severities"]
    assert (row[4], row[6]) == ("[7:10] [17:20]", "major minor")


def test_a_note_and_a_report_show_them(cli, graded, tmp_path):
    po = write_lines(tmp_path / "in.po", [f'msgid "{SOURCE}"', f'msgstr "{WITH_BOTH}"'])
    cli("score", po, "-m", graded, "-o", tmp_path / "out.po", "--report", tmp_path / "out.html")
    note = read_lines(tmp_path / "out.po")[0]
    assert "; risk 0." in note and f"check: {MAJOR} (major) | {MINOR} (minor)" in note
    assert f'"minor",["{MINOR}"]]' in (tmp_path / "out.html").read_text()


def test_a_weight_of_0_leaves_out_risk_and_severities(mono, settings, tmp_path):
    plain = train("finetune", mono, tmp_path, *settings, "train.risk_weight=0").model
    (estimate,) = mtqe.load(plain).score([SOURCE], [WITH_BOTH])
    assert estimate.risk is None and {span.severity for span in estimate.spans} == {None}


def test_the_decision_rests_on_risk(graded, data, tmp_path):
    promise = Guarantee(worse_than=None, risk=0.2, confidence=0.9)
    calibrate(
        str(graded), [f"{data}/new.tsv"], None, DEFAULT_OPTIONS, 0.9, promise, "fp32", tmp_path
    )
    fit = json.loads((tmp_path / "model/model.json").read_text())["calibration"]["overall"]
    cells = [line.split("\t") for line in read_lines(data / "dev.tsv")]
    texts = zip(*(row[4:6] for row in cells), strict=True)
    estimates = mtqe.load(tmp_path).score(*texts, lang_pair="en-de")
    accepted = np.array([one.decision == "accept" for one in estimates])
    assert list(accepted) == [one.risk < fit["threshold"] and not one.flags for one in estimates]
    assert accepted.mean() > 0.3
    assert np.mean(["major" in row[8] for row in cells], where=accepted) <= 0.35


def test_a_promise_about_major_errors_needs_a_risk_and_labels(
    refusal, graded, model, text, data, tmp_path
):
    options = "--major-errors", "--out", tmp_path
    labelled = [f"{line}\t0.{n % 7}" for n, line in enumerate(read_lines(data / "new.tsv"))]
    header = "a\tb\tc\td\tsrc\tmt\te\tf\tg"
    rows = write_lines(tmp_path / "rows.tsv", [f"{header}\tlabel", *labelled])
    arguments = "--data", rows, "--label", "label", *options
    assert "gives no risk" in refusal("calibrate", model, *arguments)
    assert "do not say whether" in refusal("calibrate", graded, *arguments)
    assert "not both" in refusal("calibrate", graded, *arguments, "--worse-than", "1")


def test_checkpoints_go_by_the_chosen_metric(mono, settings, tmp_path):
    short = "train.steps=12", "train.eval_every=2"
    steps = set()
    for metric in ("pearson", "span_f1", "risk_auc", "system_accuracy"):
        run = train(
            "finetune", mono, tmp_path / metric, *settings, *short, f"train.metric={metric}"
        )
        curve = metrics(run.path, f"dev_{metric}")
        steps.add(step := json.loads((run.model / "model.json").read_text())["provenance"]["step"])
        assert step == max(curve, key=curve.get)
    assert len(steps) > 1


def test_a_metric_that_dev_cannot_give_is_refused_at_once(refusal, mono, tmp_path):
    message = refusal("finetune", mono, "--out", tmp_path, "train.metric=auc")
    assert "train.metric is auc, which needs a label with just two values" in message

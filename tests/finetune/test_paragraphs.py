"""Reading by sentence, categories and source spans, on a task that a tiny model can learn.

One word of a translation is a major addition, another a minor slip, and one word of a source is
always left out.
"""

import json
import random
from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mtqe
from mtqe.config import load_recipe
from mtqe.finetune import task
from mtqe.labels.labelled import LabelledPairs
from mtqe.labels.scale import Label
from mtqe.models import loading
from mtqe.models.paragraphs import Paragraphs, Parts
from mtqe.stacking.stack import stack_models
from mtqe.stacking.weights import StackSettings
from mtqe.texts import spans
from mtqe.texts.segment import Segment
from mtqe.training.loss import Loss
from mtqe.training.word_thresholds import CUT_KEYS, Thresholds, WordEvaluator
from tests.support import columns, train, write_lines

ERRORS = {"Sie": ("major", "addition"), "die": ("minor", "fluency"), "the": ("major", "omission")}
RIGHT = "Open file.", "Öffnen Datei."
ADDED = "Open file.", "Öffnen Sie Datei."
SLIP = "Open file.", "Öffnen die Datei."
OMITTED = "Open the file.", "Öffnen Datei."
CPU = torch.device("cpu")
LABEL = Label(name="z_mean", higher_is_better=True, offset=0, scale=1, good=0.7)


def paragraph(*pairs):
    return tuple(" ".join(side) for side in zip(*pairs, strict=True))


def errors_in(text):
    words = [(start, end, text[start:end]) for start, end in spans.whitespace_words(text)]
    found = [spans.Span(start, end, *ERRORS[word]) for start, end, word in words if word in ERRORS]
    return spans.as_objects(found)


def rated(sources, translations, rng):
    """Sentences and paragraphs, most of which lose each of the three words."""

    def sentence(pair):
        dropped = [word for word in ERRORS if rng.random() < 0.65]
        return [" ".join(word for word in text.split() if word not in dropped) for text in pair]

    pairs = list(zip(sources, translations, strict=True))
    for number, pair in enumerate(pairs):
        others = rng.sample(pairs, number % 3 // 2)
        source, text = paragraph(*map(sentence, [pair, *others]))
        row = {"src": source, "mt": text, "spans": errors_in(text)}
        yield json.dumps(row | {"source_spans": errors_in(source)})


@pytest.fixture(scope="module")
def data(text, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("paragraphs"), random.Random(0)
    for split in ("train", "dev"):
        write_lines(folder / f"{split}.jsonl", rated(*columns(text, split)[:2], rng))
    return folder


@pytest.fixture(scope="module")
def settings(data):
    files = f"data.train={data}/train.jsonl", f"data.dev={data}/dev.jsonl"
    return *files, "model.by_sentence=true", "optimizer.lr=0.01", "train.word_weight=20"


@pytest.fixture(scope="module")
def by_sentence(mono, settings, tmp_path_factory):
    steps = "train.steps=200", "train.eval_every=200", "train.log_every=200"
    return train("finetune", mono, tmp_path_factory.mktemp("by_sentence"), *settings, *steps).model


@pytest.fixture(scope="module")
def plain(mono, settings, tmp_path_factory):
    """It reads paragraphs whole, and has no categories."""
    other = "model.by_sentence=false", "train.categories=false"
    return train("finetune", mono, tmp_path_factory.mktemp("plain"), *settings, *other).model


@pytest.fixture(scope="module")
def ensemble(by_sentence, plain, data, tmp_path_factory):
    """Its second member has almost no weight."""
    out, members = tmp_path_factory.mktemp("stack"), [str(by_sentence), str(plain)]
    stack_models(members, [f"{data}/dev.jsonl"], StackSettings(max_members=None), [1, 1e-4], out)
    return out / "model"


@pytest.fixture(params=["by_sentence", "ensemble"])
def either(request):
    return request.getfixturevalue(request.param)


def scored(model, *pairs):
    return mtqe.load(model).score(*zip(*pairs, strict=True))


def shown(text, found):
    return [(text[span.start : span.end], *astuple(span)[2:]) for span in found]


def test_each_side_shows_its_words_at_their_place_in_the_paragraph(either):
    source, text = paragraph(RIGHT, SLIP, OMITTED, ADDED)
    (estimate,) = scored(either, (source, text))
    assert shown(text, estimate.spans) == [("die", *ERRORS["die"]), ("Sie", *ERRORS["Sie"])]
    assert shown(source, estimate.source_spans) == [("the", *ERRORS["the"])]
    assert estimate.source_spans[0].start == source.index("the")


def test_an_error_costs_the_same_among_right_sentences_and_they_cost_nothing(either):
    among = paragraph(RIGHT, RIGHT, ADDED, RIGHT, RIGHT)
    right, wrong, rights, one, two = scored(
        either, RIGHT, ADDED, paragraph(*[RIGHT] * 5), among, paragraph(among, ADDED)
    )
    cost = right.score - wrong.score
    assert right.risk < 0.2 and wrong.risk > 0.8
    assert rights.score == pytest.approx(right.score, abs=0.02 * cost) and rights.risk < 0.5
    assert one.score == pytest.approx(wrong.score, abs=0.2 * cost)
    assert one.risk == pytest.approx(wrong.risk, abs=0.02)
    assert two.score < one.score and "too_long" not in two.flags


def test_the_dev_figures_are_those_that_evaluate_gives(cli, by_sentence, data):
    figures = json.loads((by_sentence / "model.json").read_text())["provenance"]["figures"]
    result = cli("evaluate", "--gold", data / "dev.jsonl", "-m", by_sentence, "--json")
    for name in ("pearson", "span_f1", "risk_auc"):
        assert figures[f"dev_{name}"] == pytest.approx(json.loads(result.out)[name], abs=1e-3)


@pytest.mark.parametrize("weights", [[1, 1], [1, 20], []], ids=str)
def test_an_ensemble_scores_paragraphs_as_its_stack_measured_them(
    cli, by_sentence, plain, data, tmp_path, weights
):
    dev, settings = f"{data}/dev.jsonl", StackSettings(max_members=None)
    stack_models([str(by_sentence), str(plain)], [dev], settings, weights, tmp_path)
    model = tmp_path / "model"
    figures = json.loads((model / "model.json").read_text())["provenance"]["in_sample_figures"]
    result = json.loads(cli("evaluate", "--gold", dev, "-m", model, "--json").out)
    for name in ("pearson", "mae"):
        assert figures[f"dev_{name}"] == pytest.approx(result[name], abs=1e-4)


def test_training_computes_the_scores_that_scoring_gives(by_sentence, mono, tmp_path):
    pairs = [paragraph(ADDED, *[OMITTED] * number, *[SLIP] * (number > 0)) for number in range(3)]
    scores = np.array([one.score for one in scored(by_sentence, *pairs)])
    rows = [
        json.dumps({"src": source, "mt": text, "z_mean": score})
        for (source, text), score in zip(pairs, scores.tolist(), strict=True)
    ]
    file = write_lines(tmp_path / "rows.jsonl", rows)
    own = [f"data={{train: {file}, dev: {file}, disjoint_sources: false}}", f"init={by_sentence}"]
    _, stream = task.build(load_recipe(task.Recipe, "finetune", str(mono), own), CPU)
    (batch,) = next(stream.batches(0, 1, 0))
    model = loading.load(by_sentence)
    targets = model.label.to_output(scores.mean() + scores.std() * batch.score_targets)
    batch, loss = replace(batch, score_targets=targets), Loss(model, {})
    assert len(batch.paragraphs.owners) == 8 and loss(batch) < 1e-4
    as_one_mean = replace(model, label=model.label.model_copy(update={"good": None}))
    assert Loss(as_one_mean, {})(batch) > 0.05


def test_a_step_of_documents_is_taken_in_micro_batches_of_bounded_size(by_sentence, mono, tmp_path):
    pairs = [paragraph(*[RIGHT] * (150 + number)) for number in range(8)]
    rows = (f"{source}\t{text}\t{number}" for number, (source, text) in enumerate(pairs))
    file = write_lines(tmp_path / "documents.tsv", ["src\tmt\tz_mean", *rows])
    own = [f"data={{train: {file}, dev: {file}, disjoint_sources: false}}", f"init={by_sentence}"]
    recipe = load_recipe(task.Recipe, "finetune", str(mono), [*own, "train.batch_pairs=8"])
    step = next(task.build(recipe, CPU)[1].batches(0, 1, 0))
    tokens = [batch.tokens for batch in step]
    assert sum(batch.weight for batch in step) == 8 and sum(tokens) > 2 * 8 * 512
    assert max(tokens) < 8 * 512 + sum(tokens) / 7


def test_false_alarms_are_a_share_of_the_right_paragraphs_and_not_of_their_sentences(by_sentence):
    pairs = [paragraph(*[RIGHT] * 5)] * 40 + [ADDED] * 400
    errors = [()] * 40 + [(spans.Span(0, 17),)] * 400
    dev = LabelledPairs.made(pairs, [0] * 440, errors, ["en-de"] * 440, "z_mean")
    parts, rng = Parts(loading.load(by_sentence), dev.segments), np.random.default_rng(0)
    logits = rng.normal(size=(parts.encoded.lengths[1].sum(), 2))
    measured = WordEvaluator(dev, parts, Thresholds(false_alarms=0.1)).metrics(logits)
    _, found = parts.spans({"words": logits}, [measured[key] + 1e-6 for key in CUT_KEYS])
    assert len(parts) == 600 and sum(map(bool, found[:40])) == 4


@pytest.mark.parametrize(
    "gap", [len("Die Brücke in Bonn ist seit 1987 gesperrt.") + n for n in (0, 1)]
)
def test_a_dropped_sentence_has_its_gap_in_the_part_that_lacks_it(by_sentence, gap):
    dropped = "Nobody in the village seems to know why the repairs never began."
    source = f"The bridge in Bonn has been shut since 1987. {dropped} Anna takes the 8:15 ferry."
    text = "Die Brücke in Bonn ist seit 1987 gesperrt. Anna nimmt die Fähre um 8:15."
    rows = LabelledPairs.made([(source, text)], [0], [(spans.Span(gap, gap),)], [""], "z_mean")
    start = source.index(dropped)
    rows = replace(rows, source_spans=[(spans.Span(start, start + len(dropped)),)])
    parts = Parts(loading.load(by_sentence), rows.segments).labelled(rows)
    lacking = [dropped in one for one in parts.sources]
    assert sorted(lacking) == [False, True]
    assert list(map(bool, parts.spans)) == list(map(bool, parts.source_spans)) == lacking


def combined(scores, risks, label=LABEL):
    count = len(scores)
    paragraphs = Paragraphs(torch.zeros(count, dtype=int), torch.full([count], 1 / count), 1)
    logits = torch.logit(torch.tensor(risks))[:, None]
    score = paragraphs.scores(torch.tensor(scores), logits, label)
    return float(score), float(paragraphs.logits(logits).sigmoid())


@given(st.lists(st.tuples(st.integers(-300, 200), st.integers(1, 99)), min_size=1, max_size=6))
def test_a_worse_sentence_never_makes_a_better_paragraph(sentences):
    scores, risks = (np.array(sentences).T / 100).tolist()
    score, risk = combined(scores, risks)
    worse = combined([scores[0] - 0.5, *scores[1:]], [risks[0] ** 0.5, *risks[1:]])
    assert worse[0] < score and worse[1] >= risk >= max(risks) - 1e-5
    assert combined(scores[:1], risks[:1]) == pytest.approx((scores[0], risks[0]), abs=1e-5)
    opposite = LABEL.model_copy(update={"higher_is_better": False, "good": -LABEL.good})
    assert combined([-one for one in scores], risks, opposite)[0] == pytest.approx(-score)


@pytest.mark.parametrize("likeliest", ["word", "gap", "source"])
def test_a_likely_major_error_shows_its_likeliest_words(by_sentence, likeliest):
    parts = Parts(loading.load(by_sentence), [Segment("the file", "die Datei")])
    row, tokens = np.arange(1), parts.encoded.lengths[1][0]
    of_source = likeliest == "source"
    offsets = (parts.encoded.source_offsets if of_source else parts.encoded.offsets)(row)[0]
    outputs = {
        "words": np.full((tokens, 2), -6.0),
        "source_words": np.full((tokens, 1), -6.0),
        "severity": np.full((tokens, 1), -1.0),
        "category": np.tile(np.eye(5)[0], (tokens, 1)),
    }
    logits = outputs["source_words" if of_source else "words"]
    logits[offsets[:, 1] > 4, int(likeliest == "gap")] = -2
    assert parts.spans(outputs | {"risk": np.array([[-1.0]])}) == ([()], [()])
    (omitted,), (wrong,) = parts.spans(outputs | {"risk": np.array([[1.0]])})
    assert (omitted, wrong) == {
        "word": ((), (spans.Span(4, 9, "major", "mistranslation"),)),
        "gap": ((), (spans.Span(4, 4, "major", "omission"),)),
        "source": ((spans.Span(4, 8, "major", "omission"),), ()),
    }[likeliest]


def test_the_commands_show_the_words_of_both_sides(cli, by_sentence, tmp_path):
    source, text = paragraph(OMITTED, ADDED)
    job = write_lines(tmp_path / "job.tsv", ["src\tmt", f"{source}\t{text}"])
    row = cli("score", job, "-m", by_sentence).out.splitlines()[1]
    assert row.split("\t")[-3:] == ["addition", "[5:8]", "major"]
    assert 'left out: "the"; added: "Sie"' in cli("check", job, "-m", by_sentence).out

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from mtqe import shards
from mtqe.config import load_recipe
from mtqe.datasets import sample
from mtqe.models.folder import read_verified
from mtqe.pretrain.mixing import sampling_rates
from mtqe.pretrain.prepare import prepare_shards, summary
from mtqe.pretrain.recipe import CorpusSettings, PretrainRecipe
from mtqe.pretrain.stream import LaneStream
from tests.support import read_lines, train, write_lines


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """A corpus of 3,600 pairs and one of 400."""
    folder, prefix = tmp_path_factory.mktemp("corpora"), sample.prefix("parallel")
    sides = (read_lines(prefix.with_suffix(side)) for side in (".src", ".pe"))
    rows = list(map("\t".join, zip(*sides, strict=True)))
    large = write_lines(folder / "large.tsv", ["src\tref", *rows[:3600]])
    return large, write_lines(folder / "small.tsv", ["src\tref", *rows[3600:4000]])


def mix(corpora, weight=1):
    return f"data.corpora=[{corpora[0]}, {{data: {corpora[1]}, weight: {weight}}}]"


@pytest.mark.parametrize(
    ("weight", "temperature", "share"), [(1, 1, 0.1), (9, 1, 0.5), (1, 2, 0.25)]
)
def test_a_corpus_has_its_share_and_no_pair_is_lost(
    pretraining, corpora, weight, temperature, share, monkeypatch, tmp_path
):
    monkeypatch.setattr(shards, "BLOCK_PAIRS", 50)
    settings = mix(corpora, weight), f"data.temperature={temperature}", f"data.shards={tmp_path}/s"
    recipe = load_recipe(PretrainRecipe, "pretrain", str(pretraining), settings)
    store, _ = prepare_shards(recipe.data)
    stream = LaneStream(store, recipe, lambda batch, rows: (batch.window, batch.rows[rows]))
    steps = stream.steps_in(8)
    seen = Counter(
        (window.corpora[row], window.sources[row].tobytes())
        for step in islice(stream.batches(0, 1, 0), steps)
        for window, rows in step
        for row in rows
    )
    assert seen.total() == pytest.approx(8 * 4000, rel=0.1)
    small = sum(count for (corpus, _), count in seen.items() if corpus)
    assert small / seen.total() == pytest.approx(share, abs=0.02)
    assert len(seen) > 0.98 * 4000
    assert (f"{share:.1%}" in summary(store)) == (share != 0.1)


@pytest.mark.parametrize(
    ("recipe", "metric"), [("pretraining", "dev_loss"), ("contrasting", "dev_pearson")]
)
def test_each_corpus_has_a_dev_figure(recipe, metric, corpora, request, tmp_path):
    settings = mix(corpora, 2), "data.dev=null", "data.held_out=60", "train.steps=2"
    run = train("pretrain", request.getfixturevalue(recipe), tmp_path, *settings)
    figures = read_verified(run.model).provenance["figures"]
    assert figures[f"{metric}/large.tsv"] != figures[f"{metric}/small.tsv"]


def test_other_weights_are_other_data(pretraining, corpora):
    recipes = (
        load_recipe(PretrainRecipe, "pretrain", str(pretraining), [mix(corpora, w)]) for w in (2, 3)
    )
    assert len({prepare_shards(recipe.data)[0].fingerprint for recipe in recipes}) == 2


def test_a_tiny_corpus_repeats_rather_than_have_the_others_read_in_vain():
    settings = CorpusSettings.model_validate({"corpora": ["web", "memory"], "temperature": 3})
    pairs = np.array([50_000_000, 5000])
    rates = sampling_rates(settings, pairs, 40 * pairs)
    assert rates[1] / rates[0] == pytest.approx(10_000 ** (2 / 3))
    assert np.average(rates, weights=pairs) == pytest.approx(1 / 16)

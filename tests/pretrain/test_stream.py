from collections import Counter
from itertools import islice

import pytest

from mtqe import UserError
from mtqe.config import load_recipe
from mtqe.pretrain import shards
from mtqe.pretrain.prepare import prepared
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.stream import LaneStream


def stream_of(recipe, *overrides):
    recipe = load_recipe(PretrainRecipe, "pretrain", str(recipe), overrides)
    return LaneStream(prepared(recipe.data)[0], recipe)


@pytest.fixture(params=[1000, 7], ids=["fewer blocks than ranks", "many blocks"])
def stream(request, pretraining, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_PAIRS", request.param)
    return stream_of(pretraining, f"data.shards={tmp_path}/shards")


def sources(batch):
    lengths = batch.pairs.source_layout.lengths.tolist()
    return [tuple(source.tolist()) for source in batch.pairs.source.split(lengths)]


def steps(stream, count, rank=0, ranks=1, start=0):
    taken = islice(stream.batches(rank, ranks, start), count)
    return [[source for batch in step for source in sources(batch)] for step in taken]


def test_ranks_read_disjoint_pairs_that_cover_the_corpus(stream):
    # A lane that is through goes on to the next epoch, so each is cut where its own ends.
    ends = [sum(window.batches for window in stream._windows(lane, 0)) for lane in range(6)]
    seen = Counter(
        s for rank in range(6) for step in steps(stream, ends[rank], rank, 6) for s in step
    )
    assert (len(seen), set(seen.values())) == (600, {1})
    assert stream.steps_in(1) == max(ends)


@pytest.mark.parametrize("ranks", [2, 3, 6])
def test_a_steps_batch_does_not_depend_on_the_number_of_ranks(stream, ranks):
    shares = [steps(stream, 70, rank, ranks) for rank in range(ranks)]
    together = [sorted(s for share in step for s in share) for step in zip(*shares, strict=True)]
    assert together == [sorted(step) for step in steps(stream, 70)]


def test_a_stream_starts_at_any_step(stream):
    whole = steps(stream, 130)
    for start in (1, 50, 120):
        assert steps(stream, 10, start=start) == whole[start : start + 10]
    assert whole[:10] != whole[stream.steps_in(1) :][:10]


def test_batches_keep_to_the_budget_with_little_padding(pretraining):
    overrides = "data.corpora=[sample/parallel]", "train.batch_tokens=6000"
    taken = list(islice(stream_of(pretraining, *overrides).batches(0, 1, 0), 50))
    tokens = [sum(batch.tokens for batch in step) for step in taken]
    assert 5500 < min(tokens) <= max(tokens) < 6500
    assert sum(tokens) / sum(batch.cells for step in taken for batch in step) > 0.9


def test_a_corpus_too_small_for_its_lanes_is_refused(pretraining):
    with pytest.raises(UserError, match="600 pairs cannot fill 1000 lanes"):
        stream_of(pretraining, "train.lanes=1000")

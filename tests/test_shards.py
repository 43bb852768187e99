"""Shards hold the ids of any tokenizer, and each pair's corpus."""

from collections import Counter

import pytest

from mtqe import UserError, shards
from mtqe.config import load_recipe
from mtqe.pretrain.prepare import prepare_shards
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.shards import Shards, TextPair
from mtqe.texts.ragged import Ragged
from tests.support import listed, write_lines

PAIRS = [TextPair("", "\x01\x01", 0), TextPair("Tür 😀", "a", 2), TextPair("b", "", 1)] * 400


def code_points(texts):
    return Ragged.of([list(map(ord, text)) for text in texts])


@pytest.fixture
def folder(tmp_path):
    train, dev = (
        shards.write_shard(tmp_path / name, PAIRS, code_points, 2**21)
        for name in ("train-00000.tar", "dev.tar")
    )
    (tmp_path / "tokenizer.json").write_text("{}")
    shards.write_manifest(tmp_path / "tokenizer.json", ["a", "b", "c"], [train], dev, {})
    return tmp_path


def test_ids_past_16_bits_with_no_end_mark_come_back(folder):
    stored = Shards(str(folder))
    assert (len(stored.train), stored.tokenizer_file()) == (2, b"{}")
    sources, targets, corpora = stored.read(stored.train)
    texts = (["".join(map(chr, ids)) for ids in listed(side)] for side in (sources, targets))
    assert list(zip(*texts, corpora.tolist(), strict=True)) == PAIRS


def test_a_damaged_index_is_refused(folder):
    index = folder / "train-00000.idx"
    index.write_bytes(index.read_bytes()[::-1])
    stored = Shards(str(folder))
    with pytest.raises(UserError, match=r"train-00000\.idx has been changed"):
        stored.read(stored.train)
    index.write_bytes(b"")
    with pytest.raises(UserError, match=r"train-00000\.idx has 0 bytes"):
        Shards(str(folder))


def test_prepare_gives_each_pair_its_corpus_and_a_duplicate_the_first(pretraining, text, tmp_path):
    rows = [f"Door {n} is open\tTür {n} ist offen" for n in range(30)]
    for name, part in {"a": rows[:20], "b": rows[15:25], "edits": rows[27:]}.items():
        write_lines(tmp_path / f"{name}.tsv", ["src\tref", *part])
    corpora = f"data.corpora=[{tmp_path}/a.tsv, {tmp_path}/b.tsv]"
    settings = corpora, f"data.post_edits=[{tmp_path}/edits.tsv]"
    made, _ = prepare_shards(
        load_recipe(PretrainRecipe, "pretrain", str(pretraining), settings).data
    )
    names = [made.corpora[n] for n in made.read(made.train + made.dev).corpora]
    assert Counter(names) == {
        f"{tmp_path}/a.tsv": 20,
        f"{tmp_path}/b.tsv": 5,
        f"post-edits: {tmp_path}/edits.tsv": 3,
        f"dev: {text}/dev": 60,
    }

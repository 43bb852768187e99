import gzip
import io
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from webdataset.tariterators import tar_file_iterator

from mtqe import UserError
from mtqe.models.source.tokenizer import Tokenizer
from mtqe.pretrain import shuffle
from mtqe.pretrain.filters import word_overlap
from mtqe.pretrain.prepare import prepare_shards, summary
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.shards import Shards
from tests.support import read_lines, write_lines


def prepare(folder, **settings):
    defaults = {"tokenizer": {"vocab_size": 200}, "shards": str(folder)}
    return prepare_shards(CorpusSettings.model_validate(defaults | settings))[0]


def table(path, pairs, header="src\tref"):
    return str(write_lines(path, [header, *map("\t".join, pairs)]))


def as_tuples(sources, targets):
    sides = (np.split(side.values, np.cumsum(side.lengths)[:-1]) for side in (sources, targets))
    return [(tuple(s), tuple(t)) for s, t in zip(*sides, strict=True)]


def stored(shards, blocks):
    return as_tuples(*shards.read(blocks)[:2])


def encoded(shards, pairs):
    return as_tuples(*map(Tokenizer(shards.tokenizer_file()).encode, zip(*pairs, strict=True)))


@pytest.fixture(scope="module")
def pairs(text):
    return list(
        zip(*(read_lines(text / f"parallel.{side}") for side in ("src", "pe")), strict=True)
    )


def test_overlap_is_a_share_of_the_shorter_side():
    assert word_overlap(["a", "b", "c", "d"], ["a", "x"]) == 0.5
    assert word_overlap(["a", "x"], ["a", "b", "c", "d"]) == 0.5


def test_each_filter_drops_its_pairs_and_says_so(pairs, text, tmp_path):
    faulty = [
        ("Nothing.", " "),
        ("It's a secret, isn't it?", "Es ist ein Geheimnis, oder?"),
        ("word " * 121, "Wort " * 121),
        ("Yes.", "Ja, das ist so."),
        ("Adobe Photoshop CS6", "Adobe photoshop CS6."),
        (pairs[0][0].upper(), pairs[0][1]),
    ]
    guard = table(tmp_path / "test.tsv", [("it &apos;s a secret , isn 't it ?", "x")], "src\tmt")
    corpus = table(tmp_path / "corpus.tsv", pairs + faulty)
    shards = prepare(tmp_path / "out", corpora=[corpus], leak_guard=[guard], dev=f"{text}/dev")
    header, row = (line.split() for line in summary(shards).splitlines()[:2])
    assert header == ["read", "empty", "leak", "length", "ratio", "overlap", "duplicate", "kept"]
    assert row == ["606", "1", "1", "1", "1", "1", "1", "600", corpus]
    assert Counter(stored(shards, shards.train)) == Counter(encoded(shards, pairs))


def test_each_corpus_has_its_own_counts(pairs, tmp_path):
    first = table(tmp_path / "first.tsv", [*pairs[:400], ("Nothing.", " ")])
    second = table(tmp_path / "second.tsv", pairs[390:])
    edits = table(tmp_path / "edits.tsv", [*pairs[:5], ("Same.", "Same.")])
    shards = prepare(tmp_path / "out", corpora=[first, second], post_edits=[edits])
    assert [" ".join(line.split()) for line in summary(shards).splitlines()[1:4]] == [
        f"401 1 0 0 0 0 0 400 {first}",
        f"210 0 0 0 0 0 10 200 {second}",
        f"6 0 0 0 0 1 0 5 post-edits: {edits}",
    ]


def test_dev_sources_are_dropped_from_corpora_and_post_edits(pairs, tmp_path):
    corpus, dev = table(tmp_path / "all.tsv", pairs), table(tmp_path / "dev.tsv", pairs[:10])
    shards = prepare(tmp_path / "out", corpora=[corpus], post_edits=[corpus], dev=dev)
    assert set(stored(shards, shards.train)) == set(encoded(shards, pairs[10:]))


def test_a_held_out_dev_set_shares_no_source_with_train(pairs, tmp_path):
    corpus = table(tmp_path / "all.tsv", pairs)
    shards = prepare(tmp_path / "out", corpora=[corpus], post_edits=[corpus], pairs_per_copy=200)
    train, dev = ({s for s, _ in stored(shards, part)} for part in (shards.train, shards.dev))
    assert dev
    assert not dev & train
    assert len(dev | train) == len(pairs)


@pytest.mark.parametrize(("pairs_per_copy", "copies"), [(100, 5), (1_000_000, 1)])
def test_post_edits_are_mixed_in_by_the_corpus_size(pairs, text, tmp_path, pairs_per_copy, copies):
    shards = prepare(
        tmp_path / "out",
        corpora=[table(tmp_path / "corpus.tsv", pairs[:550])],
        post_edits=[table(tmp_path / "edits.tsv", pairs[550:], "src\tpe")],
        pairs_per_copy=pairs_per_copy,
        dev=f"{text}/dev",
    )
    expected = encoded(shards, pairs[:550] + pairs[550:] * copies)
    assert Counter(stored(shards, shards.train)) == Counter(expected)


def test_every_form_of_a_corpus_gives_the_same_shards(pairs, text, tmp_path):
    for side in ("src", "pe"):
        (tmp_path / f"{side}.gz").write_bytes(
            gzip.compress((text / f"parallel.{side}").read_bytes())
        )
    forms = [
        f"{text}/parallel",
        {"source": f"{tmp_path}/src.gz", "target": f"{tmp_path}/pe.gz"},
        {"data": table(tmp_path / "named.tsv", pairs, "en\tde"), "columns": ["en", "de"]},
        {"data": table(tmp_path / "bare.tsv", pairs, ""), "columns": [1, 2]},
    ]
    made = [prepare(tmp_path / f"out{n}", corpora=[form]) for n, form in enumerate(forms)]
    assert len({shards.fingerprint for shards in made}) == 1


def test_a_sorted_corpus_is_shuffled_across_its_shards(pairs, text, tmp_path, monkeypatch):
    monkeypatch.setattr(shuffle, "BUCKET_PAIRS", 200)
    monkeypatch.setattr(shuffle, "cores", lambda: 1)  # Worker processes take seconds to start.
    ordered = sorted(pairs, key=lambda pair: len(pair[0]))
    corpus = table(tmp_path / "sorted.tsv", ordered + ordered)
    shards = prepare(tmp_path / "out", corpora=[corpus], dev=f"{text}/dev")
    place = {pair: at for at, pair in enumerate(encoded(shards, ordered))}
    places = [place[pair] for pair in stored(shards, shards.train)]
    assert len({block.shard for block in shards.train}) > 3
    assert sorted(places) == list(range(len(pairs)))
    assert abs(np.corrcoef(places, range(len(places)))[0, 1]) < 0.15


def test_webdataset_reads_the_shards(tmp_path):
    shards = prepare(tmp_path / "out", corpora=["sample/parallel"], dev="sample/dev")
    with (Path(shards.location) / "train-00000.tar").open("rb") as file:
        blocks = [np.load(io.BytesIO(sample["data"])) for sample in tar_file_iterator(file)]
    assert [len(block) for block in blocks] == [block.tokens for block in shards.train]
    assert {block.pairs for block in shards.train} == {1000}


def test_a_changed_cut_or_missing_shard_is_named(text, tmp_path):
    shards = prepare(tmp_path / "out", corpora=[f"{text}/parallel"])
    path = Path(shards.location) / shards.train[0].shard
    content = bytearray(path.read_bytes())
    content[shards.train[0].offset + 200] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"{path.name} has been changed"):
        shards.read(shards.train)
    path.write_bytes(content[:1024])
    with pytest.raises(UserError, match=f"{path.name} has 1,024 bytes"):
        Shards(shards.location)
    path.unlink()
    with pytest.raises(UserError, match=f"{path.name} is missing"):
        Shards(shards.location)


def test_shards_of_other_text_are_not_reused(pairs, tmp_path):
    prepare(tmp_path / "out", corpora=[table(tmp_path / "corpus.tsv", pairs)])
    with pytest.raises(UserError, match="prepared from other text"):
        prepare(tmp_path / "out", corpora=[table(tmp_path / "corpus.tsv", pairs[1:])])


def test_a_corpus_that_is_all_dropped_shows_why(pairs, tmp_path):
    copies = table(tmp_path / "copies.tsv", [(source, source) for source, _ in pairs])
    with pytest.raises(UserError, match=r"600(\s+0){4}\s+600(\s+0){2}"):
        prepare(tmp_path / "out", corpora=[copies])
    assert not list((tmp_path / "out").glob("[!.]*"))


@pytest.mark.real_data
def test_raw_corpora_and_tokenised_post_edits_are_prepared_together(tmp_path):
    folder = Path(os.environ["MTQE_DATA"], "parallel", "en-ru")
    if not folder.is_dir():
        pytest.skip("MTQE_DATA has no parallel corpora")
    shards = prepare(
        tmp_path / "out",
        corpora=[{"source": f"{folder}/software.en.gz", "target": f"{folder}/software.ru.gz"}],
        post_edits=["wmt19/en-ru/train"],
        dev="wmt19/en-ru/dev",
        filters={"max_overlap": 0.5},
        tokenizer={"vocab_size": 1000, "sample_pairs": 2000},
    )
    report = shards.manifest["report"]
    assert (report["corpora"]["read"], report["post_edits"]["read"]) == (22_747, 15_089)
    assert report["corpora"]["kept"] > 20_000


def test_shards_go_through_a_link_and_over_a_killed_attempt(pairs, tmp_path):
    (tmp_path / "disk" / ".partial" / "work").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    prepare(tmp_path / "link", corpora=[table(tmp_path / "corpus.tsv", pairs)])
    assert Shards(f"{tmp_path}/disk").train
    assert not (tmp_path / "disk" / ".partial").exists()


def test_a_moved_corpus_keeps_its_shards(pairs, tmp_path):
    first = prepare(tmp_path / "out", corpora=[table(tmp_path / "here.tsv", pairs)])
    again = prepare(tmp_path / "out", corpora=[table(tmp_path / "there.tsv", pairs)])
    assert again.manifest == first.manifest


def test_a_folder_with_other_files_is_left_alone(pairs, tmp_path):
    with pytest.raises(UserError, match="holds other files"):
        prepare(tmp_path, corpora=[table(tmp_path / "corpus.tsv", pairs)])


def test_shards_do_not_depend_on_the_cores_or_on_an_interruption(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(shuffle, "BUCKET_PAIRS", 200)
    corpus = table(tmp_path / "corpus.tsv", pairs + pairs[:50])
    settings = {"corpora": [corpus], "post_edits": [table(tmp_path / "edits.tsv", pairs[:20])]}
    monkeypatch.setattr(shuffle, "cores", lambda: 2)
    monkeypatch.setattr(shuffle, "CHUNK_PAIRS", 250)
    unbroken = prepare(tmp_path / "unbroken", **settings)

    monkeypatch.setattr(shuffle, "cores", lambda: 1)
    once, done = shuffle._run_cached, []

    def stop_after_each(receipt, work):
        result = once(receipt, lambda: done.append(receipt) or work())
        if len(done) > attempts:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(shuffle, "_run_cached", stop_after_each)
    for attempts in range(100):  # noqa: B007 (it is read above)
        with suppress(KeyboardInterrupt):
            resumed = prepare(tmp_path / "resumed", **settings)
            break
    assert len(done) == len(set(done)) > 10
    assert resumed.manifest == unbroken.manifest
    left = {path.name for path in Path(resumed.location).iterdir()}
    assert left - {".lock", "manifest.json"} == {
        *resumed.manifest["files"],
        *resumed.manifest["indexes"],
    }

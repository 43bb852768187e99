"""A damaged entry of the cache is built again, and a cache that takes no entry stops nothing."""

import os
import shutil
from pathlib import Path

import pytest

import mtqe
from mtqe import caches
from mtqe.checks import language_id
from mtqe.datasets import sample
from mtqe.files import cache_home
from mtqe.models.int8 import has_int8
from tests.support import train


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


DAMAGES = {
    "cut short": lambda content: content[:-1],
    "emptied": lambda content: b"",
    "zeroed": lambda content: bytes(len(content)),
    "a flipped bit": flipped,
}


def damage(path, change):
    """Change a file as a failing disk does, which leaves its time as it was."""
    status, content = path.stat(), path.read_bytes()
    path.unlink()  # This process may have it mapped into memory.
    path.write_bytes(change(content))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def contents(folder):
    return {path: path.read_bytes() for path in filter(Path.is_file, folder.rglob("*"))}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return cache_home()


def block(cache):
    """Put a file in the cache's place, since permissions do not stop root."""
    shutil.rmtree(cache, ignore_errors=True)
    cache.parent.mkdir(exist_ok=True)
    cache.touch()


def write_two_files(folder):
    (folder / "below").mkdir()
    (folder / "below" / "large").write_bytes(bytes(range(256)) * 10_000)
    (folder / "small").write_bytes(b"text")


@pytest.mark.parametrize("name", ["below/large", "small", ".checksums.json"])
@pytest.mark.parametrize("change", DAMAGES.values(), ids=DAMAGES)
def test_any_damage_to_an_entry_is_seen_and_mended(cache, capsys, name, change):
    folder = caches.built(cache / "entry", write_two_files)
    whole = contents(folder)
    assert caches.built(folder, pytest.fail) == folder
    damage(folder / name, change)
    assert not caches.is_intact(folder)
    assert contents(caches.built(folder, write_two_files)) == whole
    assert "damaged" in capsys.readouterr().err
    (folder / name).unlink()
    assert contents(caches.built(folder, write_two_files)) == whole


def test_an_entry_is_built_once_elsewhere_if_the_cache_cannot_take_it(cache):
    block(cache)
    assert not caches.store(cache / "entry", write_two_files)
    folder = caches.built(cache / "entry", write_two_files)
    assert (folder / "small").read_bytes() == b"text"
    assert caches.built(cache / "entry", pytest.fail) == folder


def test_a_write_that_fails_leaves_no_entry(cache):
    def fill_the_disk(folder):
        write_two_files(folder)
        Path("/dev/full").write_bytes(b"more")

    assert not caches.store(cache / "entry", fill_the_disk)
    assert not any(contents(cache).values())


def test_languages_are_identified_whatever_befalls_the_cache(cache):
    def probabilities():
        language_id._model.cache_clear()
        return language_id.probabilities(["Die alte Brücke wurde gesperrt."]).tolist()

    first = probabilities()
    (folder,) = cache.glob("py3langid-*")
    damage(folder / "weights.npy", lambda content: content[:200].ljust(len(content), b"\xff"))
    assert probabilities() == first and caches.is_intact(folder)
    block(cache)
    assert probabilities() == first


def test_a_data_set_in_the_cache_is_never_read_cut_short(cache):
    path = sample.prefix("dev").with_suffix(".src")
    whole = path.read_bytes()
    damage(path, DAMAGES["cut short"])
    assert sample.prefix("dev").with_suffix(".src").read_bytes() == whole


@pytest.mark.skipif(not has_int8(), reason="torch has no int8 on this CPU")
def test_int8_scores_are_the_same_whatever_befalls_the_cache(mono, tmp_path, cache):
    model = train("finetune", mono, tmp_path / "run", "train.steps=1", "track=false").model

    def estimates():
        return mtqe.load(model, precision="int8").score(["a b", "c"], ["d", "e f"])

    first = estimates()
    whole = contents(cache / "int8")
    for name in ("int8.safetensors", "tokenizer.json"):
        for change in DAMAGES.values():
            damage(next(cache.glob(f"int8/*/{name}")), change)
            assert estimates() == first
            assert contents(cache / "int8") == whole
    block(cache)
    assert estimates() == first

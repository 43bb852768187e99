"""Where trials keep their folders when the nodes share no disk."""

import pytest
from fsspec.implementations.arrow import ArrowFSWrapper

from mtqe import UserError
from mtqe.tune.trial import Storage


@pytest.fixture
def storage(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (storage := Storage(tmp_path / "trials", bucket, "sweep")).check()
    for step in (1, 2):
        (checkpoints := storage.working_folder("trial") / "checkpoints").mkdir(parents=True)
        (checkpoints / f"step-{step}").write_text("weights")
        storage.upload("trial")
    return storage


def test_it_keeps_a_trials_last_checkpoints_until_its_weights_are_removed(storage, tmp_path):
    storage.download("trial", tmp_path / "copy")
    assert [path.name for path in (tmp_path / "copy/checkpoints").iterdir()] == ["step-2"]
    storage.remove_weights("trial")
    for name in ("trial", "never run"):
        storage.download(name, tmp_path / "nothing")
    assert not (tmp_path / "nothing").exists()


def test_a_failed_listing_is_not_an_empty_folder(storage, tmp_path, monkeypatch):
    def throttled(*arguments, **settings):
        raise OSError("Slow down")

    monkeypatch.setattr(ArrowFSWrapper, "ls", throttled)
    with pytest.raises(UserError, match="Cannot use the storage: Slow down"):
        storage.download("trial", tmp_path / "copy")


def test_http_is_refused_before_any_trial(tmp_path):
    with pytest.raises(UserError, match="cannot write to HTTP"):
        Storage(tmp_path, "http://127.0.0.1:9/sweeps", "sweep").check()

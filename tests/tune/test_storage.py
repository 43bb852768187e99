"""Where trials keep their folders when the nodes share no disk."""

import pytest
from fsspec.implementations.arrow import ArrowFSWrapper

from mtqe import UserError
from mtqe.tune import trial
from mtqe.tune.trial import Storage, TrialSpec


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


def test_a_trial_that_cannot_fetch_its_checkpoints_leaves_them_in_the_storage(
    storage, tmp_path, monkeypatch
):
    def throttled(*arguments, **settings):
        raise OSError("Slow down")

    spec = TrialSpec("trial", "pretrain", "", None, 0, "pearson", 1, 1, 0, tmp_path, storage)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="1"):
        patch.setattr(ArrowFSWrapper, "get_file", throttled)
        patch.setattr(trial, "stop_with_parent", lambda: None)
        patch.setattr("sys.argv", ["trial", spec.to_json()])
        trial.main()
    storage.download("trial", tmp_path / "copy")
    assert (tmp_path / "copy/checkpoints/step-2").read_text() == "weights"


def test_http_is_refused_before_any_trial(tmp_path):
    with pytest.raises(UserError, match="cannot write to HTTP"):
        Storage(tmp_path, "http://127.0.0.1:9/sweeps", "sweep").check()

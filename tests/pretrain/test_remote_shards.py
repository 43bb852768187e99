"""Shards behind real HTTP and S3 servers, on loopback."""

import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import flask
import pytest
from pyarrow import fs
from werkzeug.serving import make_server

from mtqe import UserError, remote
from mtqe.config import as_override, load_recipe
from mtqe.pretrain.prepare import prepare_shards
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.shards import Shards
from tests.support import assert_same_run, closed_port, train


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(remote, "SHORT_RETRY_WAITS", (0,))
    monkeypatch.setattr(remote, "LONG_RETRY_WAITS", (0, 0, 0))


@pytest.fixture
def folder(pretraining, tmp_path):
    made, _ = prepare_shards(load_recipe(PretrainRecipe, "pretrain", str(pretraining)).data)
    return Path(shutil.copytree(made.location, tmp_path / "shards"))


@pytest.fixture
def web(folder):
    app, state = flask.Flask("shards"), SimpleNamespace(failures=0, ranges=True)

    @app.get("/<name>")
    def serve(name):
        if state.failures and flask.request.range:
            state.failures -= 1
            flask.abort(503)
        return flask.send_from_directory(folder, name, conditional=state.ranges)

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever).start()
    state.url = f"http://127.0.0.1:{server.port}/"
    yield state
    server.shutdown()


def test_a_run_over_http_outlasts_failures(web, pretraining, predictor, tmp_path):
    web.failures = 3
    run = train("pretrain", pretraining, tmp_path / "run", as_override("data.shards", web.url))
    assert web.failures == 0
    assert_same_run(run.path, predictor.parent)


def test_a_run_from_s3_equals_one_from_a_folder(bucket, folder, pretraining, predictor, tmp_path):
    system, root = fs.FileSystem.from_uri(bucket)
    system.create_dir(root)
    fs.copy_files(str(folder), root, destination_filesystem=system)
    run = train("pretrain", pretraining, tmp_path / "run", as_override("data.shards", bucket))
    assert_same_run(run.path, predictor.parent)
    system.delete_file(f"{root}/dev.tar")
    with pytest.raises(UserError, match=r"all/dev\.tar is missing"):
        Shards(bucket)


def test_what_goes_wrong_over_http_is_named(web, folder):
    shards, path = Shards(web.url), folder / "train-00000.tar"
    web.failures = 4
    with pytest.raises(UserError, match=f"{path.name} cannot be read: 503"):
        shards.read(shards.train)
    web.ranges = False
    with pytest.raises(UserError, match="must support Range requests"):
        shards.read(shards.train)
    web.ranges = True
    path.write_bytes(path.read_bytes()[:4096])
    with pytest.raises(UserError, match=f"{path.name} has been changed"):
        shards.read(shards.train)
    with pytest.raises(UserError, match=f"{path.name} has 4,096 bytes"):
        Shards(web.url)
    path.unlink()
    with pytest.raises(UserError, match=f"{path.name} is missing"):
        Shards(web.url)
    (folder / "manifest.json").write_text("<!doctype html><p>Sign in</p>")
    with pytest.raises(UserError, match="is a web page, such as a login page"):
        Shards(web.url)


def test_a_server_that_is_down_is_named():
    with closed_port() as port, pytest.raises(UserError, match=r"manifest\.json cannot be read"):
        Shards(f"http://127.0.0.1:{port}")

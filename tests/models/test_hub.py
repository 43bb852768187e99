"""Against a small hub on loopback, which the real client downloads from."""

import hashlib
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants
from safetensors.torch import load_file, save

from mtqe.errors import UserError
from mtqe.models import hub
from mtqe.models.folder import read_verified
from mtqe.scoring.choices import DEFAULT_MODEL
from tests.support import columns, scores, train

NAME = "tests/encoder"
MODEL = f"hf:{NAME}"


def files_of(folder):
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def digest(content):
    return hashlib.sha1(content).hexdigest()


class Hub(ThreadingHTTPServer):
    """It holds one repository, and notes each request and each file that it sends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.refs, self.requests, self.sent, self.failing = {}, {}, [], [], None

    def publish(self, files, *tags):
        commit = digest(str(len(self.commits)).encode())
        self.commits[commit] = files
        self.refs |= dict.fromkeys(["main", commit, *tags], commit)
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        route = rf"(?:/api/models)?/{NAME}/(revision|tree|resolve)/([^/]+)/?(.*)"
        found = re.fullmatch(route, unquote(urlsplit(self.path).path))
        if not found or found[2] not in self.server.refs:
            return self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
        commit, name = self.server.refs[found[2]], found[3]
        files = self.server.commits[commit]
        if found[1] == "revision":
            return self.reply(200, json.dumps({"id": NAME, "sha": commit}).encode())
        if found[1] == "tree":
            tree = [
                {"type": "file", "path": path, "size": len(content), "oid": digest(content)}
                for path, content in files.items()
            ]
            return self.reply(200, json.dumps(tree).encode())
        if self.command == "GET":
            if name == self.server.failing:
                return self.reply(400, b"")
            self.server.sent.append(name)
        self.reply(200, files[name], {"X-Repo-Commit": commit, "ETag": f'"{digest(files[name])}"'})

    do_HEAD = do_GET

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def server(cache, monkeypatch):
    with Hub() as running, monkeypatch.context() as patch:
        url = f"http://127.0.0.1:{running.server_port}"
        patch.setenv("no_proxy", "127.0.0.1")
        for name, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            patch.setattr(constants, name, value)
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def retrained(xlmr):
    weights = {name: one + 1 for name, one in load_file(xlmr / "model.safetensors").items()}
    return files_of(xlmr) | {"model.safetensors": save(weights, {"format": "pt"})}


def left_by_another_tool(cache, commit, files):
    """A snapshot with no list of the commit's files."""
    repository = cache / f"models--{NAME.replace('/', '--')}"
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    for name, content in files.items():
        (repository / "snapshots" / commit / name).write_bytes(content)


def test_a_revision_is_a_commit_a_tag_or_a_branch(server, xlmr):
    old, new = files_of(xlmr), retrained(xlmr)
    first, second = server.publish(old, "v1"), server.publish(new)
    for revision, files in {f"@{first}": old, "@v1": old, "@main": new, "": new}.items():
        assert files_of(hub.locate(MODEL + revision)) == files
    assert hub.pinned(MODEL) == f"{MODEL}@{second}"
    assert hub.pinned(f"{MODEL}@v1") == f"{MODEL}@{first}"
    with pytest.raises(UserError, match=f"Cannot fetch {NAME}@v2"):
        hub.locate(f"{MODEL}@v2")
    with pytest.raises(UserError, match="should be hf:ORG/NAME or"):
        hub.locate(f"{MODEL}@")


@pytest.mark.parametrize("fetched_by", ["mtqe", "another tool"])
def test_a_copy_in_the_cache_serves_its_commit_with_no_request(server, cache, xlmr, fetched_by):
    commit = server.publish(files_of(xlmr))
    if fetched_by == "mtqe":
        hub.locate(MODEL)
    else:
        left_by_another_tool(cache, commit, files_of(xlmr))
    server.requests.clear()
    assert hub.locate(f"{MODEL}@{commit}") == hub.locate(MODEL)
    assert server.requests == []


def test_weights_that_another_commit_shares_are_not_downloaded_again(server, xlmr):
    first = server.publish(files_of(xlmr))
    server.publish(files_of(xlmr) | {"notes.txt": b"Later."})
    hub.locate(MODEL)
    server.sent.clear()
    assert files_of(hub.locate(f"{MODEL}@{first}")) == files_of(xlmr)
    assert server.sent == []


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_a_download_that_failed_is_finished_by_the_next_command(server, xlmr, name):
    server.publish(files_of(xlmr))
    server.failing = name
    with pytest.raises(UserError, match="Cannot fetch"):
        hub.locate(MODEL)
    server.failing = None
    assert files_of(hub.locate(MODEL)) == files_of(xlmr)
    assert sorted(server.sent) == sorted(files_of(xlmr))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model-2-of-2.safetensors"])
def test_a_part_of_a_snapshot_is_completed_at_its_own_commit(server, cache, xlmr, name):
    files = files_of(xlmr)
    if name not in files:
        files |= {"model-1-of-2.safetensors": files.pop("model.safetensors"), name: b"The rest."}
    commit = server.publish(files)
    server.publish(retrained(xlmr))
    left_by_another_tool(cache, commit, {key: files[key] for key in files.keys() - {name}})
    assert files_of(hub.locate(MODEL)) == files
    assert server.sent == [name]


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_a_damaged_file_in_the_cache_is_downloaded_again(server, xlmr, name):
    server.publish(files_of(xlmr))
    file = hub.locate(MODEL) / name
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    server.failing = name
    with pytest.raises(UserError, match=f"{name} is damaged, and cannot be downloaded"):
        hub.locate(MODEL)
    server.failing, server.sent = None, []
    assert files_of(hub.locate(MODEL)) == files_of(xlmr)
    assert server.sent == [name]


def test_an_ensemble_comes_whole_from_the_hub(server):
    ensemble = Path(__file__).parents[1] / "promises/format-1/ensemble"
    server.publish(files_of(ensemble))
    assert files_of(hub.locate(MODEL)) == files_of(ensemble)


def test_a_compact_model_holds_only_its_trained_layers(server, cache, mono, xlmr, text, tmp_path):
    server.publish(files_of(xlmr))
    frozen, pairs = (
        ("encoder.frozen_embeddings=true", "encoder.frozen_layers=1"),
        columns(text, "dev")[:2],
    )
    whole = train("finetune", mono, tmp_path / "whole", f"init={MODEL}", *frozen).model
    settings = *frozen, "encoder.compact=true"
    compact = train("finetune", mono, tmp_path / "compact", f"init={MODEL}", *settings).model
    assert scores(compact, *pairs) == pytest.approx(scores(whole, *pairs), abs=1e-3)
    further = train("finetune", mono, tmp_path / "further", f"init={compact}", *settings).model
    for folder in (compact, further):
        stored = [name for name in load_file(folder / "network.safetensors") if ".encoder." in name]
        assert stored and all(re.search(r"\.layers\.[1-9]", name) for name in stored)
    with pytest.raises(UserError, match="needs an hf: encoder"):
        train("finetune", mono, tmp_path / "local", *settings)


def test_an_adapter_keeps_its_backbone_when_the_branch_moves(
    server, cache, mono, xlmr, text, tmp_path
):
    commit = server.publish(files_of(xlmr))
    run = train("finetune", mono, tmp_path / "run", f"init={MODEL}", "encoder.lora_rank=2")
    assert read_verified(run.model).architecture["adapter"]["backbone"] == f"{MODEL}@{commit}"
    assert f"init: {MODEL}@{commit}\n" in run.recipe.read_text()
    pairs = columns(text, "dev")[:2]
    before = scores(run.model, *pairs)
    server.publish(retrained(xlmr))
    shutil.rmtree(cache)
    assert scores(run.model, *pairs) == before


def test_the_built_in_model_names_a_commit():
    backbone = read_verified(hub.locate(DEFAULT_MODEL)).architecture["adapter"]["backbone"]
    assert re.fullmatch("hf:FacebookAI/xlm-roberta-large@[0-9a-f]{40}", backbone)


def test_a_download_shows_its_progress_in_plain_lines(server, xlmr, capsys, monkeypatch):
    monkeypatch.setattr("mtqe.console.SECONDS_BETWEEN_LINES", 0)
    server.publish(files_of(xlmr) | {"model.safetensors": bytes(25_000_000)})
    hub.locate(MODEL)
    said = capsys.readouterr().err
    assert re.search(r"(?m)^Downloading: 25 of 25 MB, [\d,.]+ MB/s, 0:00:00 left$", said)
    assert "\r" not in said

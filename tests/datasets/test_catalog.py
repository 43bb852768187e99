import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from mtqe.datasets import catalog
from mtqe.labels.labelled import LabelledPairs

CONTENT = b"A line.\n"


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """The file that a server on loopback publishes as the only data set."""
    (tmp_path / "dev.src").write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    url = f"http://127.0.0.1:{server.server_port}/dev.src"
    file = catalog.Published("own/dev.src", url, hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(catalog, "_published", lambda: {"own/dev": [file]})
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MTQE_DATA", str(tmp_path / "local"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "dev.src"
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once(cli, origin, tmp_path):
    folder = tmp_path / "home" / "mtqe" / "data" / "own"
    assert cli("data", "get", "own").out == f"own/dev\t{folder}/dev\n"
    assert (folder / "dev.src").read_bytes() == CONTENT
    origin.unlink()
    assert cli("data", "get", "own").status == 0


def test_a_local_copy_comes_first_and_is_checked(cli, refusal, origin, tmp_path):
    copy = tmp_path / "local" / "own" / "dev.src.gz"
    copy.parent.mkdir(parents=True)
    copy.write_bytes(gzip.compress(CONTENT))
    assert cli("data", "get", "own/dev").out == f"own/dev\t{copy.parent}/dev\n"
    assert not (tmp_path / "home").exists()
    copy.write_bytes(gzip.compress(b"Edited.\n"))
    assert "differs from the published file" in refusal("data", "get", "own")


def test_a_wrong_or_failed_download_is_not_kept(refusal, origin, tmp_path):
    origin.write_bytes(b"Changed.\n")
    assert "expected checksum" in refusal("data", "get", "own")
    origin.unlink()
    assert "404" in refusal("data", "get", "own")
    assert not [
        path for path in (tmp_path / "home").rglob("*") if path.is_file() and path.read_bytes()
    ]


def test_no_other_command_downloads(refusal, origin):
    assert "Run `mtqe data get own`" in refusal("evaluate", "--gold", "own/dev", "scores")


def test_a_misspelt_name_gets_a_suggestion(refusal):
    assert "Did you mean 'wmt19/en-de'?" in refusal("data", "get", "wmt19/ende")


@pytest.mark.real_data
def test_every_published_file_has_its_checksum():
    files = {file for of_set in catalog._published().values() for file in of_set}
    assert all(file.find() for file in files)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "rows", "label"),
    [
        ("wmt19/en-de/train", 13_442, "hter"),
        ("wmt19/en-ru/dev", 1000, "hter"),
        ("wmt18/en-de-smt/train", 26_299, "hter"),
        ("mlqe-da/ro-en/dev", 1000, "z_mean"),
        ("mlqe-da/ne-en/train", 7000, "z_mean"),
        ("mlqe-da/ru-en/dev", 1000, "z_mean"),
        ("mlqe-pe/en-zh/dev", 1000, "hter"),
    ],
)
def test_public_sets_are_read_whole(name, rows, label):
    labelled = LabelledPairs.read([name], None)
    assert (len(labelled), labelled.column) == (rows, label)


def test_a_download_that_is_cut_off_says_so(refusal, origin, monkeypatch):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", lambda _, __, to: to.write(b"A"))
    assert "closed before the end" in refusal("data", "get", "own")

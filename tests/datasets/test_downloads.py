"""Corpora at URLs and in archives, from a server on loopback."""

import gzip
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mtqe import UserError
from mtqe.datasets import downloads
from mtqe.datasets.reader import Corpus

PAIRS = [[f"The bridge {n}", f"Die Brücke {n}"] for n in range(2000)]
SIDES = {name: "".join(f"{p[n]}\n" for p in PAIRS).encode() for n, name in enumerate(["en", "de"])}


class Handler(BaseHTTPRequestHandler):
    """It serves ranges, and hangs up after as many bytes as the next of the server's `cuts`."""

    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        content = self.server.files.get(self.path) or self.server.files[self.path.partition("?")[0]]
        tag = f'"{hash(content)}"'
        is_same = self.headers["If-Range"] == tag and self.server.states_length
        start = int(self.headers["Range"][6:-1]) if is_same else 0
        self.send_response(206 if is_same else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Type", "text/html")  # As many scripts do, whatever they send.
        if self.server.states_length:
            self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        sent = content[start:][: self.server.cuts.pop(0) if self.server.cuts else None]
        self.server.sent += len(sent)
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cuts, server.sent = {f"/{k}": v for k, v in SIDES.items()}, [], 0
        server.states_length, server.logins = True, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def archived(kind, files):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    else:
        with tarfile.open(fileobj=content, mode="w:gz" if kind == "tgz" else "w") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text))
    return content.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tgz"])
def test_an_archive_is_fetched_once_and_writes_only_where_it_should(server, tmp_path, kind):
    files = {"v1/text.en": SIDES["en"], "../../../text.de": SIDES["de"], "v1/mytext.en": b""}
    server.files[f"/a.{kind}"] = archived(kind, files)
    corpus = Corpus(archive=f"{server.url}/a.{kind}", source="text.en", target="text.de")
    assert list(corpus.pairs()) == list(corpus.pairs()) == PAIRS
    assert server.sent == len(server.files[f"/a.{kind}"])
    assert all(path.parents[1].name == "downloads" for path in tmp_path.rglob("text.*"))
    with pytest.raises(UserError, match=r"has no text\.fr\. Did you mean 'text\."):
        corpus.model_copy(update={"target": "text.fr"}).files()


def test_a_compressed_table_with_no_header_and_a_key_in_its_address(server):
    server.files["/corpus.gz"] = gzip.compress("".join(f"{t}\t{s}\n" for s, t in PAIRS).encode())
    corpus = Corpus(data=f"{server.url}/corpus.gz?key=secret", columns=(2, 1))
    assert list(corpus.pairs()) == PAIRS and "secret" not in str(corpus)


@pytest.mark.parametrize("has_changed", [False, True])
def test_a_download_goes_on_from_where_it_stopped(server, has_changed):
    corpus = Corpus(source=f"{server.url}/en", target=f"{server.url}/de")
    server.cuts = [5000, 5000, 0, 0, 0]
    with pytest.raises(UserError, match=r"closed before the end.*goes on"):
        corpus.files()
    if has_changed:
        server.files["/en"] = SIDES["en"].upper()
    assert corpus.files()[0].read_bytes() == server.files["/en"]
    again = server.sent - sum(map(len, SIDES.values()))
    assert again == 10_000 if has_changed else again < 10


TABLE = "".join(f"{source}\t{target}\n" for source, target in [("src", "pe"), *PAIRS]).encode()
WHOLE = {
    "corpus.tsv": TABLE,
    "corpus.tsv.gz": gzip.compress(TABLE),
    "corpus.zip": archived("zip", {"corpus.tsv": TABLE}),
    "corpus.tar": archived("tar", {"corpus.tsv": TABLE}),
    "corpus.tgz": archived("tgz", {"corpus.tsv": TABLE}),
}
REFUSALS = [
    b"<!DOCTYPE html>\n<html>\n<body>Sign in</body>\n</html>\n",
    b'\xef\xbb\xbf\n<!-- SSO -->\n<HTML lang="en">\n' + b"<p>Sign\tin</p>\n" * 5000,
    b'<form method="post">\n<input name="password">\n</form>\n',
    b'{\n  "error": "token expired"\n}\n',
    b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>\n',
    b"<br />\n<b>Warning</b>: no session<br />\n<!DOCTYPE html>\n<html>Sign in</html>\n",
    b"Unauthorized\n",
    b"",
]


def corpus_at(server, name, query=""):
    if name.endswith(("zip", "tar", "tgz")):
        return Corpus(archive=f"{server.url}/{name}{query}", data="corpus.tsv")
    return Corpus(data=f"{server.url}/{name}{query}")


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize("states_length", [True, False])
def test_a_login_page_is_never_kept_as_the_corpus(server, name, states_length):
    server.states_length = states_length
    for page in REFUSALS:
        server.files[f"/{name}"] = page
        with pytest.raises(UserError, match="such as a login page"):
            corpus_at(server, name).files()
    server.files[f"/{name}"] = b"You are not signed in.\nAsk your administrator.\n"
    with pytest.raises(UserError, match=f"{server.url}/{name}"):
        list(corpus_at(server, name).pairs())
    server.files[f"/{name}"] = WHOLE[name]
    assert list(corpus_at(server, name).pairs()) == PAIRS


@pytest.mark.parametrize("name", WHOLE)
def test_a_cut_is_seen_though_the_server_states_no_length(server, name):
    server.files[f"/{name}"], server.states_length = WHOLE[name], False
    server.cuts = [len(WHOLE[name]) // 2 + 1] * 3
    with pytest.raises(UserError, match="cut short"):
        corpus_at(server, name).files()
    server.cuts = [TABLE.index(b"The bridge 100")]  # In plain text, that is after a whole line.
    assert list(corpus_at(server, name).pairs()) == PAIRS


def test_a_file_that_is_cut_short_on_the_server_is_not_kept(server):
    server.files["/corpus.tsv.gz"] = WHOLE["corpus.tsv.gz"][:-100]
    with pytest.raises(UserError, match="cut short"):
        corpus_at(server, "corpus.tsv.gz").files()
    server.files["/corpus.tsv.gz"] = WHOLE["corpus.tsv.gz"]
    assert list(corpus_at(server, "corpus.tsv.gz").pairs()) == PAIRS


@pytest.mark.parametrize(
    "kept",
    [REFUSALS[0], WHOLE["corpus.tsv.gz"][:-9], WHOLE["corpus.tsv.gz"]],
    ids=["a page", "a part", "all"],
)
def test_what_an_earlier_release_kept_is_fetched_again_only_if_it_is_wrong(server, kept):
    server.files["/corpus.tsv.gz"] = whole = WHOLE["corpus.tsv.gz"]
    path = downloads.destination(f"{server.url}/corpus.tsv.gz")
    path.parent.mkdir(parents=True)
    path.write_bytes(kept)
    assert list(corpus_at(server, "corpus.tsv.gz").pairs()) == PAIRS
    assert bool(server.sent) == (kept != whole)


def test_a_renewed_token_goes_on_with_a_download_and_then_shares_it(server):
    server.files["/corpus.tsv"], server.cuts = TABLE, [20_000, 0, 0, 0]
    with pytest.raises(UserError, match="closed before the end"):
        corpus_at(server, "corpus.tsv", "?token=first").files()
    server.files["/corpus.tsv?token=first"] = REFUSALS[0]
    with pytest.raises(UserError, match="login page"):
        corpus_at(server, "corpus.tsv", "?token=first").files()
    (second,) = corpus_at(server, "corpus.tsv", "?token=second").files()
    assert second.read_bytes() == TABLE and server.sent < len(TABLE) + 100
    assert corpus_at(server, "corpus.tsv", "?token=third").files()[0].samefile(second)


def test_a_token_may_also_choose_the_file(server):
    server.files = {"/get?token=a": SIDES["en"], "/get?token=b": SIDES["de"]}
    corpus = Corpus(source=f"{server.url}/get?token=a", target=f"{server.url}/get?token=b")
    assert list(corpus.pairs()) == PAIRS


def test_a_user_and_password_in_the_address_are_sent_as_a_login(server):
    url = server.url.replace("://", "://me:p%40ss@")
    assert list(Corpus(source=f"{url}/en", target=f"{url}/de").pairs()) == PAIRS
    assert set(server.logins) == {"Basic bWU6cEBzcw=="}


def test_a_dry_run_downloads_nothing_and_prepare_does(cli, server, pretraining, text, tmp_path):
    server.files = {f"/{end}": (text / f"parallel.{end}").read_bytes() for end in ("src", "pe")}
    corpora = f"data.corpora=[{{source: '{server.url}/src', target: '{server.url}/pe'}}]"
    dry = cli("pretrain", pretraining, "--out", tmp_path / "run", corpora, "--dry-run")
    assert dry.status == 0 and "2 of its files are still to be downloaded" in dry.err
    assert not server.sent
    assert "600 pairs to train on" in cli("prepare", pretraining, corpora).out

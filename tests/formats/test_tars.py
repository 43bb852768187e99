import io
import json
import tarfile

import pytest

from mtqe import UserError
from mtqe.datasets.reader import Corpus

PAIRS = [["Close it.", "Schließen Sie es."], ['Say "no".', "Sagen Sie „nein“."]]


def write_tar(path, samples, mode="w"):
    with tarfile.open(path, mode) as tar:
        for number, sample in enumerate(samples):
            for ending, content in sample.items():
                raw = content if isinstance(content, bytes) else content.encode()
                member = tarfile.TarInfo(f"./v1.0/{number}.{ending}")
                member.size = len(raw)
                tar.addfile(member, io.BytesIO(raw))
    return path


@pytest.mark.parametrize(
    ("sample", "columns"),
    [
        (lambda s, t: {"tgt": t, "src": s}, None),
        (lambda s, t: {"en.txt": f"{s}\n", "de.txt": f"{t}\r\n", "pkl": b"\x80"}, ("en", "de")),
        (lambda s, t: {"json": json.dumps({"id": 1, "source": s, "target": t})}, None),
        (lambda s, t: {"txt": f"{s}\t{t}\n"}, None),
    ],
)
def test_each_layout_gives_the_pairs(tmp_path, sample, columns):
    for number, pair in enumerate(PAIRS):
        write_tar(tmp_path / f"part-0{number}.tar.gz", [sample(*pair)], "w:gz")
    for pattern in ("part-{00..01}.tar.gz", "part-*.tar.gz"):
        assert list(Corpus(data=f"{tmp_path}/{pattern}", columns=columns).pairs()) == PAIRS


def test_a_shard_that_is_cut_anywhere_never_reads_as_a_shorter_one(tmp_path):
    path = write_tar(tmp_path / "a.tar", [{"src": s, "tgt": t} for s, t in PAIRS])
    whole = path.read_bytes()
    for size in range(0, 4097, 256):
        path.write_bytes(whole[:size])
        with pytest.raises(UserError, match=r"a\.tar cannot be read"):
            list(Corpus(data=str(path)).pairs())


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"en": "a", "de": "b"}, "has en, de, and needs a source"),
        ({"src": "a"}, "has src, and needs"),
        ({"src": "a", "tgt": b"\xe4"}, "is not UTF-8"),
        ({"json": "[" * 100_000}, "is not UTF-8 or not JSON: it is nested more than 100 deep"),
    ],
)
def test_a_sample_that_is_no_pair_is_named(tmp_path, sample, message):
    with pytest.raises(UserError, match=f"a.tar, sample v1.0/0 {message}"):
        list(Corpus(data=str(write_tar(tmp_path / "a.tar", [sample]))).pairs())


def test_a_shard_that_is_missing_from_a_range_is_named(tmp_path):
    write_tar(tmp_path / "0.tar", [{"src": "a", "tgt": "b"}])
    with pytest.raises(UserError, match=r"1\.tar does not exist"):
        Corpus(data=f"{tmp_path}/{{0..1}}.tar").files()

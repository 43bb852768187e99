"""Shards: a store of tokenised pairs, from any tokenizer, and the manifest that describes them.

A shard is a WebDataset tar. Each of its samples is a block of pairs as one array of ids: source,
target, source, target and so on. The shard's `.idx` file has each pair's two lengths and its
corpus. The manifest has each block's offsets and checksums, so a block can be read by itself and a
damaged shard never passes for a shorter one.
"""

import hashlib
import io
import json
import math
import tarfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from webdataset import TarWriter

from mtqe import migration, remote
from mtqe.datasets.download_checks import is_page
from mtqe.errors import UserError
from mtqe.files import atomically, fingerprint, parse_versioned, sha256
from mtqe.texts.ragged import Ints, Ragged

FORMAT = 2
MANIFEST_FILE = "manifest.json"
BLOCK_PAIRS = 1000
_INDEX_BYTES = 12  # For each pair, as uint32: its two lengths, and its corpus's number.


class TextPair(NamedTuple):
    source: str
    target: str
    corpus: int  # Its position in the manifest's `corpora`.


class TokenizedPairs(NamedTuple):
    sources: Ragged
    targets: Ragged
    corpora: Ints


class Block(NamedTuple):
    """The manifest's entry for one block of pairs: its offsets, sizes and checksums."""

    shard: str
    offset: int
    size: int
    crc32: int
    pairs: int
    tokens: int
    index_offset: int
    index_crc32: int


class ShardEntry(TypedDict):
    """The manifest's entry for one shard."""

    name: str
    file: dict[str, Any]
    index: dict[str, Any]
    blocks: list[Block]
    corpora: list[list[int]]  # For each corpus in it: its number, its pairs and its tokens.


def _entry(path: Path) -> dict[str, Any]:
    return {"bytes": path.stat().st_size, "sha256": sha256(path)}


def _index_name(shard: str) -> str:
    return f"{shard.removesuffix('.tar')}.idx"


def write_shard(
    path: Path, pairs: Sequence[TextPair], encode: Callable[[list[str]], Ragged], vocab_size: int
) -> ShardEntry:
    """Tokenise the pairs, write their shard and its index, and return the manifest's entry."""
    blocks, index = [], bytearray()
    with (
        atomically(path) as scratch,
        scratch.open("wb") as file,
        TarWriter(file, encoder=False, mtime=0) as tar,
    ):
        parts = np.array_split(range(len(pairs)), math.ceil(len(pairs) / BLOCK_PAIRS))
        for number, rows in enumerate(parts):
            sides = encode([side for row in rows for side in pairs[row][:2]])
            ids = sides.values.astype("<u2" if vocab_size <= 2**16 else "<u4")
            np.save(buffer := io.BytesIO(), ids)
            content = buffer.getvalue()
            tar.write({"__key__": f"{path.stem}-{number:04d}", "npy": content})
            padding = -len(content) % tarfile.BLOCKSIZE
            offset = tar.tarstream.offset - padding - len(content)
            columns = sides.lengths.reshape(-1, 2), [pairs[row].corpus for row in rows]
            index_bytes = np.column_stack(columns).astype("<u4").tobytes()
            in_tar = path.name, offset, len(content), zlib.crc32(content)
            in_index = len(index), zlib.crc32(index_bytes)
            blocks.append(Block(*in_tar, len(rows), len(ids), *in_index))
            index += index_bytes
    index_path = path.with_name(_index_name(path.name))
    with atomically(index_path) as scratch:
        scratch.write_bytes(index)
    entries = np.frombuffer(index, "<u4").reshape(-1, 3)
    counts = np.bincount(entries[:, 2])
    tokens = np.bincount(entries[:, 2], weights=entries[:, :2].sum(1))
    return {
        "name": path.name,
        "file": _entry(path),
        "index": _entry(index_path),
        "blocks": blocks,
        "corpora": [[n, int(counts[n]), int(tokens[n])] for n in np.flatnonzero(counts).tolist()],
    }


def write_manifest(
    tokenizer: Path,
    corpora: list[str],
    train: list[ShardEntry],
    dev: ShardEntry,
    metadata: dict[str, Any],
    others: Sequence[Path] = (),
) -> None:
    """Write the manifest beside the `tokenizer` file, which marks the shards as complete."""
    files = {shard["name"]: shard["file"] for shard in (*train, dev)}
    manifest = {
        "format": FORMAT,
        **metadata,
        "tokenizer": tokenizer.name,
        "corpora": corpora,
        "files": {path.name: _entry(path) for path in (tokenizer, *others)} | files,
        "indexes": {_index_name(shard["name"]): shard["index"] for shard in (*train, dev)},
        "train": [block for shard in train for block in shard["blocks"]],
        "dev": dev["blocks"],
    }
    with atomically(tokenizer.with_name(MANIFEST_FILE)) as scratch:
        scratch.write_text(json.dumps(manifest) + "\n")


class Shards:
    """Reads a folder of prepared shards, local or at a URL, and verifies what it reads."""

    def __init__(self, location: str) -> None:
        self._folder = folder = remote.Folder(location)
        self.location = folder.location
        content = folder.read(MANIFEST_FILE)
        self._refuse_a_page(MANIFEST_FILE, content)
        stored = parse_versioned(content, FORMAT, folder.path_of(MANIFEST_FILE))
        self.manifest = migration.manifest(stored)
        self.train = [Block(*block) for block in self.manifest["train"]]
        self.dev = [Block(*block) for block in self.manifest["dev"]]
        self.corpora: list[str] = self.manifest["corpora"]
        self.short_names: list[str] = self.manifest["short_names"]
        # Runs store this fingerprint, so what it covers must not change.
        self.fingerprint = fingerprint(self.manifest["files"] | self.manifest.get("sampling", {}))
        files = self.manifest["files"] | self.manifest["indexes"]
        for name, size in zip(files, folder.sizes(list(files)), strict=True):
            # Some servers do not report sizes.
            if size is not None and size != files[name]["bytes"]:
                raise self._damaged(name, f"has {size:,} bytes, not {files[name]['bytes']:,}")

    def _refuse_a_page(self, name: str, content: bytes) -> None:
        if is_page(content):
            raise UserError(
                f"{self._folder.path_of(name)} is a web page, such as a login page. "
                "Check data.shards, and renew any token in it."
            )

    def _damaged(self, name: str, problem: str) -> UserError:
        return UserError(
            f"{self._folder.path_of(name)} {problem}. "
            f"Restore it, or remove {self.location} and prepare it again."
        )

    def tokenizer_file(self) -> bytes:
        return self.file(self.manifest["tokenizer"])

    def file(self, name: str) -> bytes:
        content = self._folder.read(name)
        if hashlib.sha256(content).hexdigest() != self.manifest["files"][name]["sha256"]:
            raise self._damaged(name, "has been changed")
        return content

    def _read_verified(self, ranges: Sequence[tuple[str, int, int, int]]) -> list[bytes]:
        """Read byte ranges, each given as a file name, an offset, a size and a checksum."""
        contents = self._folder.read_ranges([entry[:3] for entry in ranges])
        for (name, *_, crc32), content in zip(ranges, contents, strict=True):
            if zlib.crc32(content) != crc32:
                self._refuse_a_page(name, content)
                raise self._damaged(name, "has been changed")
        return contents

    def _read_index(self, blocks: Sequence[Block]) -> Ints:
        """For each pair of these blocks, a row with its two lengths and its corpus's number."""
        ranges = [
            (_index_name(b.shard), b.index_offset, b.pairs * _INDEX_BYTES, b.index_crc32)
            for b in blocks
        ]
        return np.frombuffer(b"".join(self._read_verified(ranges)), "<u4").reshape(-1, 3)

    def read(self, blocks: Sequence[Block]) -> TokenizedPairs:
        arrays = self._read_verified([block[:4] for block in blocks])
        ids = np.concatenate([np.load(io.BytesIO(array)) for array in arrays])
        index = self._read_index(blocks) if self.manifest["indexes"] else migration.index_of(ids)
        sides = Ragged(ids, index[:, :2].ravel())
        sources = 2 * np.arange(len(index))
        return TokenizedPairs(sides.take(sources), sides.take(sources + 1), index[:, 2])

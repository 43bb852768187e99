"""WebDataset shards of tokenised pairs, and the manifest that vouches for them.

A sample is a block of pairs: one array of 16-bit ids, source, target, source, target and so on,
each closed by the boundary token. The manifest has each block's place and checksum, so a block can
be read by itself and a damaged shard never passes for a shorter one.
"""

import hashlib
import io
import json
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from webdataset import TarWriter

from mtqe.data.normalization import Normalization
from mtqe.data.ragged import Ragged
from mtqe.errors import UserError
from mtqe.files import atomically, fingerprint, parse_versioned, sha256
from mtqe.models.source.tokenizer import BOUNDARY, TOKENIZER_FILE, Tokenizer
from mtqe.remote import ShardStore

FORMAT = 1
MANIFEST_FILE = "manifest.json"
BLOCK_PAIRS = 1000


class Block(NamedTuple):
    shard: str
    offset: int
    size: int
    crc32: int
    pairs: int
    tokens: int


class Written(TypedDict):
    name: str
    file: dict[str, Any]
    blocks: list[Block]


def _entry(path: Path) -> dict[str, Any]:
    return {"bytes": path.stat().st_size, "sha256": sha256(path)}


def write_shard(path: Path, pairs: list[list[str]], tokenizer: Tokenizer) -> Written:
    blocks = []
    with (
        atomically(path) as scratch,
        scratch.open("wb") as file,
        TarWriter(file, encoder=False, mtime=0) as tar,
    ):
        for number, rows in enumerate(
            np.array_split(range(len(pairs)), -(-len(pairs) // BLOCK_PAIRS))
        ):
            texts = [side for row in rows for side in pairs[row]]
            ids = tokenizer.encode(texts, threads=1).values  # Each core has a shard of its own.
            np.save(buffer := io.BytesIO(), ids.astype("<u2"))
            content = buffer.getvalue()
            tar.write({"__key__": f"{path.stem}-{number:04d}", "npy": content})
            offset = tar.tarstream.offset - len(content) - -len(content) % tarfile.BLOCKSIZE
            blocks.append(
                Block(path.name, offset, len(content), zlib.crc32(content), len(rows), len(ids))
            )
    return {"name": path.name, "file": _entry(path), "blocks": blocks}


def write_manifest(folder: Path, train: list[Written], dev: Written, about: dict[str, Any]) -> None:
    files = {shard["name"]: shard["file"] for shard in (*train, dev)}
    manifest = {
        "format": FORMAT,
        **about,
        "files": {TOKENIZER_FILE: _entry(folder / TOKENIZER_FILE)} | files,
        "train": [block for shard in train for block in shard["blocks"]],
        "dev": dev["blocks"],
    }
    with atomically(folder / MANIFEST_FILE) as scratch:
        scratch.write_text(json.dumps(manifest) + "\n")


class Shards:
    """A prepared folder, or the URL of a copy."""

    def __init__(self, location: str) -> None:
        self._store = store = ShardStore(location)
        self.location = store.location
        content = store.whole(MANIFEST_FILE)
        self.manifest = parse_versioned(content, FORMAT, store.place(MANIFEST_FILE))
        self.train = [Block(*block) for block in self.manifest["train"]]
        self.dev = [Block(*block) for block in self.manifest["dev"]]
        self.normalization = Normalization.model_validate(self.manifest["normalization"])
        files = self.manifest["files"]
        self.fingerprint = fingerprint(files)
        for name, size in zip(files, store.sizes(list(files)), strict=True):
            # A server need not tell the size.
            if size is not None and size != files[name]["bytes"]:
                raise self._damaged(name, f"has {size:,} bytes, not {files[name]['bytes']:,}")

    def _damaged(self, name: str, how: str) -> UserError:
        return UserError(
            f"{self._store.place(name)} {how}. "
            f"Restore it, or remove {self.location} and prepare it again."
        )

    def tokenizer(self) -> Tokenizer:
        content = self._store.whole(TOKENIZER_FILE)
        if hashlib.sha256(content).hexdigest() != self.manifest["files"][TOKENIZER_FILE]["sha256"]:
            raise self._damaged(TOKENIZER_FILE, "has been changed")
        return Tokenizer(content)

    def _ids(self, block: Block, content: bytes) -> np.ndarray:
        if zlib.crc32(content) != block.crc32:
            raise self._damaged(block.shard, "has been changed")
        return np.load(io.BytesIO(content))

    def read(self, blocks: Sequence[Block]) -> tuple[Ragged, Ragged]:
        """The blocks' sources and targets."""
        contents = self._store.parts([(block.shard, block.offset, block.size) for block in blocks])
        ids = np.concatenate(list(map(self._ids, blocks, contents)))
        sides = Ragged(ids, np.diff(np.flatnonzero(ids == BOUNDARY), prepend=-1))
        sources = np.arange(0, len(sides), 2)
        return sides.take(sources), sides.take(sources + 1)

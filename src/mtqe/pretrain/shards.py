"""WebDataset shards of tokenised pairs, and the manifest that vouches for them.

A sample is a block of pairs: one array of 16-bit ids, source, target, source, target and so on,
each closed by the boundary token. The manifest has each block's place and checksum, so a block can
be read by itself and a damaged shard never passes for a shorter one.
"""

import io
import json
import tarfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from webdataset import TarWriter

from mtqe.data.normalization import Normalization
from mtqe.data.ragged import Ragged
from mtqe.data.tokenizer import BOUNDARY, TOKENIZER_FILE, Tokenizer
from mtqe.errors import UserError
from mtqe.files import fingerprint, read_versioned, sha256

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


def write_shard(path: Path, pairs: list[list[str]], tokenizer: Tokenizer) -> list[Block]:
    blocks = []
    with path.open("wb") as file, TarWriter(file, encoder=False, mtime=0) as tar:
        for number, rows in enumerate(
            np.array_split(range(len(pairs)), -(-len(pairs) // BLOCK_PAIRS))
        ):
            ids = tokenizer.encode([side for row in rows for side in pairs[row]]).values
            np.save(buffer := io.BytesIO(), ids.astype("<u2"))
            content = buffer.getvalue()
            tar.write({"__key__": f"{path.stem}-{number:04d}", "npy": content})
            offset = tar.tarstream.offset - len(content) - -len(content) % tarfile.BLOCKSIZE
            blocks.append(
                Block(path.name, offset, len(content), zlib.crc32(content), len(rows), len(ids))
            )
    return blocks


def write_manifest(
    folder: Path, train: list[Block], dev: list[Block], about: dict[str, Any]
) -> None:
    names = [TOKENIZER_FILE, *dict.fromkeys(block.shard for block in train + dev)]
    files = {
        name: {"bytes": (folder / name).stat().st_size, "sha256": sha256(folder / name)}
        for name in names
    }
    manifest = {"format": FORMAT, **about, "files": files, "train": train, "dev": dev}
    (folder / MANIFEST_FILE).write_text(json.dumps(manifest) + "\n")


class Shards:
    """A prepared folder."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST_FILE).is_file():
            raise UserError(f"{folder} holds no prepared shards: it has no {MANIFEST_FILE}.")
        self.folder = folder
        self.manifest = read_versioned(folder / MANIFEST_FILE, FORMAT)
        self.train = [Block(*block) for block in self.manifest["train"]]
        self.dev = [Block(*block) for block in self.manifest["dev"]]
        self.normalization = Normalization.model_validate(self.manifest["normalization"])
        self.fingerprint = fingerprint(self.manifest["files"])
        for name, entry in self.manifest["files"].items():
            if not (folder / name).is_file():
                raise self._damaged(name, "is missing")
            if (size := (folder / name).stat().st_size) != entry["bytes"]:
                raise self._damaged(name, f"has {size:,} bytes, not {entry['bytes']:,}")

    def _damaged(self, name: str, how: str) -> UserError:
        return UserError(f"{self.folder / name} {how}. Remove {self.folder} and prepare it again.")

    def tokenizer(self) -> Tokenizer:
        path = self.folder / TOKENIZER_FILE
        if sha256(path) != self.manifest["files"][TOKENIZER_FILE]["sha256"]:
            raise self._damaged(TOKENIZER_FILE, "has been changed")
        return Tokenizer(path.read_bytes())

    def _ids(self, block: Block) -> np.ndarray:
        with (self.folder / block.shard).open("rb") as file:
            file.seek(block.offset)
            content = file.read(block.size)
        if zlib.crc32(content) != block.crc32:
            raise self._damaged(block.shard, "has been changed")
        return np.load(io.BytesIO(content))

    def read(self, blocks: Iterable[Block]) -> tuple[Ragged, Ragged]:
        """The blocks' sources and targets."""
        ids = np.concatenate([self._ids(block) for block in blocks])
        sides = Ragged(ids, np.diff(np.flatnonzero(ids == BOUNDARY), prepend=-1))
        sources = np.arange(0, len(sides), 2)
        return sides.take(sources), sides.take(sources + 1)

"""Verifying the Hugging Face cache, which names each file's content after its hash."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mtqe.files import cache_home, fingerprint, sha256

_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")

_verified: set[Path] = set()  # This process's own marks, for when the cache is read-only.


def _mark(blob: Path) -> Path:
    """The path of the empty file that marks a blob as verified. It changes when the blob does."""
    status = blob.stat()
    key = str(blob), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return cache_home() / "verified" / fingerprint(key)


def _matches_its_name(blob: Path) -> bool:
    if len(blob.name) == 64:
        return sha256(blob) == blob.name
    # A small file has git's hash, which some mirrors compute without git's header.
    content = blob.read_bytes()
    headers = f"blob {len(content)}\0".encode(), b""
    return any(hashlib.sha1(header + content).hexdigest() == blob.name for header in headers)


def verify(snapshot: Path, replace: Callable[[Path], None]) -> None:
    """Call `replace` for each damaged file in a snapshot.

    Hashing gigabytes takes seconds, so a file is read only if it has changed since the last time.
    """
    for file in filter(Path.is_file, snapshot.rglob("*")):
        blob = file.parent / file.readlink() if file.is_symlink() else file
        if not _HASH.fullmatch(blob.name) or _mark(blob) in _verified or _mark(blob).exists():
            continue
        if not _matches_its_name(blob):
            replace(file)
        _verified.add(mark := _mark(blob))
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

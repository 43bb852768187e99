"""Entries of the cache: folders of files that can be built again, verified before every use.

An entry holds the checksums of its own files. One that is missing or damaged is built again, and
a cache that is read-only or full only makes a command slower.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock
from zlib_ng import zlib_ng  # Start-up waits for the checksums, and zlib's are far slower.

from mtqe.console import say
from mtqe.files import atomically, fingerprint, remove_scratch

_CHECKSUMS_FILE = ".checksums.json"
_BLOCK_BYTES = 2**20

Builder = Callable[[Path], object]  # It writes an entry's files into the empty folder it is given.


def _size_and_checksum(path: Path) -> list[int]:
    block, checksum = memoryview(bytearray(_BLOCK_BYTES)), 0
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(block):
            checksum = zlib_ng.crc32(block[:size], checksum)
        return [file.tell(), checksum]


def is_intact(folder: Path) -> bool:
    """Whether the entry exists, and every byte of its files is as it was written."""
    try:
        listed = json.loads((folder / _CHECKSUMS_FILE).read_bytes())
        found = {name: _size_and_checksum(folder / name) for name in listed}
        return bool(listed) and found == listed
    except (OSError, ValueError, TypeError):
        return False


def _write(folder: Path, build: Builder) -> None:
    """Build an entry and record its checksums, under a lock that other processes wait for."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if is_intact(folder):  # Another process has built it meanwhile.
            return
        if (folder / _CHECKSUMS_FILE).exists():
            say(f"The cached files in {folder} were damaged, and are being replaced.")
        shutil.rmtree(folder, ignore_errors=True)
        remove_scratch(folder.parent, folder.name)
        with atomically(folder) as scratch:
            scratch.mkdir()
            build(scratch)
            files = sorted(filter(Path.is_file, scratch.rglob("*")))
            listed = {
                path.relative_to(scratch).as_posix(): _size_and_checksum(path) for path in files
            }
            (scratch / _CHECKSUMS_FILE).write_text(json.dumps(listed))


def store(folder: Path, build: Builder) -> bool:
    """Write an entry, in place of any damaged one. Returns False if the cache cannot take it."""
    try:
        _write(folder, build)
    except OSError:
        return False
    return True


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    """A folder that lasts as long as this process."""
    return tempfile.TemporaryDirectory(prefix="mtqe-", ignore_cleanup_errors=True)


_unwritable: set[Path] = set()  # The entries that this process has failed to write in the cache.


def built(folder: Path, build: Builder) -> Path:
    """The folder of an intact entry, which is built first if need be.

    That is `folder` or, if the cache cannot be written, a temporary one.
    """
    if folder not in _unwritable and (is_intact(folder) or store(folder, build)):
        return folder
    _unwritable.add(folder)
    temporary = Path(_temporary_cache().name, fingerprint(str(folder)))
    _write(temporary, build)
    return temporary

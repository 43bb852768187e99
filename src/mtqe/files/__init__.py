"""File helpers: the user's folders, atomic writes, locks, hashes and versioned JSON."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path, user_data_path

from mtqe.errors import UserError
from mtqe.files.scratch import remove_scratch as remove_scratch
from mtqe.files.scratch import scratch_beside


def user_path(name: str | Path) -> Path:
    """Expand `~` to the home folder. `Path.expanduser` would fail on Excel's `~$job.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def data_home() -> Path:
    """The folder for what should be kept: downloaded data sets and the MLflow store."""
    return user_data_path("mtqe", appauthor=False)


def cache_home() -> Path:
    """The folder for what can be downloaded or computed again."""
    return user_cache_path("mtqe", appauthor=False)


def _sync(path: Path) -> None:
    """Flush a file to disk. Windows can do so only if it is open for writing."""
    writable = os.access(path, os.W_OK)
    if writable or os.name != "nt":
        with path.open("r+b" if writable else "rb") as file:
            os.fsync(file.fileno())


def _make_ready(written: Path, path: Path) -> None:
    """Flush a finished file or folder to disk, and give it the permissions of any old file."""
    # Without a sync, a power cut could keep the new name and lose the content.
    for file in filter(Path.is_file, [written, *written.rglob("*")]):
        _sync(file)
    if path.is_file():
        if os.name != "nt":
            with suppress(OSError):  # Keep the group and the owner, where this user may.
                os.chown(written, -1, path.stat().st_gid)
                os.chown(written, path.stat().st_uid, -1)
        shutil.copymode(path, written)


@contextmanager
def together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a scratch path for each of `paths`, which replace them if all goes well.

    A kill between the renames leaves some of them missing, but never a new one beside an old one.
    """
    with scratch_beside(paths) as scratches:
        pairs = list(zip(scratches, paths, strict=True))
        for written, path in pairs:
            if path.is_file():  # The old file may be private, so the scratch is too.
                written.touch(0o600)
        yield scratches
        for written, path in pairs:
            _make_ready(written, path)
        for path in paths[1:]:
            path.unlink(missing_ok=True)
        for written, path in pairs:
            written.replace(path)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which becomes `path` if all goes well."""
    with together([path]) as (written,):
        yield written


def nearest_existing(path: Path) -> Path:
    """`path` if it exists, or else the nearest folder above it that does."""
    return next(one for one in (path, *path.absolute().parents) if one.exists())


def require_writable(folder: Path) -> None:
    if folder == Path("-"):
        raise UserError("'-' means standard output, and this needs a folder. Name one.")
    nearest = nearest_existing(folder)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"{nearest} is not a folder that you can write in.")


@contextmanager
def locked(folder: Path, refusal: str | None = None) -> Iterator[None]:
    """Keep other runs out of a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(refusal or f"Another run is using {folder}.") from None
    try:
        yield
    finally:
        lock.release()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(value: Any) -> str:
    """A short hash of any JSON-serializable value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def folder_stamp(folder: Path) -> str:
    """A hash of the paths, sizes and times of a folder's files, to see changes without reading."""
    stats = {path: path.stat() for path in sorted(folder.resolve().rglob("*")) if path.is_file()}
    return fingerprint([(str(path), st.st_size, st.st_mtime_ns) for path, st in stats.items()])


DEEPEST_JSON = 100


def parse_json(raw: str | bytes, strict: bool = True) -> Any:
    """Parse JSON. Deep nesting is a ValueError, as it might parse and then fail to be written."""
    too_deep = ValueError(f"it is nested more than {DEEPEST_JSON} deep")
    try:
        value = json.loads(raw, strict=strict)
    except RecursionError:
        raise too_deep from None
    level = [value]  # All the values at one depth.
    for _ in range(DEEPEST_JSON + 1):
        if not (containers := [one for one in level if isinstance(one, list | dict)]):
            return value
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise too_deep


def check_format(found: int, known: int, path: Path | str) -> None:
    if found > known:
        raise UserError(f"{path} has format {found}; this mtqe reads up to {known}. Upgrade mtqe.")


def parse_versioned(raw: bytes, known: int, path: Path | str) -> dict[str, Any]:
    """Parse one of mtqe's JSON files, unless it is damaged or of a format newer than `known`."""
    try:
        content = parse_json(raw)
        check_format(content["format"], known, path)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or was not written by mtqe.") from None
    return content


def read_versioned(path: Path, known: int) -> dict[str, Any]:
    return parse_versioned(path.read_bytes(), known, path)

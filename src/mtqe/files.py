"""Writing that a crash cannot leave half done, hashes, and the user's own folders."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path, user_data_path

from mtqe.errors import UserError

DEEPEST_JSON = 100


def user_path(name: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` would fail on Excel's `~$job.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def data_home() -> Path:
    """For what should be kept: downloaded data sets and the MLflow store."""
    return user_data_path("mtqe", appauthor=False)


def cache_home() -> Path:
    """For what can be made again."""
    return user_cache_path("mtqe", appauthor=False)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        if path.is_file():  # It may be private, and so what replaces it is until it is whole.
            scratch.touch(0o600)
        yield scratch
        # Or a machine that loses power could keep the name and lose the content.
        for written in filter(Path.is_file, [scratch, *scratch.rglob("*")]):
            _sync(written)
        if path.is_file():
            _copy_permissions(path, scratch)
        scratch.replace(path)
    finally:
        _remove(scratch)


def _sync(path: Path) -> None:
    """Windows syncs a file only if it is open for writing."""
    writable = os.access(path, os.W_OK)
    if writable or os.name != "nt":
        with path.open("r+b" if writable else "rb") as file:
            os.fsync(file.fileno())


def _copy_permissions(old: Path, new: Path) -> None:
    """Its group and its owner too, where this user may set them."""
    if os.name != "nt":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    shutil.copymode(old, new)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def remove_scratch(folder: Path, name: str | None = None) -> None:
    """What killed writers left of one file, or of all. Only the one writer may call it."""
    for scratch in folder.glob(".partial-*-*"):
        if name in (None, scratch.name.split("-", 2)[2]):
            _remove(scratch)


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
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
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def parse_json(raw: str | bytes, strict: bool = True) -> Any:
    """What is too deep is a ValueError, or it might be parsed and then fail to be written."""
    too_deep = ValueError(f"it is nested more than {DEEPEST_JSON} deep")
    try:
        value = json.loads(raw, strict=strict)
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(DEEPEST_JSON + 1):
        if not (nested := [one for one in level if isinstance(one, list | dict)]):
            return value
        level = [x for one in nested for x in (one.values() if isinstance(one, dict) else one)]
    raise too_deep


def read_versioned(path: Path, known: int) -> dict[str, Any]:
    return parse_versioned(path.read_bytes(), known, path)


def parse_versioned(raw: bytes, known: int, path: Path | str) -> dict[str, Any]:
    """A JSON file of ours, unless it is damaged or its `format` is newer than `known`."""
    try:
        content = parse_json(raw)
        check_format(content["format"], known, path)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or was not written by mtqe.") from None
    return content


def check_format(found: int, known: int, path: Path | str) -> None:
    if found > known:
        raise UserError(f"{path} has format {found}; this mtqe reads up to {known}. Upgrade mtqe.")


def folder_stamp(folder: Path) -> str:
    """Tells whether a model's files are the same ones, without reading them."""
    stats = {path: path.stat() for path in sorted(folder.resolve().rglob("*")) if path.is_file()}
    return fingerprint([(str(path), one.st_size, one.st_mtime_ns) for path, one in stats.items()])

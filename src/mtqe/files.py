"""Writing that a crash cannot leave half done, hashes, and the user's own folders."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path, user_data_path

from mtqe.errors import UserError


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
        yield scratch
        # Or a machine that loses power could keep the name and lose the content.
        for written in filter(Path.is_file, [scratch, *scratch.rglob("*")]):
            with written.open("rb") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        _remove(scratch)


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
def held(folder: Path, refusal: str | None = None) -> Iterator[None]:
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


def read_versioned(path: Path, known: int) -> dict[str, Any]:
    return parse_versioned(path.read_bytes(), known, path)


def parse_versioned(raw: bytes, known: int, path: Path | str) -> dict[str, Any]:
    """A JSON file of ours, unless it is damaged or its `format` is newer than `known`."""
    try:
        content = json.loads(raw)
        check_format(content["format"], known, path)
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or was not written by mtqe.") from None
    return content


def check_format(found: int, known: int, path: Path | str) -> None:
    if found > known:
        raise UserError(f"{path} has format {found}; this mtqe reads up to {known}. Upgrade mtqe.")

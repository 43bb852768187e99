"""A store that is a SQLite file: making it whole or not at all, and the artifacts beside it."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

ARTIFACTS = "artifacts"  # The folder beside the file.

# The tables that MLflow fills while it sets up its schema.
_SEEDED = {"alembic_version", "workspaces"}


def file_of(uri: str) -> Path | None:
    """None for any other kind of store."""
    if not uri.startswith("sqlite"):
        return None
    from sqlalchemy import make_url

    name = make_url(uri).database
    return Path(name).absolute() if name and name != ":memory:" else None


def _is_unused(file: Path) -> bool:
    """Whether it is missing or holds no rows, as after a first migration that was interrupted."""
    if not file.exists():
        return True
    with closing(sqlite3.connect(file)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        quoted = (name.replace('"', '""') for (name,) in tables if name not in _SEEDED)
        return not any(database.execute(f'SELECT 1 FROM "{one}"').fetchone() for one in quoted)


def set_up(file: Path) -> None:
    """MLflow's migration is not atomic, so it runs on a scratch file, which is then copied in."""
    from mlflow import MlflowClient
    from sqlalchemy import URL

    if not _is_unused(file):
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    # MLflow keeps the scratch file open, and Windows then cannot remove it.
    temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with temporary as folder, FileLock(f"{file}.lock"):
        if _is_unused(file):
            scratch = str(Path(folder, "mlflow.db"))
            MlflowClient(str(URL.create("sqlite", database=scratch))).search_experiments()
            with closing(sqlite3.connect(scratch)) as whole, closing(sqlite3.connect(file)) as ours:
                whole.backup(ours)  # It is one transaction.


def local_path(artifact_uri: str) -> Path | None:
    """None for artifacts that are on a server or in an object store."""
    parts = urlsplit(artifact_uri)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return None if parts.scheme else Path(artifact_uri)


def where_now(artifact_uri: str, file: Path | None) -> str:
    """MLflow records absolute paths, but artifacts may have been moved together with the `file`."""
    recorded = local_path(artifact_uri)
    if not (file and recorded) or recorded.exists():
        return artifact_uri
    beside = (file.parent.joinpath(*recorded.parts[n:]) for n in range(1, len(recorded.parts)))
    return next((place.as_uri() for place in beside if place.exists()), artifact_uri)

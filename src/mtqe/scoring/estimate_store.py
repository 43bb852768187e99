"""The part of the cache that keeps estimates between runs, in one SQLite file of bounded size.

It holds hashes, scores and offsets, and none of the users' text. A file that is damaged is made
again, and one that is locked, read-only or on a full disk only makes a run slower.
"""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any

from mtqe.files import cache_home

MOST_ENTRIES = 500_000  # Those that were used longest ago are removed.
_WAIT_SECONDS = 5  # For another run's write.
_SCHEMA = """CREATE TABLE IF NOT EXISTS entries
    (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER, day_used INTEGER) WITHOUT ROWID"""
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


def _today() -> int:
    return int(time.time() // (24 * 60 * 60))


class EstimateStore:
    """JSON values by key, for the model with this `identity`. Use it from one thread."""

    def __init__(self, identity: str) -> None:
        self._identity = identity.encode()
        self._path = cache_home() / "estimates" / "estimates.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._has_grown = False

    def _connected(self) -> sqlite3.Connection:
        if not self._connection:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path, timeout=_WAIT_SECONDS)
            connection.execute(_SCHEMA)
            self._connection = connection
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _ignoring_failure(self) -> Iterator[None]:
        """Ignore a failure of the database, and remove its file if that is damaged."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._disconnect()
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                with suppress(OSError):
                    self._path.unlink()

    def _own_key(self, key: bytes) -> bytes:
        return blake2b(self._identity + key, digest_size=16).digest()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Any]:
        """The values of those keys that are stored intact."""
        found, today = {}, _today()
        with self._ignoring_failure(), self._connected() as database:
            unused_today = []
            for key in keys:
                own_key = self._own_key(key)
                query = "SELECT CAST(value AS BLOB), checksum, day_used FROM entries WHERE key = ?"
                value, checksum, day = database.execute(query, [own_key]).fetchone() or (b"", 0, 0)
                if value and zlib.crc32(own_key + value) == checksum:
                    found[key] = json.loads(value)
                    if day != today:
                        unused_today.append((today, own_key))
            database.executemany("UPDATE entries SET day_used = ? WHERE key = ?", unused_today)
        return found

    def put(self, values: Mapping[bytes, Any]) -> None:
        entries = []
        for key, value in values.items():
            own_key, encoded = self._own_key(key), json.dumps(value, separators=(",", ":")).encode()
            entries.append((own_key, encoded, zlib.crc32(own_key + encoded), _today()))
        with self._ignoring_failure(), self._connected() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", entries)
            self._has_grown = True

    def close(self) -> None:
        """Remove the entries beyond `MOST_ENTRIES`, and close the file until it is next used."""
        if self._has_grown:
            with self._ignoring_failure(), self._connected() as database:
                oldest = "SELECT key FROM entries ORDER BY day_used DESC LIMIT -1 OFFSET ?"
                database.execute(f"DELETE FROM entries WHERE key IN ({oldest})", [MOST_ENTRIES])
        self._has_grown = False
        self._disconnect()

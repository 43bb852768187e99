"""Files in a folder or at a URL, through fsspec. A remote read that fails is tried again."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.implementations.local import LocalFileSystem
from pyarrow.fs import FileSystem

from mtqe import credentials
from mtqe.errors import UserError
from mtqe.files import user_path
from mtqe.redaction import bare

T = TypeVar("T")

# Seconds between tries. A mistyped URL should fail soon, and a run should outlast an outage.
SHORT_RETRY_WAITS = (0.5, 1.0)
LONG_RETRY_WAITS = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)
_CONCURRENT_READS = 8


def is_url(location: str) -> bool:
    return "://" in location


def file_system(location: str) -> tuple[Any, str]:
    """The fsspec file system of a folder or a URL, and the path within it."""
    if not is_url(location):
        return LocalFileSystem(), location
    url = credentials.revealed(location)
    if url.startswith(("http://", "https://")):
        return fsspec.filesystem("http"), url
    # Arrow's S3 client is used because s3fs pins botocore, which would block other packages.
    try:
        system, root = FileSystem.from_uri(url)
    except (OSError, ValueError) as error:
        reason = str(error).replace(url, location)
        raise UserError(f"Cannot open {location}: {reason}") from None
    return ArrowFSWrapper(system), root.rstrip("/")


class Folder:
    """A local or remote folder to read from."""

    def __init__(self, location: str) -> None:
        self._remote = is_url(location)
        self.location = location if self._remote else str(user_path(location))
        self._system, self._root = file_system(self.location)
        self._query = ""  # A server's token goes after the name of each file.
        if self._remote:
            root, mark, query = self._root.partition("?")
            self._root, self._query = root.rstrip("/"), mark + query

    def path_of(self, name: str) -> str:
        """A file's path or URL for messages, without any secret."""
        folder = bare(self.location).rstrip("/") if self._remote else self.location
        return f"{folder}/{name}"

    def _with_retries(self, action: Callable[[str], T], name: str, waits: Sequence[float]) -> T:
        """Call `action` on a file's path. If a remote call fails, try again after each wait."""
        remaining = list(waits) if self._remote else []
        while True:
            try:
                return action(f"{self._root}/{name}{self._query}")
            except Exception as error:  # Each protocol's library has errors of its own.
                # fsspec reports any failed HTTP request as a missing file, so check the cause.
                cause = error.__cause__ or error
                if isinstance(cause, FileNotFoundError) or getattr(cause, "status", 0) == 404:
                    raise UserError(f"{self.path_of(name)} is missing.") from None
                if not remaining:
                    reason = str(cause) or type(cause).__name__
                    raise UserError(f"{self.path_of(name)} cannot be read: {reason}") from None
            time.sleep(remaining.pop(0))

    def _map(self, action: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Call `action` on each item, several at a time if the folder is remote."""
        if not self._remote:
            return list(map(action, items))
        with ThreadPoolExecutor(_CONCURRENT_READS) as threads:
            return list(threads.map(action, items))

    def read(self, name: str) -> bytes:
        return self._with_retries(self._system.cat_file, name, SHORT_RETRY_WAITS)

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        return self._map(
            lambda name: self._with_retries(self._system.size, name, SHORT_RETRY_WAITS), names
        )

    def read_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """Read byte ranges, each given as a file name, an offset and a size."""

        # Unless it is told to seek, Arrow's wrapper fails on a range that starts at 0.
        seekable = {"seekable": True} if isinstance(self._system, ArrowFSWrapper) else {}

        def read_range(byte_range: tuple[str, int, int]) -> bytes:
            name, offset, size = byte_range
            fetch = partial(self._system.cat_file, start=offset, end=offset + size, **seekable)
            content = self._with_retries(fetch, name, LONG_RETRY_WAITS)
            if len(content) > size:
                raise UserError(
                    f"The server of {self.path_of(name)} sent more than was asked for. It must "
                    "support Range requests, and any token in the URL must still be valid."
                )
            return content

        return self._map(read_range, ranges)

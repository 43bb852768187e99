"""Fetching one file over HTTP, going on from where an earlier try stopped."""

import re
import string
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import NamedTuple
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from mtqe.console import Progress
from mtqe.errors import UserError
from mtqe.redaction import bare

HEAD_BYTES = 2**14
_TRIES_WITHOUT_PROGRESS = 3


class Answer(NamedTuple):
    """What a server says of a file."""

    validator: str | None  # Its ETag or its time, which changes with its content.
    size: int | None
    marks_its_end: bool  # If not, a broken connection looks like the end of the file.
    content_type: str
    head: bytes  # The first `HEAD_BYTES` that it sent.


def _open(url: str, headers: dict[str, str]) -> HTTPResponse:
    """Send a GET. A user and password in the URL go to its own host, and not to any other."""
    parts, passwords = urlsplit(url), request.HTTPPasswordMgrWithPriorAuth()
    host = parts.netloc.rpartition("@")[2]
    if parts.username is not None:
        login = unquote(parts.username), unquote(parts.password or "")
        passwords.add_password(None, f"{parts.scheme}://{host}/", *login, is_authenticated=True)
    address = parts._replace(
        netloc=host,
        path=quote(parts.path, safe=string.punctuation),
        query=quote(parts.query, safe=string.punctuation),
    )
    opener = request.build_opener(request.HTTPBasicAuthHandler(passwords))
    return opener.open(request.Request(address.geturl(), headers=headers), timeout=30)


def _validator_file(part: Path) -> Path:
    return part.with_suffix(".version")


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _read_answer(response: HTTPResponse, start: int) -> Answer:
    tag = response.headers.get("ETag", "W/")  # A weak one says nothing of the bytes.
    validator = response.headers["Last-Modified"] if tag.startswith("W/") else tag
    size = None if response.length is None else start + response.length
    # A server may send less than the range that was asked for.
    if total := re.search(r"/(\d+)$", response.headers.get("Content-Range", "")):
        size = int(total[1])
    marks_its_end = size is not None or bool(response.chunked)
    content_type = response.headers.get_content_type()
    return Answer(validator, size, marks_its_end, content_type, response.read(HEAD_BYTES))


def _continue(url: str, part: Path, is_wanted: Callable[[Answer], bool]) -> Answer | None:
    """Append the rest to `part`. If the file has changed meanwhile, the server sends all of it."""
    version = _validator_file(part)
    have = _size(part) if version.exists() else 0
    # One byte is asked for again, so that the range is never past the end.
    headers = {"Range": f"bytes={have - 1}-", "If-Range": version.read_text()} if have else {}
    with _open(url, headers) as response:
        start = have - 1 if have and response.status == HTTPStatus.PARTIAL_CONTENT else 0
        answer = _read_answer(response, start)
        has_whole_head = not start and len(answer.head) >= min(answer.size or 0, HEAD_BYTES)
        if has_whole_head and not is_wanted(answer):
            return None
        megabytes = answer.size and answer.size // 10**6
        with (
            part.open("ab") as file,
            Progress(f"Downloading {bare(url)}", megabytes, "MB") as progress,
        ):
            file.truncate(start)
            version.unlink(missing_ok=True)
            if answer.validator:
                version.write_text(answer.validator)
            start += file.write(answer.head)
            while block := response.read1(2**20):
                start += file.write(block)
                progress.update(start / 1e6)
    if answer.size is not None and start < answer.size:
        raise HTTPException("the connection was closed before the end")
    return answer


def fetch(
    url: str, part: Path, advice: str = "", is_wanted: Callable[[Answer], bool] = lambda _: True
) -> Answer | None:
    """Fetch a file into `part`. What has arrived is kept, and the next call goes on from there.

    `is_wanted` sees the beginning of the file before anything is written. If it returns False,
    `part` stays as it is, and the result is None. `advice` ends the message of a failure.
    """
    most, failures = 0, 0
    while True:
        try:
            return _continue(url, part, is_wanted)
        except UserError:
            raise
        except (OSError, HTTPException, ValueError) as error:
            failures = 0 if _size(part) > most else failures + 1
            most = max(most, _size(part))
            if isinstance(error, HTTPError) or failures == _TRIES_WITHOUT_PROGRESS:
                if most and _validator_file(part).exists():
                    advice = f" The same command again goes on from where it stopped.{advice}"
                raise UserError(f"Cannot download {bare(url)}: {error}.{advice}") from None


def discard(part: Path) -> None:
    """Remove whatever `fetch` has kept."""
    part.unlink(missing_ok=True)
    _validator_file(part).unlink(missing_ok=True)

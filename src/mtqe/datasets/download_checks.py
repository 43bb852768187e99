"""Telling a corpus from what a server sends in its place: a part of it, or a login page."""

import json
import re
import tarfile
import zipfile
from pathlib import Path

from xopen import xopen

from mtqe.datasets.transfer import HEAD_BYTES

_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?:\s|<\?xml[^>]*>|<!--.*?-->)*+"
_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE | re.DOTALL)
_PART_OF_A_PAGE = re.compile(
    _PROLOGUE + rb"<(?:head|body|meta|title|script|form|div|h1)[\s>]", re.IGNORECASE | re.DOTALL
)
# A server's script may print warnings, in HTML, before its page.
_PAGE_AFTER_MARKUP = re.compile(rb"\s*<.*\n\s*<!doctype\s+html[\s>]", re.IGNORECASE | re.DOTALL)
_XML_CORPUS = re.compile(rb"<(?:\w+:)?(?:tmx|xliff)\b")

# How the files begin whose own structure shows whether they are whole.
_COMPRESSED = b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1"
_TAR_MARKS, _TAR_MARK_OFFSET = (b"ustar\0", b"ustar  \0"), 257


def _is_packed(head: bytes) -> bool:
    is_tar = head.startswith(_TAR_MARKS, _TAR_MARK_OFFSET)
    return is_tar or head.startswith((*_COMPRESSED, _ZIP, _PARQUET))


def _is_json_document(head: bytes) -> bool:
    try:
        return isinstance(json.loads(head), dict | list)
    except (ValueError, RecursionError):
        return False


def is_page(head: bytes, content_type: str = "") -> bool:
    """Whether an answer that begins with `head` is a web page.

    The content type alone decides nothing, since many servers call any file `text/html`.
    """
    if _PAGE.match(head):
        return True
    is_called_a_page = content_type == "text/html"
    return is_called_a_page and bool(_PART_OF_A_PAGE.match(head) or _PAGE_AFTER_MARKUP.match(head))


def is_page_or_message(head: bytes, content_type: str = "") -> bool:
    """Whether an answer is a web page, or else one line, or a small document in JSON or XML."""
    if is_page(head, content_type):
        return True
    if len(head) == HEAD_BYTES or _is_packed(head) or _XML_CORPUS.search(head):
        return False
    is_document = head.startswith(b"<?xml") or _is_json_document(head)
    return is_document or len(head.strip().splitlines()) < 2


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read()


def _decompresses(path: Path) -> bool:
    try:
        with path.open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            while file.read(2**20):
                pass
    except Exception:  # Each of xopen's decompressors has errors of its own.
        return False
    return True


def is_whole(path: Path) -> bool | None:
    """Whether a compressed file, an archive or a Parquet file has its end. None for plain text."""
    head = read_head(path)
    if not _is_packed(head):
        return None
    if head.startswith(_COMPRESSED):
        return _decompresses(path)
    if head.startswith(_ZIP):
        return zipfile.is_zipfile(path)
    end = _PARQUET if head.startswith(_PARQUET) else bytes(2 * tarfile.BLOCKSIZE)
    return _tail(path, len(end)) == end


def ends_a_line(path: Path) -> bool:
    """Whether plain text ends with a line's end or, as XML may, with the end of its root."""
    tail = _tail(path, 32).replace(b"\0", b"")  # Without its zeros, UTF-16 is ASCII.
    return tail.endswith((b"\n", b"\r", b"tmx>", b"xliff>"))

"""Corpora at URLs and in archives, which are checked and kept in the user's data folder."""

import re
import shutil
import tarfile
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from mtqe import credentials
from mtqe.config import suggestion
from mtqe.datasets import transfer
from mtqe.datasets.download_checks import ends_a_line, is_page_or_message, is_whole, read_head
from mtqe.errors import UserError
from mtqe.files import atomically, data_home, fingerprint, user_path
from mtqe.formats import text
from mtqe.redaction import bare

_TRIES = 3
_MOST_SUGGESTED = 10
_LARGEST_PAGE_BYTES = 2**20
# The parameters of a query that change when a token or a signed URL is renewed.
_RENEWED_PARAMETER = re.compile(
    r"(?i)([^=]*(token|signature|secret|credential|api.?key|accesskeyid)"
    r"|x-amz-[^=]*|x-goog-[^=]*|expires|policy|sig|s[et]|sk[et])="
)


def is_download(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def shown(name: str) -> str:
    """A name without a URL's secrets."""
    return bare(name) if is_download(name) else name


def destination(url: str) -> Path:
    """Where a URL's file is kept. It has the same name, whose ending says how to read it."""
    name = re.sub(r"[^\w.-]|^\.", "_", unquote(PurePosixPath(urlsplit(bare(url)).path).name))
    return data_home() / "downloads" / fingerprint(credentials.revealed(url)) / (name or "download")


def _without_token(url: str) -> str:
    """What stays of a URL when its token is renewed."""
    parameters = url.partition("?")[2].split("&")
    query = "&".join(one for one in parameters if not _RENEWED_PARAMETER.match(one))
    return f"{bare(url)}?{query}" if query else bare(url)


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{kind}")


class _Download:
    """The file of one URL.

    URLs that differ only in their tokens share an unfinished download, and a finished one too if
    the server describes the same file. It has to be asked, since a token may also choose the file.
    """

    def __init__(self, url: str) -> None:
        self._url, self.path = url, destination(url)
        self._checked_size = _beside(self.path, "checked")
        self._shared = destination(_without_token(url))
        self._part = _beside(self._shared, "part")

    def _is_checked(self) -> bool:
        with suppress(FileNotFoundError):
            return self._checked_size.read_text() == str(self.path.stat().st_size)
        return False

    def _is_sound_but_unchecked(self) -> bool:
        """Whether the file is there and looks right. Earlier releases kept whatever arrived."""
        if self._checked_size.exists() or not self.path.exists():
            return False
        return not is_page_or_message(read_head(self.path)) and is_whole(self.path) is not False

    def _link_for(self, answer: transfer.Answer) -> Path:
        """A link to the finished download of the file that the server has described."""
        return _beside(self._shared, fingerprint([answer.validator, answer.size]))

    def _is_wanted(self, answer: transfer.Answer) -> bool:
        """Whether to fetch the rest. A login page is refused, and an earlier download is linked."""
        if answer.marks_its_end or len(answer.head) == transfer.HEAD_BYTES:
            self._refuse_a_page(answer.head, answer.content_type)
        with suppress(OSError):
            earlier = self._link_for(answer).resolve(strict=True)
            if (earlier.stat().st_size, read_head(earlier)) == (answer.size, answer.head):
                self.path.symlink_to(earlier)
                return False
        return True

    def _refuse_a_page(self, head: bytes, content_type: str) -> None:
        if is_page_or_message(head, content_type):
            raise UserError(
                f"Cannot download {bare(self._url)}: the server sent a web page or a message, "
                "such as a login page, and not a corpus. Check the URL, and renew any token in it."
            )

    def _keep(self, answer: transfer.Answer) -> None:
        with atomically(self.path) as scratch:
            self._part.replace(scratch)
        transfer.discard(self._part)
        if answer.validator and self._shared != self.path:
            with suppress(OSError):  # Windows lets few users make links.
                self._link_for(answer).unlink(missing_ok=True)
                self._link_for(answer).symlink_to(self.path)

    def _fetch(self) -> None:
        earlier_size = None
        for _ in range(_TRIES):
            answer = transfer.fetch(self._url, self._part, is_wanted=self._is_wanted)
            if not answer:
                return
            try:
                self._refuse_a_page(read_head(self._part), answer.content_type)
            except UserError:
                transfer.discard(self._part)
                raise
            whole, size = is_whole(self._part), self._part.stat().st_size
            if whole is None:
                # If nothing marks the end of plain text, two tries must end after the same line.
                whole = answer.marks_its_end or (size == earlier_size and ends_a_line(self._part))
            if whole:
                self._keep(answer)
                return
            if answer.marks_its_end:
                break
            earlier_size = size
        transfer.discard(self._part)
        raise UserError(
            f"Cannot download {bare(self._url)}: what the server sends is cut short or damaged. "
            "Try again, or fetch the file by other means and give its path."
        )

    def complete(self) -> None:
        """Fetch and check the file, unless that has been done."""
        if self._is_checked():
            return
        for path in (self.path, self._shared):
            path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(_beside(self._shared, "lock")):
            if not (self._is_checked() or self._is_sound_but_unchecked()):
                self.path.unlink(missing_ok=True)
                self._fetch()
            with atomically(self._checked_size) as scratch:
                scratch.write_text(str(self.path.stat().st_size))


def local(name: str) -> str:
    """A name that can be opened: itself or, for a URL, the path of its download."""
    if not is_download(name):
        return name
    download = _Download(credentials.revealed(name))
    download.complete()
    return str(download.path)


@contextmanager
def discarding_if_unreadable(urls: Iterable[str]) -> Iterator[None]:
    """If reading one of these URLs' files fails, name the URL in the error.

    A small file is also removed, since it may be the server's refusal and not the corpus.
    """
    try:
        yield
    except UserError as error:
        for url in urls:
            path = destination(url)
            if path.exists() and str(path) in str(error):
                error.args = (str(error).replace(str(path), bare(url)),)
                if path.stat().st_size <= _LARGEST_PAGE_BYTES:
                    path.resolve().unlink()
        raise


def _files_in(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            yield from (
                (one.filename, zipped.open(one)) for one in zipped.infolist() if not one.is_dir()
            )
        return
    with tarfile.open(archive, "r|*") as tar:
        for entry in tar:
            if entry.isfile() and (file := tar.extractfile(entry)):
                yield entry.name, file


def members(archive: str, names: Collection[str]) -> list[Path]:
    """Unpack these files of a zip or a tar, each named by its path or the end of that.

    No path in the archive decides where anything is written.
    """
    path = text.existing(user_path(local(archive)))
    status = path.stat()
    key = str(path.resolve()), status.st_size, status.st_mtime_ns
    folders = {name: data_home() / "downloads" / fingerprint([*key, name]) for name in names}
    wanted = {name: folder / PurePosixPath(name).name for name, folder in folders.items()}
    missing = {name for name, file in wanted.items() if not file.is_file()}
    if not missing:
        return [wanted[name] for name in names]
    seen = []
    with text.reading(path):
        for inside, file in _files_in(path):
            seen.append(PurePosixPath(inside).name)
            if name := next((n for n in missing if f"/{inside}".endswith(f"/{n}")), None):
                with atomically(wanted[name]) as scratch, scratch.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                missing.remove(name)
    if missing:
        hint = suggestion(min(missing), get_close_matches(min(missing), seen, _MOST_SUGGESTED, 0))
        raise UserError(f"{shown(archive)} has no {min(missing)}. {hint}")
    return [wanted[name] for name in names]

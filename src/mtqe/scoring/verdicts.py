"""The file of rows that people have passed, which `check` and `score --for-review` leave alone.

A line is a verdict. It begins with a hash of the source and one of the translation, so it holds
wherever the row moves, and ends when either text changes. Then comes the target language. The rest
says, for people, where the row was and what it is.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock

from mtqe.console import printable, quoted
from mtqe.errors import UserError
from mtqe.files import cache_home, fingerprint
from mtqe.formats.text import RawLines, open_output, write_lines
from mtqe.languages import language, script_of
from mtqe.texts.normalization import nfc
from mtqe.texts.segment import Segment

VERDICTS_FILE = "mtqe-passed.txt"
_HEADER = "# Passed rows. mtqe is quiet about each until its source or translation changes."
_ANY_LANGUAGE = "-"
_LINE = re.compile(r"([0-9a-f]{12})-([0-9a-f]{12})\s+(\S+)\s*(.*)")


def _hash(text: str) -> str:
    """A hash that is the same however a checkout or an editor writes accents and line ends."""
    plain = nfc(text).replace("\r\n", "\n")
    return blake2b(plain.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def _translation_hash(segment: Segment) -> str:
    """A hash of the translation. Losing an inline code or a plural form changes it too."""
    is_incomplete = segment.rules.codes.difference or segment.rules.plural_problem
    return _hash(f"{segment.translation}\0" if is_incomplete else segment.translation)


def _stated_language(segment: Segment) -> str:
    tag = "" if segment.is_target_inferred else segment.languages.target
    return "_".join(printable(tag).split()) or _ANY_LANGUAGE


@lru_cache(maxsize=1024)
def _is_same_language(first: str, second: str) -> bool:
    if _ANY_LANGUAGE in (first, second):
        return True
    return (language(first), script_of(first)) == (language(second), script_of(second))


class Verdict(NamedTuple):
    """A line of the file."""

    source_hash: str
    translation_hash: str
    language: str
    description: str  # It begins with the row's file.

    @classmethod
    def on(cls, segment: Segment, file: str) -> Self:
        """The verdict that passes a segment of `file`."""
        key = f"[{segment.place.unit_id}] " if segment.place.unit_id else ""
        description = printable(f"{file}: {key}{quoted(segment.translation)}")
        hashes = _hash(segment.source), _translation_hash(segment)
        return cls(*hashes, _stated_language(segment), description)

    def __str__(self) -> str:
        hashes = f"{self.source_hash}-{self.translation_hash}"
        return f"{hashes} {self.language} {self.description}".rstrip()


def _read(path: Path) -> tuple[list[str], set[Verdict]]:
    """The file's comments and its verdicts."""
    if not path.exists():
        return [_HEADER], set()
    comments, verdicts = [], set()
    for number, raw in enumerate(RawLines(path), 1):
        line = raw.strip("\ufeff \t\r\n")
        if line.startswith("#"):
            comments.append(line)
        elif match := _LINE.fullmatch(line):
            verdicts.add(Verdict(*match.groups()))
        elif line:
            raise UserError(
                f"{path}, line {number} is not a verdict: {line[:40]!r}. "
                "After a merge conflict, keep the lines of both sides and delete the markers."
            )
    return list(dict.fromkeys(comments)), verdicts


class Verdicts:
    """A project's verdicts, which are kept in the file at `path`. It need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._by_source: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in _read(path)[1]:
            self._by_source[verdict.source_hash].append(verdict)
        self._added: set[Verdict] = set()

    def _name_of(self, file: Path) -> str:
        """A file's path from the project's folder or, if it lies outside that, only its name."""
        absolute, folder = Path(os.path.abspath(file)), os.path.abspath(self.path.parent)  # noqa: PTH100
        is_inside = absolute.is_relative_to(folder)
        return absolute.relative_to(folder).as_posix() if is_inside else file.name

    def on_source(self, segment: Segment) -> list[Verdict]:
        """The verdicts on any translation of this segment's source into its language."""
        if not self._by_source:
            return []
        verdicts = self._by_source.get(_hash(segment.source), ())
        return [
            one for one in verdicts if _is_same_language(one.language, _stated_language(segment))
        ]

    def passing(self, segment: Segment) -> list[Verdict]:
        """The verdicts that pass the segment as it now is."""
        return [
            verdict
            for verdict in self.on_source(segment)
            if verdict.translation_hash == _translation_hash(segment)
        ]

    def add(self, segments: Iterable[Segment]) -> int:
        """Pass the segments, and return how many verdicts are new. Call `save` to keep them."""
        count_before = len(self._added)
        for segment in segments:
            if not self.passing(segment):
                verdict = Verdict.on(segment, self._name_of(segment.place.file))
                self._by_source[verdict.source_hash].append(verdict)
                self._added.add(verdict)
        return len(self._added) - count_before

    def stored_for(self, files: Iterable[Path]) -> set[Verdict]:
        """The verdicts that earlier runs have given on rows of these files."""
        names = {printable(self._name_of(file)) for file in files}
        return {
            verdict
            for verdicts in self._by_source.values()
            for verdict in verdicts
            if verdict not in self._added and verdict.description.partition(": ")[0] in names
        }

    def save(self, dropped: Collection[Verdict] = ()) -> None:
        """Write the new verdicts into the file, and remove the `dropped` ones.

        The file is read again under a lock, so whatever another run has added meanwhile stays.
        """
        if not (self._added or dropped):
            return
        with ExitStack() as stack:
            with suppress(OSError):  # The lock is kept out of the project, in the cache.
                lock = cache_home() / "locks" / fingerprint(str(self.path.resolve()))
                stack.enter_context(FileLock(lock))
            comments, verdicts = _read(self.path)
            lines = sorted(map(str, verdicts.union(self._added).difference(dropped)))
            with open_output(self.path) as file:
                write_lines([*comments, *lines], file)

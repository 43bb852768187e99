"""Which files `mtqe check` reads, and which it must name as not checked."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats import format_of, plain_suffix
from mtqe.formats.options import ReadOptions
from mtqe.formats.rows import MissingColumns
from mtqe.gate import resemblance
from mtqe.gate.findings import Unchecked

_NOT_THE_PROJECTS = ("node_modules", "venv", "site-packages")
# A template has no translations, and a `.json` file is seldom JSON Lines.
_NOT_IN_FOLDERS = (".pot", ".json")


class Listing:
    """The named files and those in the named folders, less any that match `excluded`."""

    def __init__(self, names: Sequence[str], options: ReadOptions, excluded: Sequence[str]) -> None:
        self._options, self._excluded = options, [pattern.rstrip("/") for pattern in excluded]
        self.files: list[str] = []  # Those to check.
        self.unchecked: list[Unchecked] = []
        self.links: list[Path] = []  # The links to folders that were followed.
        self.inputs: list[Path] = []  # All that may hold translations, checked or not.
        for name in names:
            if Path(name).is_dir():
                self._add_folder(Path(name))
                continue
            self.inputs += reader.all_files(name)
            if not self._is_excluded(Path(name)):
                self.files.append(name)
        self.files = list(dict.fromkeys(self.files))
        checked = set(map(Path, self.files))  # One in a folder may have been named as well.
        self.unchecked = [
            one for one in dict.fromkeys(self.unchecked) if Path(one.file) not in checked
        ]

    def _is_excluded(self, path: Path) -> bool:
        """Whether a pattern matches the end of the path, or of a folder above it."""
        return any(
            fnmatch(f"/{path.as_posix()}/", f"*/{pattern.removeprefix('./').lstrip('/')}/*")
            for pattern in self._excluded
        )

    def _warn(self, path: Path, reason: str) -> None:
        self.unchecked.append(Unchecked.skipped(str(path), reason))

    def _walk(self, top: Path) -> Iterator[Path]:
        """The files under a folder. Linked folders come last, and no folder comes twice."""

        def note_error(error: OSError) -> None:
            message = f"{error.filename} cannot be read: {error.strerror}."
            self.unchecked.append(Unchecked(error.filename, message, is_error=True))

        roots, seen = [top], set()
        for root in roots:
            if root.resolve() in seen:
                continue
            if root != top:
                if root.resolve() in top.resolve().parents:
                    self._warn(root, "it is a link to a folder above the one that was named.")
                    continue
                self.links.append(root)
            for parent, folders, names in os.walk(root, onerror=note_error):
                seen.add(Path(parent).resolve())
                below = [
                    Path(parent, name)
                    for name in sorted(folders)
                    if name[0] != "." and name not in _NOT_THE_PROJECTS
                ]
                below = [f for f in below if f.resolve() not in seen and not self._is_excluded(f)]
                roots += filter(Path.is_symlink, below)
                folders[:] = [folder.name for folder in below]
                yield from (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$")))

    def _add_folder(self, folder: Path) -> None:
        known, others = len(self.files), []
        for path in self._walk(folder):
            if form := format_of(path):
                self.inputs.append(path)
            is_read = form and plain_suffix(path) not in _NOT_IN_FOLDERS
            if self._is_excluded(path):
                continue
            if os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` raises if it is not permitted.)
                if is_read:
                    self._add_file(path)
                else:
                    others.append(path)
            elif is_read:
                message = f"{path} cannot be read: it is a broken link, or not a regular file."
                self.unchecked.append(Unchecked(str(path), message, is_error=True))
            elif not path.suffix and os.path.islink(path):  # noqa: PTH114
                self._warn(path, "it is a broken link.")
        for path, reason in sorted(resemblance.unreadable_translations(others)):
            self.inputs.append(path)
            self._warn(path, reason)
        if len(self.files) == known:
            message = f"{folder} holds no PO, XLIFF or TMX file, and no table of translations."
            self.unchecked.append(Unchecked(str(folder), message, is_error=True))

    def _add_file(self, path: Path) -> None:
        """Add a file of a known format, unless it is a table of something else."""
        options = self._options
        try:
            next(reader.rows_of(reader.open_file(path, options.pair, options)[1]), None)
        except MissingColumns:
            rows = resemblance.first_rows(path, options)
            if not resemblance.has_misspelt_header(rows, options):
                if resemblance.may_hold_translations(rows, options):
                    self._warn(
                        path,
                        "it may hold translations, but its header lacks a source or a translation. "
                        "Name it, with --source-column and --translation-column.",
                    )
                return
        except UserError:  # Checking the file reports it.
            pass
        self.files.append(str(path))

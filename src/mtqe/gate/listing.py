"""Finding the files that `mtqe check` reads, and those that it reports as not checked."""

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

# These folders hold third-party packages, so they are not searched.
_NOT_THE_PROJECTS = ("node_modules", "venv", "site-packages")
# Files with these extensions are checked only if they are named, not when found in a folder:
# a gettext template (`.pot`) has no translations, and a `.json` file is seldom JSON Lines.
_NOT_IN_FOLDERS = (".pot", ".json")


class Listing:
    """The files to check, found from the paths that the user gave.

    :ivar files: The files, and prefixes of aligned files, to check.
    :ivar unchecked: A warning or an error for each file or folder that cannot be checked.
    :ivar links: The symbolic links to folders that were followed.
    :ivar inputs: All files that may hold translations, checked or not. No output may overwrite one.
    """

    def __init__(self, names: Sequence[str], options: ReadOptions, excluded: Sequence[str]) -> None:
        """List the named files, and search the named folders recursively.

        :param names: Paths of files or folders, or prefixes of aligned files.
        :param options: How to read a table, including its source and translation columns.
        :param excluded: Glob patterns of the files and folders to leave out.
        """
        self._options, self._excluded = options, [pattern.rstrip("/") for pattern in excluded]
        self.files: list[str] = []
        self.unchecked: list[Unchecked] = []
        self.links: list[Path] = []
        self.inputs: list[Path] = []
        for name in names:
            if Path(name).is_dir():
                self._add_folder(Path(name))
                continue
            self.inputs += reader.all_files(name)
            if not self._is_excluded(Path(name)):
                self.files.append(name)
        self.files = list(dict.fromkeys(self.files))
        # A file that was skipped in a folder is still checked if it was also named directly.
        checked = set(map(Path, self.files))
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
                subfolders = [
                    Path(parent, name)
                    for name in sorted(folders)
                    if name[0] != "." and name not in _NOT_THE_PROJECTS
                ]
                subfolders = [
                    f for f in subfolders if f.resolve() not in seen and not self._is_excluded(f)
                ]
                roots += filter(Path.is_symlink, subfolders)
                folders[:] = [folder.name for folder in subfolders]
                # A name that begins with "~$" is a lock file of Microsoft Office.
                yield from (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$")))

    def _add_folder(self, folder: Path) -> None:
        """Add the translation files under `folder`, and record an error if there are none.

        A file that seems to hold translations in an unsupported format gets a warning.
        """
        count_before, unread_files = len(self.files), []
        for path in self._walk(folder):
            if form := format_of(path):
                self.inputs.append(path)
            has_checked_format = form and plain_suffix(path) not in _NOT_IN_FOLDERS
            if self._is_excluded(path):
                continue
            # Unlike the methods of `Path`, `os.path` returns False if permission is denied.
            if os.path.isfile(path):  # noqa: PTH113
                if has_checked_format:
                    self._add_file(path)
                else:
                    unread_files.append(path)
            elif has_checked_format:
                message = f"{path} cannot be read: it is a broken link, or not a regular file."
                self.unchecked.append(Unchecked(str(path), message, is_error=True))
            elif not path.suffix and os.path.islink(path):  # noqa: PTH114
                self._warn(path, "it is a broken link.")
        for path, reason in sorted(resemblance.unreadable_translations(unread_files)):
            self.inputs.append(path)
            self._warn(path, reason)
        if len(self.files) == count_before:
            message = f"{folder} holds no PO, XLIFF or TMX file, and no table of translations."
            self.unchecked.append(Unchecked(str(folder), message, is_error=True))

    def _add_file(self, path: Path) -> None:
        """Add a file that was found in a folder, unless it is a table without the wanted columns.

        A table whose header only misspells them is added, so that checking it reports the error.
        Any other is left out, with a warning if it may hold translations.
        """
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
        except UserError:  # The error is reported later, when the file is checked.
            pass
        self.files.append(str(path))

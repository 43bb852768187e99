"""Recognising the files in a folder that look like translations, but that mtqe cannot read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rapidfuzz.distance import OSA

from mtqe.checks.language_id import identify
from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats import UNSUPPORTED_ENDINGS, plain_suffix, text, uncompressed
from mtqe.formats.options import SOURCE, TRANSLATION, Column, ReadOptions, plain_name
from mtqe.languages import locale_of, tag_named

# Formats that hold nothing but translations.
_KINDS = {
    ".arb": "Flutter's ARB",
    ".ftl": "Fluent",
    ".xtb": "Chromium's XTB",
    ".ttx": "Trados's TTX",
    ".txlf": "Wordfast's TXLF",
    **dict.fromkeys([".resx", ".resw"], ".NET resources"),
    **dict.fromkeys([".strings", ".stringsdict", ".xcstrings"], "Apple's strings"),
}
# Formats that hold translations only if their paths name a language.
_GENERAL_KINDS = {
    ".json": "JSON resources",
    ".properties": "Java properties",
    ".ini": "INI resources",
    ".toml": "TOML resources",
    ".xml": "XML resources",
    **dict.fromkeys([".yaml", ".yml"], "YAML resources"),
    **dict.fromkeys([".js", ".ts", ".php"], "messages in source code"),
}
_TRANSLATION_FOLDER = re.compile(r"(?i)_?(locales?|i18n|l10n|langs?|languages?|translations?)")
# Three-letter codes are left out, since `src`, `bin` and `new` are languages too.
_TAG = re.compile(r"(?<![^\W_])([a-z]{2})(?:[-_](?:r?[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*(?![^\W_])")
_HEAD_BYTES = 4096
_SHORTEST_WITH_TYPO = 5  # Letters. One change to a shorter name makes another word.


def _not_read(kind: str) -> str:
    return f"mtqe does not read {kind}. Convert it to PO or XLIFF."


def _head(path: Path) -> str:
    with suppress(UserError), text.opened(path) as file:
        return file.read(_HEAD_BYTES).replace(b"\0", b"").decode(errors="replace")
    return ""


def _holds_pairs(json: str) -> bool:
    """Whether JSON begins a series of objects that have a source and a translation."""
    keys = re.findall(r'"([^"\\]+)"\s*:', json)
    is_series = re.match(r"\W?\s*\[", json) or re.search(r"\}\s*\n\s*\{", json)
    return bool(is_series and SOURCE.among(keys) and TRANSLATION.among(keys))


def _by_content(path: Path) -> str:
    """Why a file is not read, if its ending or its beginning shows that it holds translations."""
    ending = plain_suffix(path)
    if ending in _KINDS:
        return _not_read(_KINDS[ending])
    if ending in UNSUPPORTED_ENDINGS:
        return "mtqe does not read this kind of spreadsheet. Save it as xlsx or CSV."
    if ending == ".mt" and text.find(uncompressed(path).with_suffix(".src")):
        return "it is one of two aligned files. Name their prefix to check them."
    head = _head(path) if ending in (".xml", ".ts", ".json") else ""
    if ending == ".json":
        return "it may be JSON Lines. If so, name it to check it." if _holds_pairs(head) else ""
    if root := re.search(r"<(xliff|tmx)\s", head if ending == ".xml" else ""):
        return f"its ending does not say what it is. Name it, with --input-format {root[1]}."
    if re.search(r"<!DOCTYPE TS>|<TS\s+(version|language)=", head):
        return _not_read("Qt's TS")
    if ending == ".xml" and "<resources" in head and re.search(r"<(string|plurals)[\s-]", head):
        return _not_read("Android resources")
    return ""


def _language_in(path: Path) -> tuple[str, tuple[Path, str]] | None:
    """The language tag in a file's name or as its folder's, and the path with `*` in its place."""
    stem, folder = uncompressed(path).stem, path.parent
    for tag in reversed(list(_TAG.finditer(stem))):
        if locale_of(tag[1]) and (tag.end() == len(stem) or stem[tag.end()] == "."):
            return tag[0], (folder, f"{stem[: tag.start()]}*{path.name[tag.end() :]}")
    if (tag_of_folder := _TAG.fullmatch(folder.name)) and locale_of(tag_of_folder[1]):
        return folder.name, (folder.parent, f"*/{path.name}")
    return None


def _is_localized(path: Path, tag: str, folder: Path, has_twin: bool) -> bool:
    """Whether the language in a path is meant, which in `user_id.json` or `it/pom.xml` it is not.

    A twin is a file whose path differs only in its language. `folder` holds what has the tag.
    """
    ending = plain_suffix(path)
    if ending == ".properties" or any(map(_TRANSLATION_FOLDER.fullmatch, folder.parts[-2:])):
        return True
    if path.stem == tag != "id" and ending in (".json", ".yaml", ".yml"):
        return True
    # Settings too come in a version for each language, as in `train-de.yaml`.
    is_apart = tag in (path.absolute().parent.name, *path.name.split("."))
    return has_twin and (is_apart or ending in (".json", ".xml"))


def unreadable_translations(paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """The files among `paths` that hold translations in another format, each with advice."""
    by_pattern = defaultdict(list)
    for path in paths:
        if reason := _by_content(path):
            yield path, reason
        elif plain_suffix(path) in _GENERAL_KINDS and (found := _language_in(path.absolute())):
            by_pattern[found[1]].append((path, found[0]))
    for (folder, _), twins in by_pattern.items():
        for path, tag in twins:
            if _is_localized(path, tag, folder, has_twin=len(twins) > 1):
                yield path, _not_read(_GENERAL_KINDS[plain_suffix(path)])


def first_rows(path: Path, options: ReadOptions) -> list[list[str]]:
    """The cells of each row that might be a table's header, as its format's reader splits them."""
    rows = []

    class Unmatched(Column):
        def among(self, names: Iterable[str]) -> None:
            rows.append([name.strip() for name in names if name.strip()])

    with suppress(UserError):
        next(reader.rows_of(reader.open_file(path, [Unmatched("", ())], options)[1]), None)
    return [cells for cells in rows if len(cells) > 1]


def _is_named(column: Column, cells: Sequence[str]) -> bool:
    """Whether a cell is one of the column's names, or is one slip of the keyboard from it."""
    names = [name for name in map(plain_name, column.names) if len(name) >= _SHORTEST_WITH_TYPO]
    return bool(column.among(cells)) or any(
        OSA.distance(name, plain_name(cell), score_cutoff=1) <= 1
        for name in names
        for cell in cells
    )


def has_misspelt_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> bool:
    """Whether one of a table's `first_rows` nearly names both the source and the translation."""
    return any(all(_is_named(column, cells) for column in options.pair) for cells in rows)


def may_hold_translations(rows: Sequence[Sequence[str]], options: ReadOptions) -> bool:
    """Whether a table's `first_rows` name one side or two languages, or have texts in two."""
    if not rows:
        return False
    # Three letters, as in `min` and `lat`, are seldom meant as a language.
    languages = {tag_named(cell) for cell in rows[0] if len(re.split("[-_]", cell)[0]) != 3} - {""}
    if len(languages) > 1 or any(_is_named(column, rows[0]) for column in options.pair):
        return True
    return any(len(set(identify(cells)) - {""}) > 1 for cells in rows)

"""Recognising the files in a folder that look like translations, but that mtqe cannot read."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from rapidfuzz.distance import OSA

from mtqe.checks.language_id import identify
from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats import UNSUPPORTED_ENDINGS, plain_suffix, text, uncompressed
from mtqe.formats.options import SOURCE, TRANSLATION, Column, ReadOptions, plain_name
from mtqe.formats.resources import layout
from mtqe.formats.rows import HEADER_WITHIN
from mtqe.languages import tag_named

# Formats that hold nothing but translations.
_KINDS = {".xtb": "Chromium's XTB", ".ttx": "Trados's TTX", ".txlf": "Wordfast's TXLF"}
# Formats that hold translations only if their paths name a language.
_GENERAL_KINDS = {
    ".ini": "INI resources",
    ".toml": "TOML resources",
    **dict.fromkeys([".xml", ".xaml", ".axaml", ".wxl", ".dtd"], "this kind of XML"),
    **dict.fromkeys([".lang", ".lng", ".resjson", ".neon"], "this kind of resource"),
    **dict.fromkeys([".json5", ".jsonc"], "JSON with comments"),
    **dict.fromkeys([".js", ".mjs", ".ts", ".php", ".lua"], "messages in source code"),
}
_SHORTEST_WITH_TYPO = 5  # Letters. One change to a shorter name makes another word.


def _not_read(kind: str) -> str:
    return f"mtqe does not read {kind}. Convert it to PO or XLIFF."


def _holds_pairs(json: str) -> bool:
    """Whether JSON begins a series of objects that have a source and a translation."""
    keys = re.findall(r'"([^"\\]+)"\s*:', json)
    is_series = re.match(r"\s*\[", json) or re.search(r"\}\s*\n\s*\{", json)
    return bool(is_series and SOURCE.among(keys) and TRANSLATION.among(keys))


def _is_table_of_translations(path: Path, options: ReadOptions) -> bool:
    """Whether a text file has the same number of cells on each line, and may hold translations."""
    lines = list(filter(str.strip, text.head(path).splitlines()))[:HEADER_WITHIN]
    if len(lines) < 2:
        return False
    has_tabs = all("\t" in line.strip() for line in lines)
    if not (has_tabs or re.fullmatch(r"[\w\"-]+([,;|] ?[\w\"-]+)+", lines[0])):
        return False
    return may_hold_translations(first_rows(path, options), options)


def is_among_translations(path: Path, options: ReadOptions) -> bool:
    """Whether a word such as `locales` names a file, its folder or that of its languages."""
    placement = layout.placement_of(path, options)
    names = path.name, path.absolute().parent.name, placement.folder.name if placement else ""
    return any(map(layout.TRANSLATION_WORD.search, names))


def _has_languages_as_keys(path: Path, options: ReadOptions) -> bool:
    """Whether a file among translations has a map under a language, and none in its path."""
    if not is_among_translations(path, options):
        return False
    if re.search("lang|locale", path.name) or layout.placement_of(path, options):
        return False  # It lists the languages, or is the base.
    keys = re.findall(r'(?m)(?:^|^\{\s*)"?([a-z]{2})(?:[-_]\w+)?"?\s*:\s*(?:\{|$)', text.head(path))
    return any(map(tag_named, keys))


def why_unread(path: Path, options: ReadOptions) -> str:
    """Why a file is not read although it looks like translations, or else an empty string."""
    ending = plain_suffix(path)
    if ending in _KINDS:
        return _not_read(_KINDS[ending])
    if ending in UNSUPPORTED_ENDINGS:
        return "mtqe does not read this kind of spreadsheet. Save it as xlsx or CSV."
    if path.stem == "messages" and tag_named(ending[1:]) and path.with_suffix("").is_file():
        return _not_read("Play's messages")
    if ending == ".mt" and text.find(uncompressed(path).with_suffix(".src")):
        return "it is one of two aligned files. Name their prefix to check them."
    if ending == ".json" and _holds_pairs(text.head(path)):
        return "it may be JSON Lines. If so, name it to check it."
    if ending == ".txt" and _is_table_of_translations(path, options):
        return "it may be a table of translations. If so, name it to check it."
    if ending == ".xml" and (root := re.search(r"<(xliff|tmx)\s", text.head(path))):
        return f"its ending does not say what it is. Name it, with --input-format {root[1]}."
    if ending in (".json", ".yml", ".yaml") and _has_languages_as_keys(path, options):
        return "its languages are keys within it. Give each a file with its name, such as de.yml."
    if ending in _GENERAL_KINDS and layout.placement_of(path, options):
        return "" if reader.input_format(path, options) else _not_read(_GENERAL_KINDS[ending])
    return ""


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
    # Short texts show their language only when a whole column of them is read together.
    ((width, _),) = Counter(map(len, rows)).most_common(1)
    columns = zip(*(cells for cells in rows if len(cells) == width), strict=True)
    groups = [*rows, [" ".join(column) for column in columns]]
    return any(len(set(identify(cells)) - {""}) > 1 for cells in groups)

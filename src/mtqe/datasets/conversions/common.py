"""What the conversions share: reading published files, choosing splits, and converting labels."""

import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from mtqe.files import parse_json
from mtqe.formats import delimited, text
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, TRANSLATION
from mtqe.formats.rows import Row
from mtqe.texts.spans import Span, Spans

Cells = dict[str, Any]

# By the raters' guidelines, only a direct assessment above this preserves the source's meaning.
HIGHEST_WITH_MAJOR_ERROR = 69
# The weight of each severity in the MQM sets that have critical errors (Zouhar et al. 2024).
PENALTIES = {"neutral": 0, "minor": 1, "major": 5, "critical": 10}


def table_rows(paths: Iterable[Path]) -> Iterator[Row]:
    """The rows of published tables that have a source and a translation."""
    for path in paths:
        finder = ColumnFinder(path, [SOURCE, TRANSLATION], DEFAULT_OPTIONS)
        for record in delimited.parse(iter(text.RawLines(path)), finder):
            yield from record.rows


def read_json(path: Path) -> Any:
    with text.opened(path) as file:
        return parse_json(file.read())


def text_cells(pair: str, source: str, translation: str) -> Cells:
    return {"lang_pair": pair, "src": source, "mt": translation}


def split_of(key: str, **percents: int) -> str:
    """Choose a split by the hash of `key`. `percents` are the sizes of all but `train`."""
    place = zlib.crc32(key.encode()) % 100
    for split, percent in percents.items():
        if place < percent:
            return split
        place -= percent
    return "train"


def add_z_scores(rows: Iterable[Cells], column: str) -> None:
    """Replace each row's `rater` by `z_mean`: the z-score of `column` among that rater's rows."""
    by_rater = defaultdict(list)
    for row in rows:
        by_rater[row.pop("rater")].append(row)
    for rated in by_rater.values():
        values = np.array([row[column] for row in rated])
        for row, z_score in zip(rated, (values - values.mean()) / (values.std() or 1), strict=True):
            row["z_mean"] = round(float(z_score), 6)


def standardized(rows: list[Cells], column: str, split: str) -> list[Cells]:
    """The rows whose cell `split` names this split, with z-scores among the rows of all splits."""
    add_z_scores(rows, column)
    return [row for row in rows if row.pop("split") == split]


def map_spans(errors: Iterable[Span], marked: str, wanted: str) -> Spans:
    """Move spans from the text `marked` to another form of it, such as its untokenised one.

    The characters that are no spaces are aligned. A span that keeps none of its own is dropped,
    unless it marks an omission.
    """
    if marked == wanted:
        return tuple(errors)
    marked_offsets, wanted_offsets = (
        [i for i, c in enumerate(side) if not c.isspace()] for side in (marked, wanted)
    )
    alignment = [len(wanted_offsets)] * (len(marked_offsets) + 1)
    for edit in Levenshtein.opcodes("".join(marked.split()), "".join(wanted.split())):
        for index in range(edit.src_start, edit.src_end):
            alignment[index] = min(edit.dest_start + index - edit.src_start, edit.dest_end)
    moved = []
    for span in errors:
        start, end = (alignment[bisect_left(marked_offsets, offset)] for offset in span)
        if start < end:
            first, last = wanted_offsets[start], wanted_offsets[end - 1]
            moved.append(replace(span, start=first, end=last + 1))
        elif span.start == span.end or span.category == "omission":
            offset = wanted_offsets[start] if start < len(wanted_offsets) else len(wanted)
            moved.append(replace(span, start=offset, end=offset))
    return tuple(moved)


def without_spaces_at_ends(errors: Iterable[Span], marked: str) -> Spans:
    """Trim spans in the text `marked`. One of spaces alone marks a gap, and so becomes empty."""
    trimmed = []
    for span in errors:
        words = marked[span.start : span.end].lstrip()
        start = span.end - len(words)
        trimmed.append(replace(span, start=start, end=start + len(words.rstrip())))
    return tuple(trimmed)

"""What the conversions share: reading published files, choosing splits and scaling ratings."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mtqe.files import parse_json
from mtqe.formats import delimited, text
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, TRANSLATION
from mtqe.formats.rows import ColumnFinder, Row

Cells = dict[str, Any]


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

"""Sets of parallel text, whose rows have a `target` and no label."""

import re
from collections.abc import Sequence
from pathlib import Path

from mtqe.datasets.conversions.common import Cells, split_of
from mtqe.formats import po, text
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, TRANSLATION
from mtqe.formats.rows import ColumnFinder


def ntrex(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    lines = text.aligned(files)
    return [{"lang_pair": pair, "src": source, "target": target} for source, target in lines]


def godot(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """Godot's finished strings. A source is in the same split in every language."""
    records = po.read(ColumnFinder(files[0], [SOURCE, TRANSLATION], DEFAULT_OPTIONS))
    pairs = (row.values for record in records for row in record.rows if not row.doubtful)
    return [
        {"lang_pair": pair, "src": source, "target": target}
        for source, target in pairs
        if target and split_of(re.sub(r"\W", "", source.lower()), test=10, dev=5) == split
    ]

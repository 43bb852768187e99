"""Sets of parallel text from English, whose rows have a `target` and no label."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mtqe.datasets import downloads
from mtqe.datasets.conversions.common import Cells, split_of, table_rows
from mtqe.formats import po, text, tmx
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, TRANSLATION
from mtqe.formats.rows import Record, Row
from mtqe.texts.normalization import source_key

# The ids of the documents in which many sources are published with another one's translation.
_MISALIGNED_IN_TICO = {"en-fr": ("PubMed_8:", "Wikinews_1:", "Wikinews_3:")}


def _split_by_source(
    pair: str, texts: Iterable[Sequence[str]], split: str, **percents: int
) -> list[Cells]:
    """The pairs of texts that are in `split`. A source is in the same split in every language."""
    return [
        {"lang_pair": pair, "src": source, "target": target}
        for source, target in texts
        if target and split_of(re.sub(r"\W", "", source.lower()), **percents) == split
    ]


def _finished_rows(records: Iterable[Record]) -> Iterator[Row]:
    return (row for record in records for row in record.rows if not row.doubtful)


def godot(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    records = po.read(ColumnFinder(files[0], [SOURCE, TRANSLATION], DEFAULT_OPTIONS))
    texts = (row.values for row in _finished_rows(records))
    return _split_by_source(pair, texts, split, test=10, dev=5)


def tico(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    (memory,) = downloads.members(str(files[0]), [files[0].stem])
    records = tmx.read(ColumnFinder(memory, [SOURCE, TRANSLATION], DEFAULT_OPTIONS))
    left_out = _MISALIGNED_IN_TICO.get(pair, ())
    texts = (r.values for r in _finished_rows(records) if not r.cells["id"].startswith(left_out))
    return _split_by_source(pair, texts, split, dev=5)


def tatoeba(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    return _split_by_source(pair, text.aligned(files), split, dev=2)


def whole_ntrex(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    lines = text.aligned(files)
    return [{"lang_pair": pair, "src": source, "target": target} for source, target in lines]


def ntrex(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """NTREX by document, without the documents that the WMT22 MQM dev sets draw on.

    `files` are the two sides, the list of each line's document, and then those dev sets.
    """
    lines = list(text.aligned(files[:3]))
    rated = {source_key(row.source) for row in table_rows(files[3:])}
    rated_docs = {doc for source, _, doc in lines if source_key(source) in rated}
    return [
        {"lang_pair": pair, "src": source, "target": target, "doc": doc}
        for source, target, doc in lines
        if doc not in rated_docs and split_of(doc, dev=10) == split
    ]

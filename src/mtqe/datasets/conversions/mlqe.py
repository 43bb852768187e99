"""MLQE-PE's direct assessments, post-edits and critical errors, and WMT23's sets in its layout."""

import html
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from mtqe import caches
from mtqe.datasets.conversions.common import (
    HIGHEST_WITH_MAJOR_ERROR,
    Cells,
    map_spans,
    table_rows,
    text_cells,
)
from mtqe.files import cache_home
from mtqe.formats import text
from mtqe.texts import span_parsing, spans

_POST_EDIT_COLUMNS = ("src", "mt", "pe", "hter", "tags", "source_tags")
_CALIBRATION_ROWS = 500  # Held out from each language pair's 7,000 direct assessments.


def unpacked(archive: Path, name: str) -> Path:
    """The table, or the prefix of the aligned files, in the archive of an MLQE-PE data set."""
    split = name.rpartition("/")[2]
    if name.startswith("mlqe-da/"):
        result = f"{split}.tsv"
        wanted = {".df.short.tsv": result}
    else:
        result = split
        wanted = {f".{column}": f"{split}.{column}" for column in _POST_EDIT_COLUMNS}

    def unpack(folder: Path) -> None:
        with tarfile.open(archive) as tar:
            for member in tar:
                for ending, file in wanted.items():
                    if member.name.endswith(ending) and (content := tar.extractfile(member)):
                        (folder / file).write_bytes(content.read())

    return caches.built(cache_home() / "data" / name, unpack) / result


def _direct_assessments(pair: str, path: Path) -> list[Cells]:
    """A table of direct assessments. `major_error` is the share of ratings that imply one."""
    rows = []
    for row in table_rows([path]):
        ratings = np.array(re.findall(r"[\d.]+", row.cells["scores"]), float)
        major = round(float(np.mean(ratings <= HIGHEST_WITH_MAJOR_ERROR)), 3)
        labels = {"z_mean": row.cells["z_mean"], "major_error": major}
        rows.append(text_cells(pair, *row.values) | labels)
    return rows


def _train_or_calibration(rows: list[Cells], split: str) -> list[Cells]:
    """The part of a published training set that is in `split`. Other splits' rows are all kept."""
    if split not in ("train", "calibration"):
        return rows
    rng = Random(0)  # Only its `random` method is stable across Python versions.
    held_out = set(sorted(range(len(rows)), key=lambda _: rng.random())[:_CALIBRATION_ROWS])
    return [row for i, row in enumerate(rows) if (i in held_out) == (split == "calibration")]


def mlqe_da(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """MLQE-PE's direct assessments, with the error spans of its post-edits."""
    name = f"{pair}/{split.replace('calibration', 'train')}"
    assessed, edited = unpacked(files[0], f"mlqe-da/{name}"), unpacked(files[1], f"mlqe-pe/{name}")
    rows = _direct_assessments(pair, assessed)
    tagged = text.aligned([edited.with_suffix(".mt"), edited.with_suffix(".tags")])
    for row, (escaped, tags) in zip(rows, tagged, strict=True):
        tokenised = html.unescape(escaped)
        if len(tokenised.split()) != len(escaped.split()):
            tokenised = escaped
        errors = span_parsing.from_tags(tokenised, tags, str(edited))
        row["spans"] = spans.as_text(map_spans(errors, tokenised, row["mt"]))
    return _train_or_calibration(rows, split)


def wmt23_da(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    return _train_or_calibration(_direct_assessments(pair, files[0]), split)


def critical_errors(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """WMT21's critical errors. `critical` is the verdict of most of the three raters.

    `major_error` is the share of them who found one.
    """
    rows = []
    for line in text.lines(files[0]):
        _, source, translation, marks, verdict = line.split("\t")
        labels = {"critical": int(verdict == "ERR"), "major_error": round(marks.count("1") / 3, 3)}
        rows.append(text_cells(pair, source, translation) | labels)
    return rows

"""The MQM ratings that the WMT22 and WMT23 quality estimation tasks published as tables."""

import re
from collections.abc import Sequence
from pathlib import Path

from mtqe.datasets.conversions.common import Cells, split_of, standardized, table_rows, text_cells
from mtqe.formats.options import SPAN_LISTS
from mtqe.texts import span_parsing, spans

# The talk that is held out of the TED ratings. Each file has its own number for it.
_TEST_TALK = {"en-de": ("talk.4", "tedtalk-4"), "en-ru": ("tedtalk-6",), "zh-en": ("talk.6",)}


def origin_in_2021(pair: str, system: str, doc: str) -> Cells:
    """Where an MQM rating of 2021 is from. Both tasks that reuse those ratings split them alike."""
    is_talk = bool(re.fullmatch(r"(ted)?talk[-.]\d+", doc))
    if is_talk:
        split = "test" if doc in _TEST_TALK[pair] else "train"
    else:
        split = split_of(doc, calibration=20)
    return {
        "system": system.removeprefix("hyp."),
        "doc": doc,
        "domain": "talks" if is_talk else "news",
        "split": split,
    }


def wmt22_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    rows = []
    for row in table_rows(files):
        cells = row.cells
        origin: Cells = {"domain": "news", "split": "dev"}
        if "doc" in cells:
            origin = origin_in_2021(pair, cells["system"], cells["doc"])
        if origin.pop("split") == split:
            z_score = float(cells.get("zscore") or cells["z_score"])
            rows.append(text_cells(pair, *row.values) | {"z_mean": z_score} | origin)
    return rows


def wmt23_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    rows = []
    for row in table_rows(files):
        cells, (source, translation) = row.cells, row.values
        starts, ends, severities = map(row.get, SPAN_LISTS)
        errors = span_parsing.from_lists(starts, ends, severities, row.location)
        # Many offsets in the Russian ratings of 2021 are shifted, or end before they start.
        has_offsets = (pair != "en-ru" or split == "dev") and span_parsing.fit(errors, translation)
        origin = origin_in_2021(pair, cells["mt_system"], cells["doc_id"])
        labels = {
            "mqm": -spans.mqm_penalty(errors),
            "major_error": int(spans.has_major(errors)),
            "spans": spans.as_objects(errors) if has_offsets else None,
            "rater": cells["annotator_id"],
        }
        rows.append(text_cells(pair, source, translation) | labels | origin)
        if split == "dev":
            rows[-1]["split"] = split
    return standardized(rows, "mqm", split)

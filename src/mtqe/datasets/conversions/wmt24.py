"""The WMT24 general task: its systems' outputs, and their ESA ratings."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from mtqe.datasets.conversions.common import (
    Cells,
    split_of,
    standardized,
    text_cells,
)
from mtqe.files import parse_json
from mtqe.formats import text
from mtqe.languages import language
from mtqe.texts import span_parsing, spans
from mtqe.texts.spans import Span


def _wmt24_split(doc: str) -> str:
    """All literary text is in `test`, as a domain that neither training nor calibration sees."""
    return "test" if "-literary_" in doc else split_of(doc, test=20, dev=10, calibration=20)


def wmt24_outputs(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """Unrated outputs. `files` are the documents, the sources, a reference and the outputs."""
    systems = [re.sub(r"\.txt.*", "", path.name) for path in files[3:]]
    rows = []
    for place, source, reference, *translations in text.aligned(files):
        domain, doc = place.split("\t")
        if domain == "canary" or _wmt24_split(doc) != split:
            continue
        for system, translation in zip(systems, translations, strict=True):
            origin = {"reference": reference, "system": system, "doc": doc, "domain": domain}
            rows.append(text_cells(pair, source, translation) | origin)
    return rows


def wmt24_esa(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """ESA ratings. `files` are their two waves, the sources, the reference and the outputs."""
    waves, sources = files[:2], list(text.lines(files[2]))
    outputs = {
        re.sub(rf"^{pair}\.|\.txt.*", "", path.name): list(text.lines(path)) for path in files[3:]
    }
    rows = []
    for rating in (rating for wave in waves for rating in csv.reader(text.lines(wave))):
        rater, system, line, kind, _, target, score, doc, _, marks, *_ = rating
        # The other rows are attention checks, tutorials, and repeated or unfinished documents.
        domain = re.fullmatch("test-en-([a-z]+)_[^#]+", doc)
        if not (domain and kind == "TGT" and language(target) == pair[3:]):
            continue
        translation = outputs[system][int(line)]
        errors = [error for error in parse_json(marks) if error["severity"] != "undecided"]
        # The last offset is inclusive, and an omission has none.
        located = tuple(
            Span(error["start_i"], min(error["end_i"] + 1, len(translation)), error["severity"])
            for error in errors
            if error["start_i"] != "missing"
        )
        labels = {
            "esa": int(score),
            "major_error": int(any(error["severity"] == "major" for error in errors)),
            "spans": spans.as_objects(located) if span_parsing.fit(located, translation) else None,
            "rater": rater,
        }
        origin = {"system": system, "doc": doc, "domain": domain[1], "split": _wmt24_split(doc)}
        texts = text_cells(pair, sources[int(line)], translation)
        rows.append(texts | labels | {"reference": outputs["refA"][int(line)]} | origin)
    return standardized(rows, "esa", split)

"""Bio-MQM: biomedical abstracts with MQM ratings (Zouhar et al. 2024)."""

import re
from collections.abc import Sequence
from pathlib import Path

from mtqe.datasets.conversions.common import PENALTIES, Cells, read_json, standardized, text_cells
from mtqe.texts import span_parsing, spans
from mtqe.texts.categories import category_named
from mtqe.texts.spans import Span, Spans


def _located(error: Cells, text: str) -> Spans:
    """An error's span, or none. It is found by its quoted words, as a sixth of the offsets miss."""
    words = error["term"].strip()
    starts = [match.start() for match in re.finditer(re.escape(words), text)]
    if not (words and starts):
        return ()
    start = min(starts, key=lambda start: abs(start - error["startIndex"]))
    category = category_named(f"{error['error_category']}/{error['error_subcategory']}")
    span = Span(start, start + len(words), category=category)
    return span_parsing.graded([span], [error["severity"]], "")


def _source_spans(rating: Cells) -> list[dict[str, int | str]] | None:
    """The omissions that a rater marked in the source, or None if one of them cannot be found."""
    located = [
        _located(error, rating["source"])
        for error in rating["source_errors"]
        if error["error_subcategory"] == "Omission" and error["severity"] != "Neutral"
    ]
    return spans.as_objects(sum(located, ())) if all(located) else None


def bio_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """Bio-MQM. `test` is the authors' test set, and the other splits divide the rest."""
    test_docs = read_json(files[0]).get(pair.replace("pt", "br"), {}).get("test", [])
    ratings = [rating for path in files[1:] for rating in read_json(path)]
    others = {rating["DOC_ID"] for rating in ratings}.difference(test_docs)
    # Most pairs have only a dozen such documents, so they are dealt out in turn.
    turns = "train", "calibration", "train", "dev", "train", "calibration", "train"
    splits = {doc: turns[number % len(turns)] for number, doc in enumerate(sorted(others))}
    rows = []
    for rating in ratings:
        translation, doc = rating["target"], rating["DOC_ID"]
        # The other errors in the source are the source's own, and not the translation's.
        lost = [e for e in rating["source_errors"] if e["error_category"] == "Accuracy"]
        penalties = [PENALTIES[e["severity"].lower()] for e in rating["target_errors"] + lost]
        errors = (span for e in rating["target_errors"] for span in _located(e, translation))
        labels = {
            "mqm": -sum(penalties),
            "major_error": int(max(penalties, default=0) >= PENALTIES["major"]),
            "spans": spans.as_objects(tuple(errors)),
            "source_spans": _source_spans(rating),
            "rater": rating["Annotator_ID"],
        }
        origin = {"system": rating["MT_Engine"], "doc": doc, "domain": "biomedical"}
        origin["split"] = splits.get(doc, "test")
        rows.append(text_cells(pair, rating["source"], translation) | labels | origin)
    return standardized(rows, "mqm", split)

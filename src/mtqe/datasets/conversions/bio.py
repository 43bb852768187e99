"""Bio-MQM: biomedical abstracts with MQM ratings (Zouhar et al. 2024)."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mtqe.datasets.conversions.common import Cells, read_json, standardized, text_cells
from mtqe.texts import span_parsing, spans
from mtqe.texts.spans import Span

_BIO_PENALTIES = {"Neutral": 0, "Minor": 1, "Major": 5, "Critical": 10}


def _located(error: Cells, translation: str) -> Iterator[Span]:
    """A Bio-MQM error's span, found by the words that it quotes: a sixth of the offsets miss."""
    words = error["term"].strip()
    starts = [match.start() for match in re.finditer(re.escape(words), translation)]
    if words and starts and error["severity"] != "Neutral":
        start = min(starts, key=lambda start: abs(start - error["startIndex"]))
        yield from span_parsing.graded([Span(start, start + len(words))], [error["severity"]], "")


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
        penalties = [_BIO_PENALTIES[error["severity"]] for error in rating["target_errors"] + lost]
        errors = (span for e in rating["target_errors"] for span in _located(e, translation))
        labels = {
            "mqm": -sum(penalties),
            "major_error": int(max(penalties, default=0) >= _BIO_PENALTIES["Major"]),
            "spans": spans.as_objects(tuple(errors)),
            "rater": rating["Annotator_ID"],
        }
        origin = {"system": rating["MT_Engine"], "doc": doc, "domain": "biomedical"}
        origin["split"] = splits.get(doc, "test")
        rows.append(text_cells(pair, rating["source"], translation) | labels | origin)
    return standardized(rows, "mqm", split)

"""The ratings of the WMT22 and WMT24 chat tasks, split by chat into `dev` and `test`.

Their licence is for research only. They have no `train`, so that they stay an unseen domain.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from mtqe.datasets.conversions.common import (
    HIGHEST_WITH_MAJOR_ERROR,
    PENALTIES,
    Cells,
    split_of,
    standardized,
    text_cells,
    without_spaces_at_ends,
)
from mtqe.formats import text
from mtqe.languages import Languages
from mtqe.texts import span_parsing, spans
from mtqe.texts.categories import category_named
from mtqe.texts.spans import Span


def _records(path: Path) -> Iterator[dict[str, str]]:
    return csv.DictReader(text.RawLines(path))


def _is_of_pair(message: dict[str, str], pair: str) -> bool:
    return Languages(message["source_language"], message["target_language"]).pair == pair


def _shared_cells(message: dict[str, str], system: str) -> Cells:
    chat = message["doc_id"]
    return {
        "reference": message["reference"],
        "system": system,
        "doc": chat,
        "domain": "chat",
        "split": split_of(chat, dev=50, test=50),
        "rater": "",  # The files do not tell the raters of a language pair apart.
    }


def _mqm_labels(message: dict[str, str]) -> Cells:
    """The labels of a WMT22 message, whose cells list its errors with `/` between them."""
    categories = message["typology_error"].replace("Date/Time", "Date-time")
    cells = message["start_index"], message["end_index"], categories, message["severity"]
    starts, ends, names, severities = (cell.split("/") if cell else [] for cell in cells)
    listed = [
        Span(int(float(start)), int(float(end)), category=category_named(name))
        for start, end, name in zip(starts, ends, names, strict=True)
    ]
    errors = span_parsing.graded(listed, severities, "")
    labels: Cells = {
        "mqm": -sum(PENALTIES[severity] for severity in severities),
        "major_error": int(spans.has_major(errors)),
        "spans": None,
        "source_spans": None if "Omission" in names else [],
    }
    if span_parsing.fit(errors, message["mt"]):
        labels["spans"] = spans.as_objects(without_spaces_at_ends(errors, message["mt"]))
    return labels


def wmt22_chat(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """WMT22's MQM ratings, from a file for each system."""
    rows = []
    for path in files:
        system = path.name.split(".")[2]
        for message in _records(path):
            if _is_of_pair(message, pair):
                texts = text_cells(pair, message["source"], message["mt"])
                rows.append(texts | _mqm_labels(message) | _shared_cells(message, system))
    return standardized(rows, "mqm", split)


def wmt24_chat(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """WMT24's ratings from 0 to 100, from the file of messages and the file of ratings."""
    chats = defaultdict(list)
    for message in _records(files[0]):
        chats[message["doc_id"]].append(message)
    scores = {}  # A rating that was given again replaces the earlier one.
    for rating in sorted(_records(files[1]), key=lambda rating: float(rating["t2"])):
        if rating["is_doc"] == "False":  # The others rate a whole chat.
            scores[rating["doc_id"], int(rating["sent_id"]), rating["model"]] = int(rating["score"])
    rows = []
    for (chat, position, column), score in sorted(scores.items()):
        message = chats[chat][position]
        if _is_of_pair(message, pair):  # A rating's own languages always begin with English.
            texts = text_cells(pair, message["source"], message[column])
            labels = {"rating": score, "major_error": int(score <= HIGHEST_WITH_MAJOR_ERROR)}
            rows.append(texts | labels | _shared_cells(message, column.removeprefix("submission_")))
    return standardized(rows, "rating", split)

"""The MQM ratings of WMT20 and WMT21 in full (Freitag et al. 2021), with a line for each error.

A line marks its error between `<v>` and `</v>` in the translation or, for an omission of 2021, in
the source. WMT20 has three raters for each translation, and WMT21 has one.
"""

import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from mtqe.datasets.conversions.common import (
    Cells,
    add_z_scores,
    map_spans,
    split_of,
    text_cells,
    without_spaces_at_ends,
)
from mtqe.datasets.conversions.wmt_qe import origin_in_2021
from mtqe.texts import spans
from mtqe.texts.categories import category_named
from mtqe.texts.spans import Span, Spans

_MARK = re.compile("</?v>")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _Key(NamedTuple):
    """Which translation a line is about."""

    system: str
    doc: str
    position: str  # Of the source in its document.


@dataclass
class _Rating:
    """One rater's errors in one translation. Its spans refer to its own copy of the texts."""

    rater: str
    source: str
    translation: str
    penalty: float = 0
    has_major: bool = False
    has_omission: bool = False
    spans: list[Span] = field(default_factory=list)
    source_spans: list[Span] = field(default_factory=list)

    def add_error(self, category: str, severity: str, source: str, translation: str) -> None:
        """Add the error of one line, whose texts still have their marks."""
        # A neutral remark, and an error in the source itself, are no fault of the translation.
        if severity not in ("Minor", "Major") or category == "Source_error":
            return
        error = Span(0, 0, "major" if severity == "Major" else "minor", category_named(category))
        self.penalty += _penalty(category, severity)
        self.has_major |= severity == "Major"
        self.has_omission |= error.category == "omission"
        self.spans += _marked(translation, error, self.translation)
        self.source_spans += _marked(source, error, self.source)


def _penalty(category: str, severity: str) -> float:
    """An error's weight, as Freitag et al. give it."""
    if re.match("Non[-_]translation", category):
        return 25
    if severity == "Major":
        return 5
    return 0.1 if category == "Fluency/Punctuation" else 1


def _marked(marked: str, error: Span, text: str) -> Spans:
    """The error in `text`, at the place that its `marked` copy shows, if that has a mark.

    A mark that is not closed ends with the text. A few copies differ from the text in spaces.
    """
    parts = _MARK.split(marked)
    if len(parts) == 1:
        return ()
    span = replace(error, start=len(parts[0]), end=len(parts[0]) + len(parts[1]))
    return map_spans([span], "".join(parts), text)


def _lines(archive: Path) -> Iterator[list[str]]:
    """The cells of each line of the table in an archive, below its header."""
    with tarfile.open(archive) as tar:
        member = next(one for one in tar if re.search(r"/mqm[^/]*\.tsv$", one.name))
        if content := tar.extractfile(member):
            for line in content.read().decode().removesuffix("\n").split("\n")[1:]:
                yield line.split("\t")


@lru_cache(maxsize=2)  # A language pair's splits are converted one after another.
def _ratings(archive: Path) -> dict[_Key, list[_Rating]]:
    """Each translation's ratings."""
    ratings: dict[_Key, dict[str, _Rating]] = defaultdict(dict)
    for system, doc, position, _, rater, source, text, category, severity, *_ in _lines(archive):
        # The German table of 2020 doubles quotation marks, and puts most such targets in quotes.
        source = source.replace('""', '"')
        if '""' in text and _QUOTED.fullmatch(text):
            text = text[1:-1].replace('""', '"')
        by_rater = ratings[_Key(system, doc, position)]
        if rater not in by_rater:
            by_rater[rater] = _Rating(rater, _MARK.sub("", source), _MARK.sub("", text))
        by_rater[rater].add_error(category, severity, source, text)
    return {key: list(by_rater.values()) for key, by_rater in ratings.items()}


def _without_repeats(rating: _Rating) -> _Rating:
    """Undo a fault of the 2020 tables: where a rater's spans overlap, the text is repeated.

    The second span then begins where the first one ends, with a copy of what stands before it.
    """
    text, errors = rating.translation, rating.spans
    places = {span.start for span in errors} & {span.end for span in errors}
    for place in sorted(places, reverse=True):
        sizes = range(min(place, len(text) - place), 0, -1)
        size = next((n for n in sizes if text.startswith(text[place - n : place], place)), 0)
        text = text[: place - size] + text[place:]
        errors = [spans.shifted([e], -size)[0] if e.start >= place else e for e in errors]
    return replace(rating, translation=text, spans=errors)


def _on_one_text(ratings: Sequence[_Rating]) -> tuple[str, list[Spans]]:
    """The translation that several raters were shown, and each rater's spans in it.

    Raters of 2020 could edit their copies, and often typed in what was left out. So it is the copy
    that is nearest to the others, among those of raters who marked no omission if there are any.
    """
    if len({one.translation for one in ratings}) > 1:
        ratings = list(map(_without_repeats, ratings))
    copies = [one.translation for one in ratings]

    def distance_and_length(copy: str) -> tuple[int, int]:
        return sum(Levenshtein.distance(copy, other) for other in copies), len(copy)

    candidates = [one.translation for one in ratings if not one.has_omission] or copies
    text = min(candidates, key=distance_and_length)
    return text, [map_spans(one.spans, one.translation, text) for one in ratings]


def _overlap(first: Span, second: Span) -> bool:
    """Whether two spans share a character. An empty span overlaps any that it touches."""
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared > 0 or (shared == 0 and (first.start == first.end or second.start == second.end))


def merged_spans(by_rater: Sequence[Spans]) -> Spans:
    """One set of spans from several raters': those that another rater's span overlaps.

    Where such spans overlap, the shortest stands, and of equal ones the most severe.
    """
    confirmed = []
    for rater, own in enumerate(by_rater):
        others = [span for i, theirs in enumerate(by_rater) if i != rater for span in theirs]
        confirmed += [span for span in own if any(_overlap(span, other) for other in others)]
    kept: list[Span] = []
    for span in sorted(confirmed, key=lambda one: (one.end - one.start, one.severity != "major")):
        if not any(_overlap(span, other) for other in kept):
            kept.append(span)
    return tuple(sorted(kept))


def _labels(ratings: dict[_Key, list[_Rating]]) -> dict[_Key, Cells]:
    """Each translation's `mqm`, `z_mean` and `major_error`, as the means over its raters."""
    by_key: dict[_Key, list[Cells]] = {
        key: [{"rater": r.rater, "mqm": -r.penalty, "major_error": r.has_major} for r in own]
        for key, own in ratings.items()
    }
    add_z_scores((row for rows in by_key.values() for row in rows), "mqm")
    return {
        key: {name: round(fmean(row[name] for row in rows), 6) for name in rows[0]}
        for key, rows in by_key.items()
    }


def wmt20_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """WMT20's ratings. They mark an omission in the translation, so it has no source span."""
    ratings = _ratings(files[0])
    rows = []
    for key, labels in _labels(ratings).items():
        if split_of(key.doc, test=15, dev=10, calibration=10) != split:
            continue
        own = ratings[key]
        translation, by_rater = _on_one_text(own)
        errors = merged_spans([without_spaces_at_ends(one, translation) for one in by_rater])
        words = {
            "spans": spans.as_objects(errors),
            "source_spans": None if any(rating.has_omission for rating in own) else [],
        }
        origin = {"system": key.system.rpartition(".")[0], "doc": key.doc, "domain": "news"}
        rows.append(text_cells(pair, own[0].source, translation) | labels | words | origin)
    return rows


def wmt21_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """WMT21's ratings. Its `dev` is half of the documents that `wmt23-mqm` has in `calibration`."""
    ratings = _ratings(files[0]) | _ratings(files[1])
    rows = []
    for key, labels in _labels(ratings).items():
        # `wmt23-mqm` splits by a document's name as it has it, which is cut at the first `_`.
        name = key.doc.partition("_")[0]
        origin = origin_in_2021(pair, key.system, name) | {"doc": key.doc}
        if origin["split"] == "calibration":
            origin["split"] = split_of(name, dev=10, calibration=10)
        if origin.pop("split") != split:
            continue
        (rating,) = ratings[key]
        errors = without_spaces_at_ends(rating.spans, rating.translation)
        left_out = without_spaces_at_ends(rating.source_spans, rating.source)
        words = {"spans": spans.as_objects(errors), "source_spans": spans.as_objects(left_out)}
        rows.append(text_cells(pair, rating.source, rating.translation) | labels | words | origin)
    return rows

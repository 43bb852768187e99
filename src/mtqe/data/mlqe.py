"""MLQE-PE's two tasks in one table: raw text, its direct assessment, and its wrong words.

The word tags are of a tokenised copy of each translation, so they are carried over by characters.
"""

import html
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from random import Random

from rapidfuzz.distance import Levenshtein

from mtqe.data import spans, text, writer
from mtqe.data.columns import SOURCE, TRANSLATION
from mtqe.data.formats import delimited
from mtqe.data.formats.pieces import Wanted
from mtqe.data.reading import WITHOUT_FLAGS

CALIBRATION_ROWS = 500  # Of each pair's 7,000 training rows.


def carried_over(wrong: spans.Spans, tokenised: str, raw: str) -> spans.Spans:
    ours, theirs = ([at for at, c in enumerate(one) if not c.isspace()] for one in (tokenised, raw))
    moved = [len(theirs)] * (len(ours) + 1)
    for edit in Levenshtein.opcodes("".join(tokenised.split()), "".join(raw.split())):
        for at in range(edit.src_start, edit.src_end):
            moved[at] = min(edit.dest_start + at - edit.src_start, edit.dest_end)
    found = []
    for span in wrong:
        start, end = (moved[bisect_left(ours, place)] for place in span)
        if start < end:
            found.append(spans.Span(theirs[start], theirs[end - 1] + 1))
        elif span.start == span.end:
            place = theirs[start] if start < len(theirs) else len(raw)
            found.append(spans.Span(place, place))
    return tuple(found)


def _rows(assessed: Path, edited: Path, pair: str) -> Iterator[dict[str, str]]:
    wanted = Wanted(assessed, [SOURCE, TRANSLATION], WITHOUT_FLAGS)
    rows = (
        row for piece in delimited.pieces(text.raw_lines(assessed), wanted) for row in piece.rows
    )
    tagged = text.aligned([edited.with_suffix(".mt"), edited.with_suffix(".tags")])
    for row, (escaped, tags) in zip(rows, tagged, strict=True):
        (source, translation), tokenised = row.values, html.unescape(escaped)
        if len(tokenised.split()) != len(escaped.split()):
            tokenised = escaped
        wrong = carried_over(spans.from_tags(tokenised, tags, row.place), tokenised, translation)
        cells = {"lang_pair": pair, "src": source, "mt": translation, "z_mean": row.cells["z_mean"]}
        yield cells | {"spans": spans.as_text(wrong)}


def join(assessed: Path, edited: Path, pair: str, split: str, table: Path) -> None:
    rows = list(_rows(assessed, edited, pair))
    if split in ("train", "calibration"):
        rng = Random(0)  # Of its methods, only `random` stays the same in every Python.
        spared = set(sorted(range(len(rows)), key=lambda _: rng.random())[:CALIBRATION_ROWS])
        rows = [row for at, row in enumerate(rows) if (at in spared) == (split == "calibration")]
    with writer.output(table) as file:
        writer.write_table(rows, file, "jsonl")

"""Measure where paragraphs are cut into parts, against NTREX's own alignment of sentences.

python -m benchmarks.quality.alignment FOLDER [--split dev] [--change CHANGE] [--show]

FOLDER is a checkout of NTREX. The aligner's weights were fitted on the even documents, `dev`, and
`test` is the odd ones. A paragraph is 2 to 8 consecutive lines of a document, to or from English.
A headline ends with a line break. A cut is right if both sides have the same lines before it.
A cut inside one line on both sides cannot be judged, since some lines hold several sentences.
Where two lines are merged, the cut between them still counts as true, although none can find it.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.common import print_table
from mtqe.formats import text
from mtqe.texts.sentence_alignment import sure_cuts

SCRIPTS = {"Cyrillic, Greek": "bul ell rus ukr", "Arabic, Hebrew": "arb fas heb"}
SCRIPTS |= {"Indic": "ben hin nep sin", "Korean": "kor", "Chinese, Japanese": "jpn zho-CN"}
SCRIPTS |= {"Thai": "tha"}
CHANGES = ["none", "merged", "split", "swapped", "dropped", "added", "lower case", "tokenised"]
FINAL_STOP = re.compile(r"[.。।۔]$")
COMMA = re.compile(r"(?<=.{15})(?:, |، |[，、])(?=.{15})")


class Line(NamedTuple):
    """A line of one side, with its number in the paragraph. `text` includes the space after it."""

    number: int
    text: str


class Paragraph(NamedTuple):
    source: list[Line]
    translation: list[Line]

    @property
    def texts(self) -> list[str]:
        return ["".join(line.text for line in side).rstrip() for side in self]


def changed(lines: list[Line], change: str, rng: Random) -> list[Line]:
    """The lines of one side, after a change at a random place. Some lines allow no such change."""
    lines, at = list(lines), rng.randrange(len(lines) - 1)
    line, following = lines[at : at + 2]
    is_unspaced = not line.text[-1].isspace()
    if change == "merged" and FINAL_STOP.search(line.text.rstrip()):
        lines[at] = line._replace(text=line.text.rstrip()[:-1] + ("，" if is_unspaced else ", "))
        start = following.text[0].lower()
        lines[at + 1] = following._replace(text=start + following.text[1:])
    elif change == "split" and (commas := list(COMMA.finditer(line.text))):
        comma = rng.choice(commas)
        first, second = line.text[: comma.start()], line.text[comma.end() :]
        stop = "。" if is_unspaced else ". "
        lines[at] = line._replace(text=first + stop + second[0].upper() + second[1:])
    elif change == "swapped":
        lines[at : at + 2] = following, line
    elif change in ("dropped", "added"):
        del lines[rng.randrange(len(lines))]
    return lines


def restyled(line: Line, change: str) -> Line:
    if change == "lower case":
        return line._replace(text=line.text.lower())
    if change == "tokenised":
        apart = re.sub(r'["“”„«»()?!]|[.,:;](?=[\s"”»])', r" \g<0> ", line.text)
        return line._replace(text=re.sub(" +", " ", apart).lstrip())
    return line


def paragraph_of(pairs: list[tuple[str, str]], code: str, change: str, rng: Random) -> Paragraph:
    """Join lines in English and in the language `code`, and change them."""
    space = "" if code in ("jpn", "zho-CN") else " "
    sides: list[list[Line]] = [[], []]
    for number, (english, other) in enumerate(pairs):
        is_headline = not re.search(r"[.!?,:;]\W*$", english)
        sides[0].append(Line(number, english + ("\n" if is_headline else " ")))
        sides[1].append(Line(number, other + ("\n" if is_headline else space)))
    rng.shuffle(sides)
    side = 0 if change == "added" else 1  # What the source lacks, the translation has added.
    sides[side] = changed(sides[side], change, rng)
    return Paragraph(*([restyled(line, change) for line in lines] for lines in sides))


def paragraphs(folder: Path, split: str, change: str) -> Iterator[tuple[str, Paragraph]]:
    """Each language's code, with each of its paragraphs."""
    (documents,), (english,) = folder.glob("DOCUMENT_IDS.*"), folder.glob("*/*-src.eng.*")
    for path in sorted(english.parent.glob("*-ref.*")):
        code = path.name.split(".")[1]
        rng = Random(f"{code} {change}")
        by_document = groupby(text.aligned([documents, english, path]), key=lambda row: row[0])
        for number, (_, rows) in enumerate(by_document):
            if number % 2 != ["dev", "test"].index(split):
                continue
            pairs = [(one.strip(), other.strip()) for _, one, other in rows if other.strip()]
            while len(pairs) >= 2:
                size = rng.randint(2, 8)
                yield code, paragraph_of(pairs[:size], code, change, rng)
                pairs = pairs[size:]


def lines_before(lines: list[Line], offset: int, shared: set[int]) -> tuple[set[int], int | None]:
    """The `shared` lines that end before an offset, and the line that the offset is in, if any.

    A cut is at a line's edge if no letter or digit lies between the two.
    """
    before, inside = set(), None
    for line, end in zip(lines, accumulate(len(line.text) for line in lines), strict=True):
        cut = max(0, offset - end + len(line.text))
        if line.number in shared and re.search(r"\w", line.text[:cut]):
            if re.search(r"\w", line.text[cut:]):
                inside = line.number
            else:
                before.add(line.number)
    return before, inside


def judged(paragraph: Paragraph, cuts: list[tuple[int, int]]) -> Counter[str]:
    """Count a paragraph's true cuts, those of them among `cuts`, and whether any is wrong."""
    numbers = [[line.number for line in side] for side in paragraph]
    shared = set(numbers[0]) & set(numbers[1])
    orders = [[number for number in side if number in shared] for side in numbers]
    true = {size for size in range(1, len(shared)) if {*orders[0][:size]} == {*orders[1][:size]}}
    found, counts = set(), Counter(paragraphs=1, true=len(true))
    for cut in cuts:
        source, translation = map(lines_before, paragraph, cut, (shared, shared))
        if source != translation:
            counts["wrong"] = 1
        elif source[1] is None:
            found.add(len(source[0]))
        else:
            counts["inside"] += 1
    return counts + Counter(found=len(found & true))


def script_of(code: str) -> str:
    return next((name for name, codes in SCRIPTS.items() if code in codes.split()), "Latin")


def show(paragraph: Paragraph, cuts: list[tuple[int, int]]) -> None:
    for side, whole in enumerate(paragraph.texts):
        offsets = [0, *(cut[side] for cut in cuts), len(whole)]
        print(" ‖ ".join(whole[start:end] for start, end in pairwise(offsets)))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--change", choices=CHANGES, action="append")
    parser.add_argument("--show", action="store_true", help="print paragraphs with a wrong cut")
    arguments = parser.parse_args()
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for change in arguments.change or CHANGES:
        for code, paragraph in paragraphs(arguments.folder, arguments.split, change):
            cuts = sure_cuts(*paragraph.texts)
            counts = judged(paragraph, cuts)
            totals[f"{change}: all"] += counts
            totals[f"{change}: {script_of(code)}"] += counts
            if arguments.show and counts["wrong"]:
                show(paragraph, cuts)
    header = ["change: script", "paragraphs", "with a wrong cut", "true cuts found", "not judged"]
    rows = [
        [
            name,
            counts["paragraphs"],
            f"{counts['wrong'] / counts['paragraphs']:.2%}",
            f"{counts['found'] / counts['true']:.1%}",
            counts["inside"],
        ]
        for name, counts in totals.items()
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()

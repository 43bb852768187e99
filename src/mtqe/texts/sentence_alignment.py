"""Finding the places where a source and its translation surely end the same sentence.

Each text is divided into pieces, wherever a sentence may end. An alignment is a sequence of
matches, each of a few pieces on both sides, and of gaps, which are pieces that the other side
lacks. A match is scored by its lengths (Gale and Church 1993), anchors and punctuation. A
forward-backward pass over all alignments then gives the probability of each pair of ends.

The weights are those of a conditional random field, fitted to the `dev` paragraphs of
`benchmarks/quality/alignment.py`, and rounded. Those of line breaks and swaps are set by hand,
since in that data every line break ends a sentence, and swaps are more common than in real text.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mtqe.texts.anchors import anchors, english_length
from mtqe.texts.sentence_ends import Kind, SentenceEnd, sentence_ends

Cut = tuple[int, int]  # A place in the source, and the matching place in the translation.
Floats = NDArray[np.float64]

# A wrong cut makes two errors in right text, and a missed cut only makes an error harder to see.
_SURE = 0.95

_MATCH, _GAP, _SWAP = 4.6, -2.9, -4.5
_LENGTH_DIFFERENCE, _LOG_LENGTH = -5.1, 1.1
_ANCHORS, _ROOT_OF_ANCHORS = 1.9, 1.2
_ONE_SIDED_LINE_BREAK = -1.9
# For taking a pair's own ratio of lengths, up to a limit, in place of the usual one of its scripts.
_OWN_RATIO, _MOST_RATIO = -1.5, 1.6
_ENDS: dict[Kind, float] = {
    "paragraph": 4.0,
    "line": 3.0,
    "stop": 2.1,
    "number": 1.4,
    "short_word": 1.2,
    "ellipsis": -0.9,
    "space": -1.5,
    "doubtful": -3.4,
    "inner_space": -3.8,
}
# For a match that has one of these on one side only.
_ONE_SIDED = {
    re.compile('["“”„«»「」]'): -2.3,
    re.compile(r"\d"): -2.3,
    re.compile("[?？؟]"): -1.9,
    re.compile("[,，、،]"): -0.8,
}

# The most pieces on one side of a match. Where every space may end a sentence, it takes more.
_LONGEST_MATCH, _LONGEST_MATCH_OF_SPACES = 5, 16
# A long text is aligned in windows of at most so many pieces, so that the time is linear.
_WINDOW = 100


class _Piece(NamedTuple):
    """The text between two places where a sentence may end."""

    text: str
    length: float
    end: SentenceEnd


class _Window:
    """The pieces of one text that are aligned at once, and each run of them that a match may have.

    Run number `r` is `pieces[starts[r]:stops[r]]`. Runs of one piece come first, then those of two.
    """

    def __init__(self, pieces: Sequence[_Piece], is_last: bool) -> None:
        self.pieces, self.is_last = pieces, is_last
        self.count = count = len(pieces)
        self.total_length = sum(piece.length for piece in pieces)
        spaces = sum(piece.end.kind in ("space", "inner_space") for piece in pieces)
        self.has_no_stops = 2 * spaces >= count
        longest = _LONGEST_MATCH_OF_SPACES if self.has_no_stops else _LONGEST_MATCH
        runs = [(at, at + size) for size in range(1, longest + 1) for at in range(count - size + 1)]
        self.starts, self.stops = np.array(runs).T
        self.end_scores = np.array([0, *(_ENDS[piece.end.kind] for piece in self.pieces)])
        self.is_line_end = np.array(
            [False, *(piece.end.kind in ("paragraph", "line") for piece in self.pieces)]
        )

    def sums(self, of_pieces: Sequence[float] | Floats) -> Floats:
        """Each run's sum of values that are given for each piece, along the first axis."""
        values = np.asarray(of_pieces, np.float64)
        totals = np.cumsum(values, axis=0)
        return totals[self.stops - 1] - totals[self.starts] + values[self.starts]

    def lengths(self) -> Floats:
        return self.sums([piece.length for piece in self.pieces])

    def marks(self) -> Floats:
        """For each run and each pattern of `_ONE_SIDED`, 1 if the run has it and else 0."""
        found = [[bool(mark.search(piece.text)) for mark in _ONE_SIDED] for piece in self.pieces]
        return np.sign(self.sums(np.array(found)))

    def anchor_places(self) -> dict[tuple[str, float], list[int]]:
        """The pieces that each anchor is in, by the anchor and its weight."""
        places = defaultdict(list)
        for number, piece in enumerate(self.pieces):
            for anchor in anchors(piece.text).items():
                places[anchor].append(number)
        return places

    def gap_scores(self) -> Floats:
        """At `[start, stop]`, the score for leaving `pieces[start:stop]` without a match."""
        places = np.arange(self.count + 1)
        scores = np.where(places[:, None] < places, _GAP + self.end_scores, -np.inf)
        np.fill_diagonal(scores, 0)
        return scores

    def is_reliable(self, place: int) -> bool:
        """Whether a place is clear of the window's end, where the two sides break off unevenly."""
        return self.is_last or place <= 0.7 * self.count


def _shared_anchors(source: _Window, target: _Window) -> Floats:
    """The weight of the anchors that each two runs share. A repeated anchor says less."""
    shared = np.zeros((source.count, target.count))
    in_target = target.anchor_places()
    for (anchor, weight), rows in source.anchor_places().items():
        columns = in_target.get((anchor, weight), [])
        for row in rows:
            for column in columns:
                shared[row, column] += weight / (len(rows) * len(columns))
    return np.abs(source.sums(target.sums(shared.T).T))


def _content_scores(source: _Window, target: _Window) -> Floats:
    """How well each run of the source matches each of the target, by all except their lengths."""
    shared = _shared_anchors(source, target)
    scores = _MATCH + _ANCHORS * shared + _ROOT_OF_ANCHORS * np.sqrt(shared)
    source_marks, target_marks = source.marks(), target.marks()
    weights = np.array(list(_ONE_SIDED.values()))
    scores += (weights * source_marks) @ (1 - target_marks).T
    scores += (weights * (1 - source_marks)) @ target_marks.T
    scores += source.end_scores[source.stops, None] + target.end_scores[target.stops]
    is_one_sided = source.is_line_end[source.stops, None] != target.is_line_end[target.stops]
    return scores + _ONE_SIDED_LINE_BREAK * is_one_sided


def _length_scores(source: _Window, target: _Window, ratio: float) -> Floats:
    """How well the runs' lengths match, if a translation is `ratio` times as long as its source."""
    source_lengths = source.lengths()[:, None] * ratio**0.5
    target_lengths = target.lengths() / ratio**0.5
    lengths = source_lengths + target_lengths
    # The variance of a difference grows with the length, and its distribution has heavy tails.
    surprise = np.log1p((source_lengths - target_lengths) ** 2 / (12 * (lengths + 20)))
    return _LENGTH_DIFFERENCE * surprise + _LOG_LENGTH * np.log(lengths / 200)


def _allow_swaps(scores: Floats, rows: int, columns: int) -> None:
    """Let two pieces also match two in the opposite order. The sides have so many pieces."""
    crosswise = _SWAP + scores[: rows - 1, 1:columns] + scores[1:rows, : columns - 1]
    two_with_two = scores[rows : 2 * rows - 1, columns : 2 * columns - 1]
    two_with_two[:] = np.logaddexp(two_with_two, crosswise)


class _Moves(NamedTuple):
    """How an alignment can move through one text: its runs, and the scores of its gaps."""

    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    gaps: Floats

    def backwards(self) -> "_Moves":
        last = len(self.gaps) - 1
        return _Moves(last - self.stops, last - self.starts, self.gaps[::-1, ::-1].T)


def _forward(scores: Floats, source: _Moves, target: _Moves) -> tuple[Floats, Floats]:
    """For each pair of places, the log of the summed weights of the alignments up to there.

    The first result counts only those that end with a match, and the second counts all.
    """
    log_sum = np.logaddexp.reduce
    by_match = np.full((len(source.gaps), len(target.gaps)), -np.inf)
    by_match[0, 0] = 0
    by_any = by_match.copy()
    for place in range(len(source.gaps)):
        if place:
            runs = source.stops == place
            before = by_any[source.starts[runs, None], target.starts]
            np.logaddexp.at(by_match[place], target.stops, log_sum(before + scores[runs]))
        after_source_gap = log_sum(by_match[: place + 1] + source.gaps[: place + 1, place, None])
        by_any[place] = log_sum(after_source_gap[:, None] + target.gaps)
    return by_match, by_any


def _forward_backward(scores: Floats, moves: list[_Moves]) -> tuple[Floats, float]:
    """For each pair of places, the probability that a match ends or begins there.

    The second result is the log of the summed weights of all alignments.
    """
    match_before, any_before = _forward(scores, *moves)
    total = any_before[-1, -1]
    backward = _forward(scores, *(side.backwards() for side in moves))
    match_after, any_after = (weights[::-1, ::-1] - total for weights in backward)
    ends, begins = np.exp(match_before + any_after), np.exp(any_before + match_after)
    return ends + begins - np.exp(match_before + match_after), total


def _probabilities(source: _Window, target: _Window) -> Floats:
    """For each pair of places, the probability that it is a cut.

    A translation that is longer than usual is either wordier throughout, or has more sentences.
    Both ratios of lengths are tried, and each counts by how well it explains the pair.
    """
    content = _content_scores(source, target)
    moves = [_Moves(side.starts, side.stops, side.gap_scores()) for side in (source, target)]
    own_ratio = np.clip(target.total_length / source.total_length, 1 / _MOST_RATIO, _MOST_RATIO)
    results = []
    for ratio in (1, own_ratio):
        scores = content + _length_scores(source, target, ratio)
        _allow_swaps(scores, source.count, target.count)
        results.append(_forward_backward(scores, moves))
    probabilities, totals = map(np.array, zip(*results, strict=True))
    totals += (0, _OWN_RATIO)
    return np.average(probabilities, axis=0, weights=np.exp(totals - totals.max()))


def _cuts_in(source: _Window, target: _Window) -> list[Cut]:
    """The sure cuts inside two windows, as the number of pieces before them on each side.

    Both ends of a gap may be sure, but they are at one place of the other text. Only the likelier
    is taken, so the text of a gap joins a neighbour, and every part has text on both sides.
    """
    if source.has_no_stops and target.has_no_stops:  # Nothing could show where a sentence ends.
        return []
    probabilities = _probabilities(source, target).round(6)
    sure = [(row, column) for row, column in np.argwhere(probabilities > _SURE).tolist()]
    taken_rows, taken_columns, cuts = {0, source.count}, {0, target.count}, []
    for row, column in sorted(sure, key=lambda cut: -probabilities[cut]):
        is_free = row not in taken_rows and column not in taken_columns
        if is_free and source.is_reliable(row) and target.is_reliable(column):
            cuts.append((row, column))
            taken_rows.add(row)
            taken_columns.add(column)
    return sorted(cuts)


def _first_windows(*sides: list[_Piece]) -> list[_Window]:
    """The first window of each side's pieces. Both cover the same share of their side's length."""
    if max(map(len, sides)) <= _WINDOW:
        return [_Window(pieces, is_last=True) for pieces in sides]
    totals = [np.cumsum([piece.length for piece in pieces]) for pieces in sides]
    shares = [total / total[-1] for total in totals]
    share = min(own[:_WINDOW][-1] for own in shares)
    return [
        _Window(pieces[: np.searchsorted(own, share) + 1], is_last=False)
        for pieces, own in zip(sides, shares, strict=True)
    ]


def _pieces(text: str, ends: list[SentenceEnd]) -> list[_Piece]:
    ends = [SentenceEnd(0, "stop"), *ends, SentenceEnd(len(text), "stop")]
    texts = [text[start.offset : end.offset] for start, end in pairwise(ends)]
    return [_Piece(own, english_length(own), end) for own, end in zip(texts, ends[1:], strict=True)]


def sure_cuts(source: str, translation: str) -> list[Cut]:
    """The offsets at which both texts surely end the same sentence. Both rise from cut to cut."""
    source_ends = sentence_ends(source)
    if not source_ends or not (translation_ends := sentence_ends(translation)):
        return []
    source_pieces = _pieces(source, source_ends)
    target_pieces = _pieces(translation, translation_ends)
    cuts = []
    # A window begins at the last cut. The limit is for a text in which each gains only a little.
    for _ in range(1 + 3 * max(len(source_pieces), len(target_pieces)) // _WINDOW):
        windows = _first_windows(source_pieces, target_pieces)
        found = _cuts_in(*windows)
        for row, column in found:
            cuts.append((source_pieces[row - 1].end.offset, target_pieces[column - 1].end.offset))
        if not found or windows[0].is_last:
            break
        row, column = found[-1]
        source_pieces, target_pieces = source_pieces[row:], target_pieces[column:]
    return cuts

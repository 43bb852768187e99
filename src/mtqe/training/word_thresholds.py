"""Choosing on dev the logits above which words and gaps are marked, and measuring their MCC."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mtqe.labels.labelled import LabelledPairs
from mtqe.metrics.words import best_threshold, word_metrics
from mtqe.models.heads import GAP, WORD
from mtqe.models.model import Encoded
from mtqe.models.word_marks import Words
from mtqe.texts import spans

CUT_KEYS = "word_cut", "gap_cut"  # The chosen logits' keys among the dev metrics.
_FEWEST_RIGHT_ROWS = 10  # Fewer do not show how often a right row is marked.


class Thresholds(NamedTuple):
    """The probabilities above which a word and a gap are marked.

    One that is None is chosen by dev's MCC, and then raised until at most a share of
    `false_alarms` of dev's right rows are marked.
    """

    word: float | None = None
    gap: float | None = None
    false_alarms: float | None = None


def _lowest_cuts(peaks: NDArray[np.floating], false_alarms: float | None) -> tuple[float, float]:
    """The lowest cuts for words and gaps that together mark at most this share of the right rows.

    `peaks` has each right row's highest logit of a word and of a gap. Words use up the share.
    A gap's cut is never below 0, the initial model's own, since a lower one marks mostly noise.
    """
    if false_alarms is None:
        return -math.inf, -math.inf
    if len(peaks) < _FEWEST_RIGHT_ROWS:
        return 0, 0  # These are the thresholds that the initial model had.
    word_cut = np.sort(peaks[:, WORD])[::-1][int(false_alarms * len(peaks))]
    return float(word_cut), float(peaks[peaks[:, WORD] <= word_cut, GAP].max(initial=0))


class WordEvaluator:
    """Measures word and gap MCC on the dev rows that have word labels."""

    def __init__(self, dev: LabelledPairs, encoded: Encoded, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._rows = [
            (row, Words.of(dev.translations[row], encoded.offsets(row)), gold_spans)
            for row, gold_spans in enumerate(dev.spans)
            if gold_spans is not None
        ]

    def metrics(self, logits: Sequence[NDArray[np.floating]]) -> dict[str, float]:
        """Each MCC, and under `CUT_KEYS` the logit at which it was measured."""
        predicted: tuple[list[float], ...] = [], []
        gold: tuple[list[bool], ...] = [], []
        peaks = []
        for row, words, gold_spans in self._rows:
            values, marks = words.logits(logits[row]), spans.to_marks(words.offsets, gold_spans)
            for kind, first in ((WORD, 1), (GAP, 0)):
                predicted[kind].extend(values[first::2])
                gold[kind].extend(marks[first::2])
            if words.offsets and not gold_spans:
                peaks.append((max(values[1::2]), max(values[::2])))
        lowest, found = _lowest_cuts(np.array(peaks), self._thresholds.false_alarms), {}
        for kind, name in ((WORD, "word"), (GAP, "gap")):
            if (probability := getattr(self._thresholds, name)) is None:
                cut = max(best_threshold(predicted[kind], gold[kind])[0], lowest[kind])
            else:
                cut = math.log(probability / (1 - probability))
            marked = np.greater(predicted[kind], cut)
            found[f"dev_{name}_mcc"] = word_metrics(marked, gold[kind])["mcc"]
            found[CUT_KEYS[kind]] = cut
        return found

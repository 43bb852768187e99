"""Learning which words are wrong, beside the sentence's score."""

from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from mtqe.data import spans, token_marks
from mtqe.data.labels import Labelled
from mtqe.data.ragged import Ragged
from mtqe.data.token_marks import GAP, UNKNOWN, WORD
from mtqe.metrics import best_cut
from mtqe.models.model import Encoded

CUTS = "word_cut", "gap_cut"


def targets(rows: Labelled, encoded: Encoded) -> Ragged:
    lengths = encoded.lengths[1]
    each = [
        np.full((lengths[row], 2), UNKNOWN, np.int8)
        if wrong is None
        else token_marks.targets(rows.translations[row], encoded.places(row), wrong)
        for row, wrong in enumerate(rows.spans)
    ]
    return Ragged(np.concatenate(each), lengths)


def per_row(marks: Ragged) -> float:
    """The mean number of marked words' tokens in the rows that have any."""
    known = np.add.reduceat(
        marks.values[:, WORD] != UNKNOWN, np.cumsum(marks.lengths) - marks.lengths, dtype=int
    )
    return max(1.0, known.sum() / max(1, np.count_nonzero(known)))


def summed_loss(logits: Tensor, marks: Tensor) -> Tensor:
    known = (marks != UNKNOWN).float()
    return F.binary_cross_entropy_with_logits(logits, marks * known, known, reduction="sum")


class Judge:
    """Finds the logits above which dev's words and gaps are best called bad."""

    def __init__(self, dev: Labelled, encoded: Encoded) -> None:
        self._rows = [
            (row, dev.translations[row], encoded.places(row), wrong)
            for row, wrong in enumerate(dev.spans)
            if wrong is not None
        ]

    def figures(self, logits: Sequence[NDArray[np.floating]]) -> dict[str, float]:
        found: tuple[list[float], ...] = [], []
        gold: tuple[list[bool], ...] = [], []
        for row, text, places, wrong in self._rows:
            words, values = token_marks.by_word(text, places, logits[row])
            marks = spans.to_marks(words, wrong)
            for kind, first in ((WORD, 1), (GAP, 0)):
                found[kind].extend(values[first::2])
                gold[kind].extend(marks[first::2])
        (word_cut, word_mcc), (gap_cut, gap_mcc) = map(best_cut, found, gold)
        cuts = dict(zip(CUTS, (word_cut, gap_cut), strict=True))
        return {"dev_word_mcc": word_mcc, "dev_gap_mcc": gap_mcc} | cuts

"""The heads' targets for labelled rows, and the weight of each head's loss."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtqe.finetune.recipe import FinetuneSettings
from mtqe.labels.labelled import LabelledPairs
from mtqe.models.heads import GAP, HEADS, UNLABELLED, WORD, ErrorLabels, Mark, align
from mtqe.models.model import Encoded
from mtqe.texts import spans
from mtqe.texts.ragged import Ragged
from mtqe.training.loss import head_weights


def _token_labels(rows: LabelledPairs, encoded: Encoded) -> tuple[NDArray[np.bool_], list[Mark]]:
    """The `known` and `marks` of `ErrorLabels`. An error marks whole words."""
    lengths = encoded.lengths[1]
    starts = (np.cumsum(lengths) - lengths).tolist()
    known = np.zeros((lengths.sum(), 2), bool)
    marks = []
    for row, (errors, start) in enumerate(zip(rows.spans, starts, strict=True)):
        if errors is None:
            continue
        words, word_tokens, gap_tokens = align(rows.translations[row], encoded.offsets(row))
        known[[start + token for tokens in word_tokens for token in tokens], WORD] = True
        known[[start + token for token in gap_tokens if token != UNLABELLED], GAP] = True
        for span in errors:
            touched = spans.to_marks(words, [span])
            for tokens in compress(word_tokens, touched[1::2]):
                marks += [Mark(start + token, WORD, span) for token in tokens]
            for token in compress(gap_tokens, touched[::2]):
                if token != UNLABELLED:
                    marks.append(Mark(start + token, GAP, span))
    return known, marks


def head_targets(rows: LabelledPairs, encoded: Encoded, names: Sequence[str]) -> dict[str, Ragged]:
    """The targets of each head in `names`, for rows that were tokenised as `encoded`."""
    labels = ErrorLabels(np.zeros((0, 2), bool), [], rows.major_errors)
    if any(HEADS[name].per_token for name in names):
        labels = ErrorLabels(*_token_labels(rows, encoded), rows.major_errors)
    return {name: by_row(name, HEADS[name].targets(labels), encoded) for name in names}


def by_row(head: str, targets: NDArray[Any], encoded: Encoded) -> Ragged:
    """Group a head's targets by their pair, which has one for each token or else just one."""
    lengths = encoded.lengths[1]
    return Ragged(targets, lengths if HEADS[head].per_token else np.ones_like(lengths))


def _labelled_tokens_per_row(word_targets: Ragged) -> float:
    """The mean number of tokens with a word label, in the rows that have any."""
    starts = np.cumsum(word_targets.lengths) - word_targets.lengths
    counts = np.add.reduceat(word_targets.values[:, WORD] != UNLABELLED, starts, dtype=int)
    return max(1.0, counts.sum() / max(1, np.count_nonzero(counts)))


def loss_weights(
    settings: FinetuneSettings, labelled: Mapping[str, Ragged], kept: Mapping[str, Ragged]
) -> dict[str, float]:
    """The weight of each head's summed loss, such that a row's tokens count as much as one row.

    `labelled` has the targets that come from the rows, and `kept` those from the initial model.
    """
    configured = head_weights(settings.word_weight, settings.risk_weight)
    weights = {}
    for name in labelled:
        weights[name] = configured[name]
        if HEADS[name].per_token:
            weights[name] /= _labelled_tokens_per_row(labelled["words"])
    for name, targets in kept.items():
        weights[name] = settings.keep_weight / float(targets.lengths.mean())
    return weights

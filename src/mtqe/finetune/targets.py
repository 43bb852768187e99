"""The heads' targets for labelled rows, and the weight of each head's loss."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtqe.finetune.recipe import FinetuneSettings
from mtqe.labels.labelled import LabelledPairs
from mtqe.models.heads import GAP, HEADS, SOURCE_WORD, UNLABELLED, WORD, ErrorLabels, Mark
from mtqe.models.paragraphs import Parts
from mtqe.models.word_marks import Words
from mtqe.texts import spans
from mtqe.texts.ragged import Ragged
from mtqe.training.loss import head_weights


def _token_labels(rows: LabelledPairs, parts: Parts) -> tuple[NDArray[np.bool_], list[Mark]]:
    """Which tokens have labels, and their marks, for `ErrorLabels`. An error marks whole words."""
    encoded, labelled = parts.encoded, parts.labelled(rows)
    lengths = encoded.lengths[1]
    known = np.zeros((lengths.sum(), 3), bool)
    marks: list[Mark] = []

    def label(start: int, words: Words, errors: spans.Spans, column: int) -> None:
        """Label the words of one text, in a part whose first token is number `start`."""
        known[[start + token for tokens in words.tokens for token in tokens], column] = True
        gaps = words.gaps if column == WORD else [UNLABELLED] * len(words.gaps)
        known[[start + token for token in gaps if token != UNLABELLED], GAP] = True
        for span in errors:
            touched = spans.to_marks(words.offsets, [span])
            for tokens in compress(words.tokens, touched[1::2]):
                marks.extend(Mark(start + token, column, span) for token in tokens)
            for token in compress(gaps, touched[::2]):
                if token != UNLABELLED:
                    marks.append(Mark(start + token, GAP, span))

    for row, start in enumerate((np.cumsum(lengths) - lengths).tolist()):
        if (errors := labelled.spans[row]) is not None:
            label(start, Words.of(labelled.translations[row], encoded.offsets(row)), errors, WORD)
        if (omitted := labelled.source_spans[row]) is not None:
            words = Words.of(labelled.sources[row], encoded.source_offsets(row))
            label(start, words, omitted, SOURCE_WORD)
    return known, marks


def head_targets(rows: LabelledPairs, parts: Parts, names: Sequence[str]) -> dict[str, Ragged]:
    """The targets of each head in `names`, for rows that the model reads as these `parts`."""
    known, marks = np.zeros((0, 3), bool), list[Mark]()
    if any(HEADS[name].per_token for name in names):
        known, marks = _token_labels(rows, parts)
    if "source_words" not in names:
        marks = [mark for mark in marks if mark.column != SOURCE_WORD]
    labels = ErrorLabels(known, marks, rows.major_errors)
    return {name: by_row(name, HEADS[name].targets(labels), parts) for name in names}


def by_row(head: str, targets: NDArray[Any], parts: Parts) -> Ragged:
    """Group a head's targets by their row, which has one for each token or else just one."""
    lengths = parts.sums(parts.encoded.lengths[1])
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
    configured = head_weights(settings)
    weights = {}
    for name in labelled:
        weights[name] = configured[name]
        if HEADS[name].per_token:
            weights[name] /= _labelled_tokens_per_row(labelled["words"])
    for name, targets in kept.items():
        weights[name] = settings.keep_weight / float(targets.lengths.mean())
    return weights

"""Matching predictions to the gold: by row, by label and scale, and word by word."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mtqe import metrics
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.evaluation.inputs import Annotations, require_label
from mtqe.formats.options import (
    POST_EDIT,
    SEGMENT_ID,
    SYSTEM,
    plain_name,
)
from mtqe.labels.reading import LabelledRow, major_errors_of
from mtqe.labels.scale import exceeds_scale
from mtqe.metrics import Floats, significance
from mtqe.texts import span_parsing, spans
from mtqe.texts.normalization import nfc
from mtqe.texts.spans import Offsets, Spans

_MOST_OUTSIDE = 0.25  # With more of the scores outside the labels' range, the scales differ.


def _text_keys(*columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Each row's texts, normalized so that saving them in another format does not change them."""
    return [
        tuple(nfc(" ".join(text.split())) for text in row) for row in zip(*columns, strict=True)
    ]


def _order_by_text(system: Annotations, gold: Annotations) -> list[int] | None:
    """For each gold row, the index of the prediction with its text, or None if they share no text.

    Rows with equal texts pair up in the order in which they occur.
    """
    sides = (system.sources, gold.sources), (system.translations, gold.translations)
    shared = [(ours, theirs) for ours, theirs in sides if ours and theirs]
    if not shared:
        return None
    system_columns, gold_columns = zip(*shared, strict=True)
    indices: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    for index, key in enumerate(_text_keys(*system_columns)):
        indices[key].append(index)
    order = []
    for one, key in zip(gold.rows, _text_keys(*gold_columns), strict=True):
        if not indices[key]:
            raise UserError(
                f"{system.name} has no row for the text of {one.row.location}: {key[-1][:40]!r}."
            )
        order.append(indices[key].popleft())
    return order


def _align_rows(system: Annotations, gold: Annotations) -> Annotations:
    """The predictions for the gold's rows, in the gold's order."""
    share_translations = bool(system.translations and gold.translations)
    # A file that is back from review has labels for only some of the rows that were scored.
    may_lack_rows = share_translations and gold.rows[0].row.has(POST_EDIT)
    if len(system.rows) != len(gold.rows) and not may_lack_rows:
        raise UserError(
            f"{system.name} has {len(system.rows):,} scores, "
            f"but {gold.name} has {len(gold.rows):,} rows."
        )
    order = _order_by_text(system, gold)
    if order is None:
        # A submission's ids may be mere positions, so they can only show that something is wrong.
        system_ids, gold_ids = system.cells(SEGMENT_ID), gold.cells(SEGMENT_ID)
        if system_ids != gold_ids and sorted(system_ids) == sorted(gold_ids):
            raise UserError(
                f"{system.name} has the ids of {gold.name} in another order. Sort them alike."
            )
        return system
    if not share_translations and order != sorted(order):  # A source may have several of them.
        raise UserError(f"{system.name} is not in the order of {gold.name}. Sort them alike.")
    risks = None if system.risks is None else system.risks[order]
    return replace(system, rows=[system.rows[index] for index in order], risks=risks)


def _require_direction(system: Annotations, gold: Annotations) -> None:
    """Refuse scores that fall as the gold rises, since they seem to predict another label.

    The fall must be significant, or the scores must lie from 0 to 1 when the gold is not HTER, or
    outside that when it is.
    """
    if system.numbers is None or gold.numbers is None:
        return
    if metrics.sentence_metrics(system.numbers, gold.numbers)["pearson"] < 0:
        resampled = significance.bootstrap(system.numbers, gold.numbers)["pearson"]
        _, highest = significance.confidence_interval(resampled)
        like_hter = system.numbers.min() >= 0 and system.numbers.max() <= 1
        if highest < 0 or like_hter != (plain_name(gold.label) == "hter"):
            raise UserError(
                f"The scores in {system.name} fall as the {gold.label} of {gold.name} rises, so "
                "they seem to be of another label. A model that is given with -m is matched to "
                f"the gold's. To compare them as they are, add --label {gold.label}."
            )


def _seem_on_one_scale(scores: Floats, labels: Floats, predicted_label: str) -> bool:
    """Whether the labels have the scores' sign and size, and most scores lie in their range."""
    if exceeds_scale(labels, scores, predicted_label):
        return False
    if not np.ptp(labels):
        return True
    # A few labels show only a part of their scale's range.
    slack = np.ptp(labels) * max(0.1, 8 / len(labels))
    scores = np.unique(scores)  # All the rows that are no translation have the one worst score.
    is_outside = (scores < labels.min() - slack) | (scores > labels.max() + slack)
    return bool(is_outside.mean() <= _MOST_OUTSIDE)


def _name_of_scale(label: str) -> str:
    """A label's name for comparison, or an empty string for one that tells nothing, as `score`."""
    return "" if plain_name(label) in ("score", "label") else plain_name(label)


def matched(system: Annotations, gold: Annotations, label_is_chosen: bool) -> Annotations:
    """The predictions in the gold's row order and direction."""
    system = _align_rows(system, gold)
    if system.numbers is None or gold.numbers is None:
        return system
    if not label_is_chosen:
        require_label(system.name, system.label, gold)
        if system.higher_is_better is None and gold.higher_is_better is not None:
            _require_direction(system, gold)

    # Predictions of another label are off the gold's scale, and are negated if it is opposite.
    opposite = {system.higher_is_better, gold.higher_is_better} == {True, False}
    ours, theirs = _name_of_scale(system.label), _name_of_scale(gold.label)
    if opposite or (ours and theirs and ours != theirs):
        negated = ", with the scores negated to point the same way" if opposite else ""
        say(
            f"{system.name} predicts {system.label}, and the gold is {gold.label}. "
            f"Only correlations are given{negated}."
        )
        rows = [replace(one, label=-one.label) for one in system.rows] if opposite else system.rows
        return replace(system, rows=rows, on_scale=False)
    if not _seem_on_one_scale(system.numbers, gold.numbers, system.label):
        say(
            f"The scores of {system.name} are from {system.numbers.min():.3g} to "
            f"{system.numbers.max():.3g}, and the gold is from {gold.numbers.min():.3g} to "
            f"{gold.numbers.max():.3g}. Those are different scales, so only correlations are given."
        )
        return replace(system, on_scale=False)
    return system


def _error_spans(own: Annotations, other: Annotations) -> list[Spans | None]:
    """The error spans of `own`, in its translations or, if it has none, in those of `other`."""
    translations = own.translations or other.translations
    if not translations:
        return [None] * len(own.rows)
    return list(map(LabelledRow.errors_in, own.rows, translations))


def sources_of(system: Annotations, gold: Annotations) -> list[str]:
    """Each row's source, as the gold or else the predictions give it, or empty strings."""
    return gold.sources or system.sources or [""] * len(gold.rows)


def gold_for(system: Annotations, gold: Annotations) -> metrics.Gold:
    """The gold as the metrics take it. Either side may give the sources and the MT systems."""
    assert gold.numbers is not None
    names = zip(gold.cells(SYSTEM), system.cells(SYSTEM), strict=True)
    mt_systems = [in_gold or in_predictions for in_gold, in_predictions in names]
    major_errors = major_errors_of(gold.rows, _error_spans(gold, system))
    return metrics.Gold.of(gold.numbers, sources_of(system, gold), mt_systems, major_errors)


def span_counts(system: Annotations, gold: Annotations) -> Floats | None:
    """The `spans.overlap_table` of the predicted spans and the gold's, if both have word labels."""
    ours = system.translations or gold.translations
    theirs = gold.translations or system.translations
    if not (ours and theirs and system.has_word_labels and gold.has_word_labels):
        return None
    return spans.overlap_table(_error_spans(system, gold), _error_spans(gold, system), ours, theirs)


def _marks(
    own: Annotations, other: Annotations, index: int, split: Callable[[str], list[Offsets]]
) -> list[bool] | None:
    """Whether each gap and word of a row of `own` is an error, or None if that is not known."""
    one = own.rows[index]
    # Spans count the characters of their own copy of the text, whose spaces may differ.
    translations = own.translations or other.translations
    if not translations:
        return span_parsing.parse_tags(one.tags, one.row.location) if one.tags else None
    errors = one.errors_in(translations[index])
    return None if errors is None else spans.to_marks(split(translations[index]), errors)


def word_marks(system: Annotations, gold: Annotations) -> dict[int, NDArray[np.bool_]]:
    """Three masks over a row's gaps and words: the predicted errors, the gold's, and the words.

    They are given by index, for the rows that have gold word labels, if the system marks words.
    """
    if not system.has_word_labels:
        return {}
    masks = {}
    for index, (ours, theirs) in enumerate(zip(system.rows, gold.rows, strict=True)):
        split = spans.words if theirs.has_spans else spans.whitespace_words
        predicted, expected = _marks(system, gold, index, split), _marks(gold, system, index, split)
        if expected is None:
            continue
        if predicted is None:
            raise UserError(
                f"{ours.row.location} has no word tags, or no translation for its spans."
            )
        if len(predicted) != len(expected) or len(expected) % 2 == 0:
            raise UserError(
                f"{ours.row.location} has {len(predicted)} tags, and the gold has {len(expected)}. "
                "Both need one for each word and each gap."
            )
        masks[index] = np.array([predicted, expected, np.arange(len(expected)) % 2 == 1])
    return masks

"""A model's worst score, which is what a row that is no translation gets."""

from dataclasses import replace

from mtqe.estimate import Estimate
from mtqe.labels.scale import Label

# If a label has no range, its worst score is this many times its scale away from its offset.
_SCALES_TO_WORST = 5


def worst_score(label: Label) -> float | None:
    """The bad end of the label's range, or None if the label does not say which end that is."""
    if label.higher_is_better is None:
        return None
    bound = label.lowest if label.higher_is_better else label.highest
    if bound is not None:
        return bound
    return label.offset - label.sign * _SCALES_TO_WORST * abs(label.scale)


def with_worst_score(estimate: Estimate, label: Label, is_no_translation: bool) -> Estimate:
    """Give a row that is no translation the worst score and, if it has a risk, a risk of 1.

    Any other row's score is clipped, so that it is never worse than the worst score.
    """
    if is_no_translation and estimate.risk is not None:
        estimate = replace(estimate, risk=1.0)
    worst = worst_score(label)
    if worst is not None and (is_no_translation or label.sign * (estimate.score - worst) < 0):
        return replace(estimate, score=worst)
    return estimate

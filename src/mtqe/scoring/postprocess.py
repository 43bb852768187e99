"""Adds the interval and the decision of a calibrated model to an estimate that has its flags."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mtqe.checks.flags import prose
from mtqe.checks.language_id import identify
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.estimate import Decision, Estimate
from mtqe.labels.scale import Label
from mtqe.languages import Languages, languages_of, plain_pair
from mtqe.models.folder import Guarantee
from mtqe.scoring.backend import Backend, ModelInfo
from mtqe.scoring.worst_score import worst_score
from mtqe.texts.segment import Segment

_MOST_WARNINGS = 10


def uncalibrated(backend: Backend) -> Backend:
    """Drop the back end's calibration, so that a job which does not use it gets no warnings."""
    backend.info = replace(backend.info, calibration=None)
    return backend


def require_lang_pair(name: object, info: ModelInfo) -> None:
    """Refuse a name that is neither a language pair nor a group in the model's calibration."""
    calibrated = map(plain_pair, info.calibration.by_lang_pair if info.calibration else ())
    if name is None or (
        isinstance(name, str) and (languages_of(name) or plain_pair(name) in ("", *calibrated))
    ):
        return
    raise UserError(f"{name!r} is not a language pair, such as en-de or zh-CN_en.")


def decisive(estimate: Estimate, label: Label, guarantee: Guarantee) -> tuple[float, int]:
    """The number that a decision goes by, and 1 if higher is better there or else -1."""
    if guarantee.worse_than is None:
        assert estimate.risk is not None
        return estimate.risk, -1
    return estimate.score, label.sign


def label_range(label: Label) -> tuple[float, float]:
    """The lowest and the highest value of a model's label, which no interval may pass."""
    if label.lowest is not None and label.highest is not None:
        return label.lowest, label.highest
    if label.name.lower() == "hter":
        return 0.0, 1.0
    if (worst := worst_score(label)) is None:
        return -math.inf, math.inf
    return (worst, math.inf) if label.higher_is_better else (-math.inf, worst)


class Postprocessor:
    """Completes a back end's estimates with intervals and decisions."""

    def __init__(self, info: ModelInfo) -> None:
        self._label, self._calibration = info.label, info.calibration
        fits = info.calibration.by_lang_pair if info.calibration else {}
        self._by_lang_pair = {plain_pair(pair): fit for pair, fit in fits.items()}
        self._lowest, self._highest = label_range(info.label)
        self._warned: set[str] = set()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(message)
            say(message)

    def _warn_uncalibrated(self, name: str) -> None:
        subject = f"The model was not calibrated on {name}, so its rows"
        if not name:
            subject = "Rows that name no language pair, and are in none that was calibrated,"
        self._warn_once(f"{subject} are never accepted, and their intervals promise nothing.")

    def _interval(self, score: float, margin: float) -> tuple[float, float]:
        low, high = (
            min(max(end, self._lowest), self._highest) for end in (score - margin, score + margin)
        )
        return low, high

    def _lang_pairs(self, segments: Sequence[Segment]) -> list[str]:
        """Each row's language pair. One that is not named is identified, if the fits differ."""
        names = [plain_pair(segment.lang_pair) for segment in segments]
        unnamed = [n for n, name in enumerate(names) if not name and self._by_lang_pair]
        sides = [
            side
            for n in unnamed
            for side in zip(segments[n].texts, segments[n].languages, strict=True)
        ]
        identified = iter(identify([prose(text) for text, tag in sides if not tag]))
        tags = (tag or next(identified) for _, tag in sides)
        for number in unnamed:
            names[number] = Languages(next(tags), next(tags)).pair
        return names

    def _completed(self, estimate: Estimate, segment: Segment, name: str) -> Estimate:
        calibration = self._calibration
        assert calibration
        # A stored calibration that names no language pair has only the overall fit.
        fit = self._by_lang_pair.get(name) if self._by_lang_pair else calibration.overall
        if not fit:
            self._warn_uncalibrated(plain_pair(segment.lang_pair) or segment.languages.pair)
        margin, score = (fit or calibration.overall).margin, estimate.score
        interval = None if margin is None else self._interval(score, margin)
        decision: Decision | None = None
        if guarantee := calibration.promise:
            is_sure = fit and fit.accepts(*decisive(estimate, self._label, guarantee))
            decision = "accept" if is_sure and not estimate.flags else "review"
        return Estimate(score, estimate.flags, interval, decision, estimate.spans, estimate.risk)

    def apply(self, estimates: list[Estimate], segments: Sequence[Segment]) -> list[Estimate]:
        if not self._calibration:
            return estimates
        if self._calibration.promise and not self._by_lang_pair:
            self._warn_once(
                "Warning: the model's calibration names no language pair, so it accepts rows in "
                "any language. Calibrate it again."
            )
        return list(map(self._completed, estimates, segments, self._lang_pairs(segments)))

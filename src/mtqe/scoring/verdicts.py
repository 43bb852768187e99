"""A calibrated model's interval and decision for each score."""

from dataclasses import replace

from mtqe.console import say
from mtqe.data.languages import plain_pair
from mtqe.scoring.engine import About, Engine
from mtqe.scoring.estimate import Estimate


def without_verdicts(engine: Engine) -> Engine:
    """For a job that shows none, so that it is not warned about them either."""
    engine.about = replace(engine.about, calibration=None)
    return engine


class Verdicts:
    def __init__(self, about: About) -> None:
        self._label, self._calibration = about.label, about.calibration
        self._warned: set[str] = set()
        fitted_in = about.calibration.precision if about.calibration else about.precision
        if (fitted_in == "int8") != (about.precision == "int8"):
            say(f"Warning: the model was calibrated in {fitted_in}, and not in {about.precision}.")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            say(f"Warning: {message}")

    def added(self, estimate: Estimate, lang_pair: str | None) -> Estimate:
        if not (calibration := self._calibration):
            return estimate
        pair = plain_pair(lang_pair)
        if pair and calibration.by_lang_pair and pair not in calibration.by_lang_pair:
            self._warn(f"the model was not calibrated on {pair}, so nothing is promised.")
        if not pair and len(calibration.by_lang_pair) > 1:
            self._warn("the model's promises are for each language pair. Name yours: --lang-pair.")
        fitted, score = calibration.by_lang_pair.get(pair, calibration.overall), estimate.score
        low, high = score - fitted.margin, score + fitted.margin
        if self._label.name.lower() == "hter":
            low = max(low, 0.0)
        if not calibration.promise:
            return replace(estimate, interval=(low, high))
        accepted = fitted.accepts(score, self._label.sign)
        return replace(estimate, interval=(low, high), decision="accept" if accepted else "review")

"""What `mtqe calibrate` stores in a model's description."""

from mtqe.config import Settings


class Promise(Settings):
    """With this `confidence`, at most `risk` of the accepted rows are `worse_than` this."""

    worse_than: float
    risk: float
    confidence: float


class Fitted(Settings):
    rows: int
    margin: float  # An interval reaches this far on either side of the score.
    threshold: float | None  # A better score is accepted. With none, nothing is.

    def accepts(self, score: float, sign: int) -> bool:
        return self.threshold is not None and sign * score > sign * self.threshold


class Calibration(Settings):
    precision: str
    coverage: float
    promise: Promise | None
    overall: Fitted
    by_lang_pair: dict[str, Fitted]
    data: str  # A fingerprint of the rows.

"""The result of scoring one translation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mtqe.texts.spans import Spans

Decision = Literal["accept", "review"]

# The fields of an estimate that hold the probability given by the model's head of the same name.
# Tables and progress files have them in this order.
PROBABILITIES = ("risk",)


@dataclass(frozen=True)
class Estimate:
    """One translation's estimated quality. `score` is in the units of the training labels.

    A calibrated model sets `interval` and perhaps `decision`, one trained on word labels sets
    `spans`, and one trained on severities sets `risk`: the probability of a major or critical
    error. One trained on omissions sets `source_spans`: the parts of the source that the
    translation leaves out. Otherwise they are None.

    A row that is surely no translation (empty, a copied sentence, or in the wrong language) has the
    model's worst score, and its `risk` is 1. Other `flags` change neither.

    `reasons` says in words why a person should look at the row. Its keys are the flags, and the
    model's `major_error` or `not_accepted`.
    """

    score: float
    flags: tuple[str, ...] = ()
    interval: tuple[float, float] | None = None
    decision: Decision | None = None
    spans: "Spans | None" = None
    risk: float | None = None
    source_spans: "Spans | None" = None
    reasons: dict[str, str] = field(default_factory=dict, hash=False)

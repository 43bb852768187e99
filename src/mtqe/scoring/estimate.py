"""What scoring gives for each pair."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mtqe.data.spans import Spans

Pair = tuple[str, str]  # A source and its translation.


@dataclass(frozen=True)
class Estimate:
    """`score` is in the units of the model's training labels. `flags` never change it.

    A calibrated model gives an `interval` and perhaps a `decision`, and one that learnt from word
    tags gives `spans`. Otherwise they are None.
    """

    score: float
    flags: tuple[str, ...] = ()
    interval: tuple[float, float] | None = None
    decision: Literal["accept", "review"] | None = None
    spans: "Spans | None" = None

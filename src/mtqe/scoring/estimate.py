"""What scoring gives for each pair."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """`score` is in the units of the model's training labels. `flags` never change it."""

    score: float
    flags: tuple[str, ...] = ()

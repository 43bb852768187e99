"""What scoring gives for each pair."""

from dataclasses import dataclass

Pair = tuple[str, str]  # A source and its translation.


@dataclass(frozen=True)
class Estimate:
    """`score` is in the units of the model's training labels. `flags` never change it."""

    score: float
    flags: tuple[str, ...] = ()

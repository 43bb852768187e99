"""The time that any choice of members takes to score a row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from mtqe.console import say
from mtqe.models.ensemble import sharing
from mtqe.models.folder import ModelFolder
from mtqe.stacking.timing import timing
from mtqe.texts.segment import Segment


@dataclass(frozen=True)
class Costs:
    """Adds up the members' times, so no ensemble is cheaper than a part of it.

    A predictor that they share counts once.
    """

    groups: list[tuple[float, dict[str, float]]]  # The shared milliseconds, and each member's own.
    # An ensemble runs in one precision. These are the times of the members that can run in int8,
    # which hold if it has no others.
    in_int8: dict[str, float] = field(default_factory=dict)

    @classmethod
    def measured(cls, members: Mapping[str, ModelFolder], segments: Sequence[Segment]) -> Self:
        say("Timing the models on this machine")
        names, folders = [*members], [*members.values()]
        timed = [
            (indices, timing([folders[index] for index in indices], segments, int8=True))
            for indices in sharing(folders)
        ]
        groups, in_int8 = [], {}
        for indices, measured in timed:
            shared, own = measured.shared, measured.own
            if measured.is_int8:
                (index,) = indices  # An encoder model shares nothing.
                in_int8[names[index]] = shared + sum(own)
                if not all(other.is_int8 for _, other in timed):
                    shared = max(shared, timing([folders[index]], segments, int8=False).shared)
            groups.append((shared, {names[i]: one for i, one in zip(indices, own, strict=True)}))
        return cls(groups, in_int8)

    def of(self, names: Iterable[str]) -> float:
        """The milliseconds that an ensemble of these members takes for a row."""
        chosen = set(names)
        if chosen <= self.in_int8.keys():
            return sum(time for name, time in self.in_int8.items() if name in chosen)
        return sum(
            shared + sum(time for name, time in own.items() if name in chosen)
            for shared, own in self.groups
            if chosen & own.keys()
        )

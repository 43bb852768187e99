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
    """Each model's measured time for a row, from which any ensemble's time is added up.

    A predictor that several members share counts once.
    """

    groups: list[tuple[float, dict[str, float]]]  # The shared milliseconds, and each member's own.
    # An ensemble runs in one precision. These are the times of the members that can run in int8,
    # which hold if it has no others.
    in_int8: dict[str, float] = field(default_factory=dict)

    @classmethod
    def measured(cls, members: Mapping[str, ModelFolder], segments: Sequence[Segment]) -> Self:
        """Time these models on this machine, on a sample of the rows."""
        say("Timing the models on this machine")
        names, folders = list(members), list(members.values())
        groups = sharing(folders)
        timings = [timing([folders[i] for i in group], segments, int8=True) for group in groups]
        costs = cls([])
        for group, measured in zip(groups, timings, strict=True):
            shared = measured.shared
            if measured.is_int8:
                (index,) = group  # An encoder model shares nothing.
                costs.in_int8[names[index]] = shared + sum(measured.own)
                if not all(other.is_int8 for other in timings):
                    shared = max(shared, timing([folders[index]], segments, int8=False).shared)
            own = dict(zip((names[i] for i in group), measured.own, strict=True))
            costs.groups.append((shared, own))
        return costs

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

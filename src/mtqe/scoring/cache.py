"""A pair that was scored lately is not scored again."""

from collections import OrderedDict
from collections.abc import Sequence
from hashlib import blake2b

from mtqe.scoring.engine import Engine, Pending
from mtqe.scoring.estimate import Estimate, Pair

MOST_PAIRS = 65_536


def digest(pair: Pair) -> bytes:
    return blake2b(f"{len(pair[0])} {pair[0]}{pair[1]}".encode(), digest_size=16).digest()


class Cached:
    """A pair gets its slot when its chunk starts, so what is scored never depends on timing."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.about, self.ahead = engine, engine.about, engine.ahead
        self._slots: OrderedDict[bytes, list[Estimate]] = OrderedDict()

    def start(self, pairs: Sequence[Pair]) -> Pending:
        slots: list[list[Estimate]] = []
        new: list[int] = []
        for at, key in enumerate(map(digest, pairs)):
            if key not in self._slots:
                new.append(at)
            slots.append(self._slots.setdefault(key, []))
            self._slots.move_to_end(key)
            if len(self._slots) > MOST_PAIRS:
                self._slots.popitem(last=False)
        pending: Pending = self._engine.start([pairs[at] for at in new]) if new else list

        def finish() -> list[Estimate]:
            for at, estimate in zip(new, pending(), strict=True):
                slots[at].append(estimate)
            return [slot[0] for slot in slots]

        return finish

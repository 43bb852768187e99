"""Ordering a corpus so that similar pairs are neighbours, and can lend each other their words."""

from collections import defaultdict
from collections.abc import Sequence

from mtqe.perturbation.lexicon import WORD
from mtqe.perturbation.sides import SOURCE, TARGET, Pair

NEAR_MISS_WORDS = 12  # A longer source hardly ever has a near miss.


def side_by_side(pairs: Sequence[Pair]) -> list[list[int]]:
    """Group the rows, so that a pair is beside a near miss or a second reference, if it has one.

    Two sources are near if they are equal once a word is left out of either or both. That word must
    matter: "I am" and "I'm" have a translation in common, so they are no near misses.
    """
    translations = defaultdict(set)
    for pair in pairs:
        translations[pair[SOURCE]].add(pair[TARGET])
    waiting: dict[int, int] = {}
    groups: dict[int, list[int]] = {}
    for row, pair in enumerate(pairs):
        words = tuple(WORD.findall(pair[SOURCE]))
        shorter = range(len(words)) if 1 < len(words) <= NEAR_MISS_WORDS else ()
        keys = [*(hash(words[:n] + words[n + 1 :]) for n in shorter), hash(words)]
        for partner in (waiting[key] for key in keys if key in waiting):
            source = pairs[partner][SOURCE]
            differs = translations[source].isdisjoint(translations[pair[SOURCE]])
            if len(groups[partner]) == 1 and (differs or source == pair[SOURCE]):
                groups[partner].append(row)
                break
        else:
            groups[row] = [row]
            waiting |= dict.fromkeys(keys, row)
    return list(groups.values())

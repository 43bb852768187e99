"""Ordering a corpus so that similar pairs are neighbours, and can lend each other their words."""

from collections import defaultdict
from collections.abc import Sequence

from mtqe.perturbation.lexicon import WORD

NEAR_MISS_WORDS = 12  # A longer source hardly ever has a near miss.


def side_by_side(pairs: Sequence[tuple[str, str]]) -> list[list[int]]:
    """Group the rows, so that a pair is beside a near miss or a second reference, if it has one.

    Two sources are near if they are equal once a word is left out of either or both. That word must
    matter: "I am" and "I'm" have a translation in common, so they are no near misses.
    """
    translations = defaultdict(set)
    for source, translation in pairs:
        translations[source].add(translation)
    waiting: dict[int, int] = {}  # The latest row that began a group, by each of its keys.
    groups: dict[int, list[int]] = {}  # By their first rows.
    for row, (source, _) in enumerate(pairs):
        words = tuple(WORD.findall(source))
        shorter = range(len(words)) if 1 < len(words) <= NEAR_MISS_WORDS else ()
        keys = [*(hash(words[:n] + words[n + 1 :]) for n in shorter), hash(words)]
        for partner in (waiting[key] for key in keys if key in waiting):
            partner_source, _ = pairs[partner]
            differs = translations[source].isdisjoint(translations[partner_source])
            if len(groups[partner]) == 1 and (differs or source == partner_source):
                groups[partner].append(row)
                break
        else:
            groups[row] = [row]
            waiting |= dict.fromkeys(keys, row)
    return list(groups.values())

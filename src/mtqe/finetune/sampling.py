"""Choosing among the translations of each source: which to train on, and which to contrast."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtqe.labels.labelled import LabelledPairs
from mtqe.metrics import Floats
from mtqe.texts.ragged import Ints

# Ratings closer than this many standard deviations say little about which translation is better.
_LEAST_DIFFERENCE = 0.25


def _in_twos(rows: Sequence[int], labels: Floats) -> list[list[int]]:
    """Pair the rows up as [lower label, higher label], by matching the lower half with the upper.

    The pairs follow the order of their first row in `rows`, but those with equal labels come
    later. Of an odd number, the middle row comes last, by itself.
    """
    by_label = sorted(rows, key=lambda row: labels[row])
    half = len(rows) // 2
    lower, upper = by_label[:half], by_label[len(rows) - half :]
    twos = [list(two) for two in zip(lower, upper, strict=True)]
    position = {row: number for number, row in enumerate(rows)}
    twos.sort(key=lambda two: (labels[two[0]] == labels[two[1]], position[two[0]]))
    return [*twos, [by_label[half]]] if len(rows) % 2 else twos


def sampled(rows: LabelledPairs, most: int, seed: int, in_twos: bool = False) -> LabelledPairs:
    """Draw at most `most` different pairs from each group, covering as many sources as possible.

    A pair that was rated several times gets the mean of its ratings. With `in_twos`, a source's
    translations are drawn two at a time, a better one and a worse one.
    """
    labels, majors, kept = rows.labels.copy(), rows.major_errors.copy(), []
    for group in rows.by_group().values():
        copies = defaultdict(list)
        for row in np.random.default_rng(seed).permutation(group).tolist():
            copies[rows.sources[row], rows.translations[row]].append(row)
        by_source, position = defaultdict(list), dict[int, int]()
        for (source, _), same in copies.items():
            row = same[0]
            labels[row], majors[row] = labels[same].mean(), majors[same].mean()
            by_source[source].append(row)
            position[row] = len(position)
        # Every source has its first turn before any source has its second, and so on.
        turns: list[tuple[int, int, list[int]]] = []
        for own in by_source.values():
            draws = _in_twos(own, labels) if in_twos else [[row] for row in own]
            turns += [(turn, position[own[turn]], draw) for turn, draw in enumerate(draws)]
        kept += [row for _, _, draw in sorted(turns) for row in draw][:most]
    return replace(rows, labels=labels, major_errors=majors).take(np.sort(kept))


def rated_contrasts(rows: LabelledPairs, sign: int) -> Ints:
    """[contrasts, 2]: a better and a clearly worse translation of one source. No row is in two.

    `sign` is 1 if a higher label is better, and -1 if it is worse.
    """
    by_source = defaultdict(list)
    for row, key in enumerate(zip(rows.groups, rows.sources, strict=True)):
        by_source[key].append(row)
    badness, least = -sign * rows.labels, _LEAST_DIFFERENCE * rows.labels.std()
    contrasts = [
        two
        for own in by_source.values()
        for two in _in_twos(own, badness)
        if badness[two[-1]] - badness[two[0]] >= least
        and rows.translations[two[0]] != rows.translations[two[-1]]
    ]
    return np.array(contrasts, int).reshape(-1, 2)

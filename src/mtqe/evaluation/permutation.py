"""Paired permutation tests between systems, and the correction for making many of them."""

from collections.abc import Iterator

import numpy as np

from mtqe.metrics import Floats

_FEWEST_PERMUTATIONS = 10_000
# With many tests there are this many for each, so that a corrected p can still be as low as 0.005.
_PERMUTATIONS_FOR_EACH_TEST = 200
_NUMBERS_AT_ONCE = 2**20


def _signs(sources: int, permutations: int, block: int) -> Iterator[Floats]:
    """Blocks of [permutations, sources], with -1 where two systems' scores change places.

    If there are no more ways to do that than `permutations`, each comes once. Otherwise the first
    changes nothing, and the others are random.
    """
    is_exact, rng = 2**sources <= permutations, np.random.default_rng(0)
    total = 2**sources if is_exact else permutations
    for start in range(0, total, block):
        numbers = np.arange(start, min(start + block, total))
        if is_exact:
            swapped = (numbers[:, None] >> np.arange(sources)) & 1
        else:
            swapped = rng.integers(2, size=(len(numbers), sources), dtype=np.int8)
            swapped[numbers == 0] = 0
        yield 1.0 - 2 * swapped


def permutation_p_values(scores: Floats) -> Floats:
    """Test each two systems for equal mean scores.

    `scores` is [systems, sources], and the sources must be independent. Returns the two-sided
    p-values, in the order of `itertools.combinations(range(systems), 2)`.
    """
    first, second = np.triu_indices(len(scores), 1)
    permutations = max(_FEWEST_PERMUTATIONS, _PERMUTATIONS_FOR_EACH_TEST * len(first))
    block = max(1, _NUMBERS_AT_ONCE // max(scores.shape[1], len(first)))
    totals, rounding = scores.sum(1), 1e-12 * np.abs(scores).sum()
    observed = np.abs(totals[first] - totals[second]) - rounding
    as_extreme, tried = np.zeros(len(first)), 0
    for signs in _signs(scores.shape[1], permutations, block):
        sums = signs @ scores.T
        as_extreme += (np.abs(sums[:, first] - sums[:, second]) >= observed).sum(0)
        tried += len(signs)
    return as_extreme / tried


def holm(p_values: Floats) -> Floats:
    """Adjust p-values so that their level bounds the chance of any false finding (Holm 1979)."""
    order, adjusted = np.argsort(p_values), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)

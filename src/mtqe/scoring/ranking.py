"""Ranks and best shares. They need every score first, so the records wait on disk meanwhile."""

import pickle
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mtqe.checks.flags import is_no_translation
from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.scoring.choices import Direction
from mtqe.scoring.estimate import Estimate
from mtqe.scoring.scorer import Scored


def sign(label: Label, better: Direction | None) -> int:
    """What to multiply scores by, so that higher is better."""
    higher = label.higher_is_better if better is None else better == "higher"
    if higher is None:
        raise UserError(
            "This model does not say which scores are good. Add --better higher or --better lower."
        )
    if label.higher_is_better not in (None, higher):
        raise UserError(f"A {better} {label.name} is worse, not better. Leave --better out.")
    return 1 if higher else -1


def signed_score(score: float, sign: int) -> float:
    """The score with higher as better, rounded as in the output so that equal ones tie."""
    return sign * round(score, 6)


@contextmanager
def _spooled(
    scored: Iterable[Scored], value: Callable[[Estimate], float]
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.int64], Iterator[Scored]]]:
    """Spool the records to disk. Yields row values, rows per record, and the records read back."""
    values, counts = array("d"), array("q")
    with tempfile.TemporaryFile() as spool:
        for record, estimates in scored:
            values.extend(map(value, estimates))
            counts.append(len(estimates))
            pickle.dump((record._replace(with_notes=None), estimates), spool)
        spool.seek(0)
        yield np.asarray(values), np.asarray(counts), (pickle.load(spool) for _ in counts)


def ranks(values: ArrayLike) -> Iterator[int]:
    """Each value's rank. The highest has rank 1, and equal values share a rank."""
    negated = np.negative(values)
    return map(int, np.sort(negated).searchsorted(negated) + 1)


def ranked(scored: Iterable[Scored], sign: int) -> Iterator[tuple[Scored, list[int]]]:
    with _spooled(scored, lambda one: signed_score(one.score, sign)) as (values, _, spooled):
        row_ranks = ranks(values)
        for record, estimates in spooled:
            yield (record, estimates), [next(row_ranks) for _ in estimates]


def best_share(scored: Iterable[Scored], sign: int, share: float) -> Iterator[tuple[Scored, bool]]:
    """Each record, with whether it is in the best `share` of rows, going by its worst row."""

    def value(estimate: Estimate) -> float:
        return -np.inf if is_no_translation(estimate.flags) else signed_score(estimate.score, sign)

    with _spooled(scored, value) as (values, counts, spooled):
        sizes = counts[counts > 0]
        worst = np.minimum.reduceat(values, np.cumsum(sizes) - sizes)
        order = np.argsort(-worst, kind="stable")
        kept = np.empty(len(sizes), bool)
        kept[order] = np.cumsum(sizes[order]) <= int(share * len(values) + 0.5)
        decisions = iter(kept & np.isfinite(worst))
        for record, estimates in spooled:
            yield (record, estimates), not estimates or bool(next(decisions))

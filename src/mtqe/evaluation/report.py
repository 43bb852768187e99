"""`mtqe evaluate --report`: where the predictions go wrong, and what accepting by them lets by."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mtqe import pages
from mtqe.data.labels import marked_in
from mtqe.errors import UserError
from mtqe.evaluation.inputs import Assessment
from mtqe.evaluation.results import Result, tables
from mtqe.metrics import Floats
from mtqe.pages import Axis, Chart

MOST_DOTS, MISSES, LENGTH_GROUPS = 3000, 10, 8


def sign_of(gold: Assessment) -> int:
    if gold.higher_is_better is None:
        raise UserError(
            f"A report needs to know which labels of {gold.name} are good. "
            "Add --better higher or --better lower."
        )
    return 1 if gold.higher_is_better else -1


def _scatter(scores: Floats, gold: Floats) -> Chart:
    shown = np.random.default_rng(0).permutation(len(gold))[:MOST_DOTS]
    caption = f"A random {MOST_DOTS:,} rows." if len(gold) > MOST_DOTS else ""
    chart = Chart("Predicted against gold", Axis("gold", gold), Axis("score", scores), caption)
    chart.add("dots", gold[shown], scores[shown])
    shared = max(gold.min(), scores.min()), min(gold.max(), scores.max())
    if shared[0] < shared[1]:
        chart.add("guide", shared, shared)
    return chart


def _by_length(errors: Floats, translations: Sequence[str]) -> Chart:
    lengths = np.array([len(text) for text in translations])
    groups = np.array_split(np.argsort(lengths, kind="stable"), min(LENGTH_GROUPS, len(lengths)))
    x, y = ([values[rows].mean() for rows in groups] for values in (lengths, np.abs(errors)))
    axes = Axis("characters in the translation", x), Axis("mean absolute error", [0, *y])
    chart = Chart("Errors by length", *axes, f"In {len(groups)} groups of equally many rows.")
    chart.add("line", x, y)
    return chart


def _let_through(scores: Floats, gold: Floats, sign: int, worse_than: float | None) -> Chart:
    bar = sign * np.quantile(sign * gold, 0.25) if worse_than is None else worse_than
    bad = (sign * gold < sign * bar)[np.argsort(-sign * scores, kind="stable")]
    accepted = np.unique(np.ceil(np.linspace(0.02, 1, 99) * len(bad)).astype(int))
    shares = np.cumsum(bad)[accepted - 1] / accepted
    chart = Chart(
        "Accepted against errors let through",
        Axis("rows accepted, best scores first", [0, 1], percent=True),
        Axis("errors among them", [0, *shares], percent=True),
        f"An error is a gold label worse than {bar:.3g}. The dashed line is chance.",
    )
    chart.add("line", accepted / len(bad), shares)
    chart.add("guide", [0, 1], [bad.mean()] * 2)
    return chart


def _analysis(
    ours: Assessment, gold: Assessment, sign: int, worse_than: float | None
) -> dict[str, Any]:
    scores, labels = ours.numbers, gold.numbers
    if scores is None or labels is None:
        return {"charts": [], "misses": {}}
    if not ours.on_scale:  # The other charts are of errors, which need the gold's units.
        return {"charts": [_let_through(scores, labels, sign, worse_than)], "misses": {}}
    sources, translations = (ours.texts(side) or gold.texts(side) for side in (0, 1))
    by_length = [_by_length(scores - labels, translations)] if translations else []

    def largest(excess: Floats) -> list[tuple[object, ...]]:
        rows = (at for at in np.argsort(-excess, kind="stable")[:MISSES] if excess[at] > 0)
        texts = (
            (at, sources[at] if sources else "", translations[at] if translations else "")
            for at in rows
        )
        return [
            (
                at + 1,
                scores[at],
                labels[at],
                source,
                text,
                marked_in(ours.rows[at], text) if text else None,
            )
            for at, source, text in texts
        ]

    return {
        "charts": [
            _scatter(scores, labels),
            *by_length,
            _let_through(scores, labels, sign, worse_than),
        ],
        "misses": {
            "Scored far better than they are": largest(sign * (scores - labels)),
            "Scored far worse than they are": largest(sign * (labels - scores)),
        },
    }


def write(
    path: Path,
    gold: Assessment,
    systems: Sequence[Assessment],
    results: Sequence[Result],
    worse_than: float | None,
) -> None:
    sign = 1 if gold.numbers is None else sign_of(gold)
    pages.write(
        path,
        "evaluation.html",
        title=f"Predictions against {gold.name}",
        tables=[[[line[-1], *line[:-1]] for line in table] for table in tables(results)],
        systems=[
            {
                "name": ours.name,
                "signature": one["signature"],
                **_analysis(ours, gold, sign, worse_than),
            }
            for ours, one in zip(systems, results, strict=True)
        ],
    )

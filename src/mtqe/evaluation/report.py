"""`mtqe evaluate --report`: an HTML page with charts of the errors, and the largest ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mtqe import pages
from mtqe.checks.rows import languages_named
from mtqe.errors import UserError
from mtqe.evaluation.inputs import Annotations
from mtqe.evaluation.results import Result, tables
from mtqe.formats.options import LANG_PAIR
from mtqe.metric_names import Metric
from mtqe.metrics import Floats
from mtqe.pages import Axis, Chart
from mtqe.texts.segment import Segment

_MOST_DOTS, _MISSES, _LENGTH_GROUPS = 3000, 10, 8


def _scatter(scores: Floats, gold: Floats) -> Chart:
    shown = np.random.default_rng(0).permutation(len(gold))[:_MOST_DOTS]
    caption = f"A random {_MOST_DOTS:,} rows." if len(gold) > _MOST_DOTS else ""
    chart = Chart("Predicted against gold", Axis("gold", gold), Axis("score", scores), caption)
    chart.add("dots", gold[shown], scores[shown])
    overlap = max(gold.min(), scores.min()), min(gold.max(), scores.max())
    if overlap[0] < overlap[1]:
        chart.add("guide", overlap, overlap)
    return chart


def _by_length(errors: Floats, translations: Sequence[str]) -> Chart:
    lengths = np.array([len(text) for text in translations])
    groups = np.array_split(np.argsort(lengths, kind="stable"), min(_LENGTH_GROUPS, len(lengths)))
    x, y = ([values[rows].mean() for rows in groups] for values in (lengths, np.abs(errors)))
    axes = Axis("characters in the translation", x), Axis("mean absolute error", [0, *y])
    chart = Chart("Errors by length", *axes, f"In {len(groups)} groups of equally many rows.")
    chart.add("line", x, y)
    return chart


def _risk_coverage(scores: Floats, gold: Floats, sign: int, worse_than: float | None) -> Chart:
    """The share of bad rows among those accepted, as more are accepted from the best score down."""
    threshold = sign * np.quantile(sign * gold, 0.25) if worse_than is None else worse_than
    bad = (sign * gold < sign * threshold)[np.argsort(-sign * scores, kind="stable")]
    accepted = np.unique(np.ceil(np.linspace(0.02, 1, 99) * len(bad)).astype(int))
    shares = np.cumsum(bad)[accepted - 1] / accepted
    chart = Chart(
        "Accepted against errors let through",
        Axis("rows accepted, best scores first", [0, 1], percent=True),
        Axis("errors among them", [0, *shares], percent=True),
        f"An error is a gold label worse than {threshold:.3g}. The dashed line is chance.",
    )
    chart.add("line", accepted / len(bad), shares)
    chart.add("guide", [0, 1], [bad.mean()] * 2)
    return chart


def _analysis(
    system: Annotations, gold: Annotations, sign: int, worse_than: float | None
) -> dict[str, Any]:
    """One system's charts, and the rows that it overrates and underrates most."""
    scores, labels = system.numbers, gold.numbers
    if scores is None or labels is None:
        return {"charts": [], "misses": {}}
    risk_coverage = _risk_coverage(scores, labels, sign, worse_than)
    if not system.on_scale:  # The other charts are of errors, which need the gold's units.
        return {"charts": [risk_coverage], "misses": {}}
    sources, translations = system.sources or gold.sources, system.translations or gold.translations
    by_length = [_by_length(scores - labels, translations)] if translations else []

    def largest(excess: Floats) -> list[tuple[object, ...]]:
        misses: list[tuple[object, ...]] = []
        for row in np.argsort(-excess, kind="stable")[:_MISSES]:
            if excess[row] > 0:
                source = sources[row] if sources else ""
                text = translations[row] if translations else ""
                spans = system.rows[row].errors_in(text) if text else None
                lang_pair = gold.rows[row].row.get(LANG_PAIR) or gold.options.lang_pair
                segment = Segment(source, text, languages_named(lang_pair))
                misses.append((row + 1, scores[row], labels[row], segment, spans))
        return misses

    return {
        "charts": [_scatter(scores, labels), *by_length, risk_coverage],
        "misses": {
            "Scored far better than they are": largest(sign * (scores - labels)),
            "Scored far worse than they are": largest(sign * (labels - scores)),
        },
    }


def write(
    path: Path,
    gold: Annotations,
    systems: Sequence[Annotations],
    results: Sequence[Result],
    worse_than: float | None,
    metric: Metric,
) -> None:
    if gold.numbers is not None and gold.higher_is_better is None:
        raise UserError(
            f"A report needs to know which labels of {gold.name} are good. "
            "Add --better higher or --better lower."
        )
    sign = 1 if gold.numbers is None or gold.higher_is_better else -1
    pages.write(
        path,
        "evaluation.html",
        title=f"Predictions against {gold.name}",
        tables=[[[line[-1], *line[:-1]] for line in table] for table in tables(results, metric)],
        systems=[
            {
                "name": system.name,
                "signature": result["signature"],
                **_analysis(system, gold, sign, worse_than),
            }
            for system, result in zip(systems, results, strict=True)
        ],
    )

"""`mtqe evaluate`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mtqe.cli.reading import reads_files
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.scoring.choices import Direction

if TYPE_CHECKING:
    from mtqe.data.reading import Reading
    from mtqe.evaluation.graded import Graded


def _scored_by(model: str, gold: "Graded", label: str | None) -> "Graded":
    import numpy as np

    from mtqe.data import spans
    from mtqe.data.columns import Column
    from mtqe.evaluation.graded import Graded
    from mtqe.models.folder import content_hash
    from mtqe.scoring.local import LocalEngine
    from mtqe.scoring.scorer import Scorer
    from mtqe.scoring.verdicts import without_verdicts
    from mtqe.tracking.locate import locate

    sources, translations = gold.texts(0), gold.texts(1)
    if not (sources and translations):
        raise UserError(f"{gold.name} has no sources and translations for {model} to score.")
    folder = locate(model)
    engine, first = LocalEngine(model, folder, "auto", "auto"), gold.rows[0]
    own = Column.named(engine.about.label.name).among(first.cells)
    if own and own != first.names[0] and not label:
        raise UserError(f"{model} predicts {own}, but {gold.name} has several labels. Add --label.")
    estimates = Scorer(without_verdicts(engine)).score(sources, translations)
    rows = [
        row._replace(cells={} if one.spans is None else {"spans": spans.as_text(one.spans)})
        for row, one in zip(gold.rows, estimates, strict=True)
    ]
    scores = np.array([one.score for one in estimates])
    return Graded(
        model, rows, scores, gold.how, f"{content_hash(folder)[:12]}/{engine.about.precision}"
    )


def _print(table: list[list[str]]) -> None:
    widths = [max(8, *map(len, column)) for column in zip(*table, strict=True)]
    for *cells, name in table:
        print("  ".join([*map(str.rjust, cells, widths), name]).rstrip())
    print()


@reads_files
def evaluate(
    how: "Reading",
    gold: Annotated[
        str, typer.Option(metavar="DATA", help="Labelled data, or a number or tags on each line.")
    ],
    predictions: Annotated[
        list[str] | None, typer.Argument(help="What `mtqe score` wrote, in any of its formats.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", metavar="MODEL", help="Score the gold's text with this."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The gold column, if it is not a usual one."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON object a line.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Also write a page that shows the errors.")
    ] = None,
    better: Annotated[
        Direction | None, typer.Option(help="For the report: which gold labels are good.")
    ] = None,
    worse_than: Annotated[
        float | None,
        typer.Option(metavar="X", help="For the report: errors are labels worse than X."),
    ] = None,
) -> None:
    """Compare predictions with gold labels, and with each other."""
    if not (predictions or models):
        raise UserError("Give files of predictions, or a model with -m.")

    from mtqe.data.columns import label_column
    from mtqe.data.reading import Reading
    from mtqe.evaluation import figures
    from mtqe.evaluation import report as page
    from mtqe.evaluation.graded import PREDICTION, Graded

    true = Graded.read(gold, label_column(label), how)
    as_written = Reading(lang_pair=how.lang_pair)
    systems = [Graded.read(name, PREDICTION, as_written) for name in predictions or ()]
    systems += [_scored_by(model, true, label) for model in models or ()]
    results = figures.evaluate(true, systems)
    if report:
        page.write(report, true, systems, results, better, worse_than)
    for one in results:
        if math.isnan(one.get("pearson", 0)):
            say(f"Warning: {one['predictions']} or the gold is constant: no correlation.")
    if as_json:
        for one in results:  # JSON has no NaN.
            print(json.dumps(json.loads(json.dumps(one), parse_constant=lambda _: None)))
        return
    for table in figures.tables(results):
        _print(table)
    for one in results:
        print(f"{one['signature']}  {one['predictions']}")

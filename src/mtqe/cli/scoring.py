"""`mtqe score` and `mtqe evaluate`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from mtqe import load
from mtqe.console import say
from mtqe.data import writer
from mtqe.errors import UserError
from mtqe.scoring.output import Format, write


def score(
    model: Annotated[
        str,
        typer.Option(
            "--model", "-m", metavar="MODEL", help="A folder, models:/name@alias or hf:org/name."
        ),
    ],
    file: Annotated[
        str | None, typer.Argument(help="A table, a WMT prefix or a data set's name.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--source", "-s", help="Sources, one a line.")
    ] = None,
    translation: Annotated[
        Path | None, typer.Option("--translation", "-t", help="Their translations.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Instead of standard output.")
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", help="By default, from the name of the output or the input."),
    ] = None,
) -> None:
    """Score translations: one row out for each row in, in the same order."""
    from mtqe.data import reader

    if file and not (source or translation):
        rows = reader.read(file, [reader.SOURCE, reader.TRANSLATION])
    elif source and translation and not file:
        rows = reader.read_aligned([source, translation], ["src", "mt"])
    else:
        raise UserError("Give either a FILE, or both -s and -t.")
    form = (
        form
        or writer.format_of(output)
        or writer.format_of(Path(file) if file else None)
        or "scores"
    )

    from mtqe.scoring.rows import scored

    results = scored(rows, load(model))
    with writer.output(output) as stream:
        write(results, stream, form)


def evaluate(
    predictions: Annotated[
        list[str], typer.Argument(help="Files with one number a line, or with a score column.")
    ],
    gold: Annotated[str, typer.Option(metavar="DATA", help="Labelled data, or one number a line.")],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The gold column, if it is not a usual one."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON object a line.")] = False,
) -> None:
    """Compare predictions with gold labels: Pearson, Spearman, MAE and RMSE."""
    from mtqe import evaluation

    results = evaluation.evaluate(gold, predictions, label)
    if not as_json:
        print(f"{'pearson':>8}{'spearman':>10}{'mae':>10}{'rmse':>10}{'n':>8}")
    for name, result in zip(predictions, results, strict=True):
        if math.isnan(result["pearson"]):
            say(f"Warning: {name} or the gold is constant, so there is no correlation.")
        if as_json:
            figures = {key: None if math.isnan(value) else value for key, value in result.items()}
            print(json.dumps({"predictions": name, **figures}))
        else:
            print(
                "{pearson:8.4f}{spearman:10.4f}{mae:10.4f}{rmse:10.4f}{n:8}  ".format(**result)
                + name
            )

"""`mtqe evaluate`."""

import json
import math
from typing import Annotated

import typer

from mtqe.cli import reading
from mtqe.console import say


def evaluate(
    context: typer.Context,
    predictions: Annotated[
        list[str], typer.Argument(help="Files with one number a line, or with a score column.")
    ],
    gold: Annotated[str, typer.Option(metavar="DATA", help="Labelled data, or one number a line.")],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The gold column, if it is not a usual one."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON object a line.")] = False,
    encoding: reading.Encoding = None,
    input_format: reading.InputFormat = None,
    sheet: reading.Sheet = None,
    lang_pair: reading.LangPair = None,
) -> None:
    """Compare predictions with gold labels: Pearson, Spearman, MAE and RMSE."""
    from mtqe import evaluation

    results = evaluation.evaluate(gold, predictions, label, reading.settings(context))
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

"""`mtqe calibrate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mtqe.cli.reading import reads_files
from mtqe.cli.scoring import InPrecision
from mtqe.console import say
from mtqe.errors import UserError

if TYPE_CHECKING:
    from mtqe.data.reading import Reading


@reads_files
def calibrate(
    how: "Reading",
    model: Annotated[str, typer.Argument(help="A folder, models:/name@alias or hf:org/name.")],
    data: Annotated[
        list[str],
        typer.Option("--data", metavar="DATA", help="Labelled rows that the model has never met."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model goes in DIR/model.")],
    coverage: Annotated[float, typer.Option(help="The share of labels in the intervals.")] = 0.9,
    worse_than: Annotated[
        float | None,
        typer.Option(metavar="X", help="Decide what to accept: a label worse than X is a mistake."),
    ] = None,
    risk: Annotated[float, typer.Option(help="The most mistakes among accepted rows.")] = 0.05,
    confidence: Annotated[float, typer.Option(help="The chance that this holds.")] = 0.9,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="If it is not called as the model's is.")
    ] = None,
    precision: InPrecision = "auto",
) -> None:
    """Give a model intervals, and a threshold for accepting rows."""
    for flag, value in {"coverage": coverage, "risk": risk, "confidence": confidence}.items():
        if not 0 < value < 1:
            raise UserError(f"--{flag} is between 0 and 1, and not {value:g}.")
    if worse_than is not None and not math.isfinite(worse_than):
        raise UserError(f"--worse-than needs a number, not {worse_than}.")
    if worse_than is None and (risk, confidence) != (0.05, 0.9):
        raise UserError("A promise needs --worse-than, to say which labels are mistakes.")

    from mtqe.models.calibration import Promise
    from mtqe.scoring.calibrate import calibrate
    from mtqe.tracking.locate import locate

    promise = None
    if worse_than is not None:
        promise = Promise(worse_than=worse_than, risk=risk, confidence=confidence)
    print(
        *calibrate(model, locate(model), data, label, how, coverage, promise, precision, out),
        sep="\n",
    )
    say(f"The calibrated model is {out / 'model'}. It holds for text like these rows only.")

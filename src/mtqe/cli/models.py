"""`mtqe stack`, `calibrate`, `push`, `pull`, `models` and `alias`, which work on trained models."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mtqe.cli.options import reads_files
from mtqe.cli.scoring import PrecisionOption
from mtqe.cli.training import Out
from mtqe.console import say, show
from mtqe.errors import UserError
from mtqe.metric_names import Metric
from mtqe.scoring.choices import DEFAULT_MODEL

if TYPE_CHECKING:
    from mtqe.formats.options import ReadOptions


@reads_files
def stack(
    options: "ReadOptions",
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="The members.")],
    dev: Annotated[
        list[str],
        typer.Option(metavar="DATA", help="Labelled pairs that no member was trained on."),
    ],
    out: Out,
    average: Annotated[
        bool, typer.Option("--average", help="TransQuest's weighted average, and not ridge.")
    ] = False,
    weights: Annotated[
        str | None,
        typer.Option(
            metavar="W:W...", help="Average with these, such as 0.8:0.2. 0 drops a member."
        ),
    ] = None,
    max_members: Annotated[
        int | None, typer.Option(min=1, help="Keep only those that add most, up to this many.")
    ] = None,
    max_milliseconds: Annotated[
        float | None,
        typer.Option(min=0.001, help="Keep only as many as score a row in this time on a core."),
    ] = None,
) -> None:
    """Make one model of several, with weights that are fitted on dev."""
    from mtqe.formats.rows import parse_number

    if weights and (max_members or max_milliseconds):
        limit = "--max-members" if max_members else "--max-milliseconds"
        raise UserError(f"--weights chooses the members too, so leave out {limit}.")
    fixed_weights = []
    if weights:
        separator = ":" if ":" in weights else ","  # With colons, a comma is a decimal one.
        fixed_weights = [parse_number(part, "--weights") for part in weights.split(separator)]

    from mtqe.stacking.stack import stack_models
    from mtqe.stacking.weights import StackSettings

    method = "average" if average or fixed_weights else "ridge"
    limits = {"max_members": max_members, "max_milliseconds": max_milliseconds}
    settings = StackSettings.model_validate({"method": method} | limits)
    show(stack_models(models, dev, settings, fixed_weights, out, options))


@reads_files
def calibrate(
    options: "ReadOptions",
    model: Annotated[str, typer.Argument(help="A folder, models:/name@alias or hf:org/name.")],
    data: Annotated[
        list[str],
        typer.Option("--data", metavar="DATA", help="Labelled rows that the model has never seen."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model goes in DIR/model.")],
    coverage: Annotated[float, typer.Option(help="The share of labels in the intervals.")] = 0.9,
    worse_than: Annotated[
        float | None,
        typer.Option(metavar="X", help="Decide what to accept: a label worse than X is a mistake."),
    ] = None,
    major_errors: Annotated[
        bool,
        typer.Option(
            "--major-errors", help="Decide by the model's risk: a major error is a mistake."
        ),
    ] = False,
    risk: Annotated[
        float, typer.Option(help="The share of mistakes allowed in accepted rows.")
    ] = 0.05,
    confidence: Annotated[float, typer.Option(help="The probability that --risk holds.")] = 0.9,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The label column, if not the model's name for it."),
    ] = None,
    max_rows: Annotated[
        int | None, typer.Option(min=1, help="Use at most so many of each DATA's language pairs.")
    ] = None,
    precision: PrecisionOption = "auto",
) -> None:
    """Give a model intervals, and a threshold for accepting rows."""
    for flag, value in {"coverage": coverage, "risk": risk, "confidence": confidence}.items():
        if not 0 < value < 1:
            raise UserError(f"--{flag} is between 0 and 1, and not {value:g}.")
    if worse_than is not None and not math.isfinite(worse_than):
        raise UserError(f"--worse-than needs a number, not {worse_than}.")
    if major_errors and worse_than is not None:
        raise UserError("Give --worse-than or --major-errors, not both.")
    decides = major_errors or worse_than is not None
    if not decides and (risk, confidence) != (0.05, 0.9):
        raise UserError("A promise needs --worse-than or --major-errors, to say what a mistake is.")

    from mtqe.calibration import calibrate
    from mtqe.models.folder import Guarantee

    guarantee = None
    if decides:
        guarantee = Guarantee(worse_than=worse_than, risk=risk, confidence=confidence)
    show(calibrate(model, data, label, options, coverage, guarantee, precision, out, max_rows))
    say(f"The calibrated model is {out / 'model'}. It holds for text like these rows only.")


def push(
    model: Annotated[str, typer.Argument(help="A predictor, a single model or an ensemble.")],
    name: Annotated[str, typer.Argument(help="Its name in the registry.")],
    alias: Annotated[
        str | None,
        typer.Option(help="Move this alias to it. Fails unless it is better on the same dev set."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Move the alias in any case.")] = False,
    metric: Annotated[
        Metric | None, typer.Option(help="What better means, if not the metric that chose it.")
    ] = None,
) -> None:
    """Register a model in MLflow, and print its models:/ name."""
    from mtqe.opening import open_model
    from mtqe.tracking import pushing, registry

    registry.check_names(name, alias)
    folder = open_model(model).folder.absolute()
    version = pushing.register(folder, name, folder.parent / "mlflow-run")
    show(version.uri)
    if alias:
        pushing.move_alias(alias, version, force, "--force", metric)


def pull(
    uri: Annotated[str, typer.Argument(help="models:/name@alias or models:/name/3.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It becomes the model folder.")],
) -> None:
    """Copy a registered model into a folder."""
    from mtqe.tracking import registry

    registry.pull(uri, folder)
    say(f"{uri} is in {folder}")


def models(
    name: Annotated[str | None, typer.Argument(help="A name in the registry.")] = None,
) -> None:
    """List the built-in and registered models, or what made each version of one."""
    from mtqe.tracking import listing, registry

    name = name and name.removeprefix(registry.SCHEME)
    registry.check_names(name, None)
    show(listing.versions(name) if name else listing.all_models(DEFAULT_MODEL))


def alias(
    name: Annotated[str, typer.Argument(help="A name in the registry.")],
    alias: Annotated[str, typer.Argument(help="Such as champion.")],
    version: Annotated[int, typer.Argument(min=1)],
) -> None:
    """Move an alias to a version, better or not, as in a rollback."""
    from mtqe.tracking import pushing, registry

    name = name.removeprefix(registry.SCHEME)
    registry.check_names(name, alias)
    pushing.set_alias(name, alias, str(version))

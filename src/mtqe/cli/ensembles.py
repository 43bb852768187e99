"""`mtqe tune` and `mtqe stack`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from mtqe.cli.reading import reads_files
from mtqe.cli.training import Out, Overrides, Recipe, stoppable
from mtqe.errors import UserError

if TYPE_CHECKING:
    from mtqe.data.reading import Reading


def tune(recipe: Recipe, out: Out, overrides: Overrides = None) -> None:
    """Search for members with Ray Tune, and stack them. The same command again resumes."""
    from mtqe.tune.sweep import sweep

    with stoppable():
        print(sweep(recipe, overrides or [], out))


@reads_files
def stack(
    how: "Reading",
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
        str | None, typer.Option(metavar="W:W...", help="Average with these, such as 0.8:0.2.")
    ] = None,
    max_members: Annotated[
        int | None, typer.Option(min=1, help="Keep only those that add most, up to this many.")
    ] = None,
) -> None:
    """Make one model of several, with weights that are fitted on dev."""
    from mtqe.data.cells import as_number

    if weights and max_members:
        raise UserError("With --weights every member is kept, so leave out --max-members.")
    parts = re.split(":" if ":" in weights else ",", weights) if weights else []
    given = [as_number(part, "--weights") for part in parts]

    from mtqe.tune.combine import StackSettings
    from mtqe.tune.stack import stack_models

    method = "average" if average or given else "ridge"
    settings = StackSettings.model_validate({"method": method, "max_members": max_members})
    print(stack_models(models, dev, settings, given, out, how))

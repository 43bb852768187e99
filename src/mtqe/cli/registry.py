"""`mtqe push` and `mtqe pull`."""

from pathlib import Path
from typing import Annotated

import typer

from mtqe.console import say


def push(
    model: Annotated[str, typer.Argument(help="A predictor, a single model or an ensemble.")],
    name: Annotated[str, typer.Argument(help="Its name in the registry.")],
    alias: Annotated[
        str | None,
        typer.Option(help="Move this alias to it. Fails unless it is better on the same dev set."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Move the alias in any case.")] = False,
) -> None:
    """Register a model in MLflow, and print its models:/ name."""
    from mtqe.tracking import aliases, pushing, registry
    from mtqe.tracking.locate import locate

    registry.check_names(name, alias)
    folder = locate(model).absolute()
    version = pushing.register(folder, name, folder.parent / "mlflow-run")
    print(version.uri)
    if alias:
        aliases.move(alias, version, force, "--force")


def pull(
    uri: Annotated[str, typer.Argument(help="models:/name@alias or models:/name/3.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It becomes the model folder.")],
) -> None:
    """Copy a registered model into a folder."""
    from mtqe.tracking import pulling

    pulling.pull(uri, folder)
    say(f"{uri} is in {folder}")

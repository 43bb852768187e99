"""`mtqe data`."""

from typing import Annotated

import typer

app = typer.Typer(help="Data sets.", no_args_is_help=True)


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="Such as wmt19/en-de, or mlqe-da/ro-en/dev.")],
) -> None:
    """Find a public data set under MTQE_DATA, or download it, and print where it is."""
    from mtqe.data import catalog

    for split, path in catalog.get(name).items():
        print(f"{split}\t{path}")

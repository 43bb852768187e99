"""The flags that say how a file is to be read."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mtqe.data import names
from mtqe.errors import UserError

if TYPE_CHECKING:
    from mtqe.data.reading import Reading


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading files")


_BY_NUMBER = "Its name or, with no header, its number from 1."

Encoding = Annotated[
    str | None, _option("--encoding", "NAME", "Such as cp1252 or utf-16. The default is UTF-8.")
]
InputFormat = Annotated[
    names.InputFormat | None, _option("--input-format", None, "If the file's name does not say.")
]
SourceColumn = Annotated[str | None, _option("--source-column", "COLUMN", _BY_NUMBER)]
TranslationColumn = Annotated[str | None, _option("--translation-column", "COLUMN", _BY_NUMBER)]
Sheet = Annotated[str | None, _option("--sheet", "NAME", "For a workbook with several.")]
LangPair = Annotated[
    str | None,
    _option("--lang-pair", "XX-YY", "For a TMX with several, and for rows that name none."),
]


def given(context: typer.Context) -> dict[str, Any]:
    """Those of these flags that the command was given, by their names as settings."""
    from mtqe.data.reading import Reading

    return {key: value for key in Reading.model_fields if (value := context.params.get(key))}


def settings(context: typer.Context) -> "Reading":
    from pydantic import ValidationError

    from mtqe.config import explain
    from mtqe.data.reading import Reading

    try:
        return Reading(**given(context))
    except ValidationError as error:
        raise UserError(f"--{explain(error)}") from None

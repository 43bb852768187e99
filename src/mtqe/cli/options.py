"""The options that say how to read a file, and the decorators that add them to a command."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from mtqe.errors import UserError
from mtqe.formats import FormatName


def _option(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    """A keyword parameter that typer shows as an optional --name, with `text` as its help."""
    option = typer.Option(metavar=metavar, help=text, rich_help_panel="Reading files")
    hint: Any = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)


_BY_NUMBER = "Its name or, with no header, its number from 1."
_ENCODING = _option("encoding", str, "NAME", "Such as cp1252 or utf-16. The default is UTF-8.")
_READ_OPTIONS = [
    _ENCODING,
    _option("input_format", FormatName, None, "If the file's name does not say."),
    _option("source_column", str, "COLUMN", _BY_NUMBER),
    _option("translation_column", str, "COLUMN", _BY_NUMBER),
    _option("sheet", str, "NAME", "For a workbook with several."),
    _option("lang_pair", str, "XX-YY", "For a TMX with several, and for rows that name none."),
    _option("source_language", str, "XX", "The language of the base, if it is not English."),
]


def _with_options(
    command: Callable[..., None], added: list[inspect.Parameter]
) -> Callable[..., None]:
    """Wrap a command so that typer sees the `added` options in place of its first parameter."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        from pydantic import ValidationError

        from mtqe.config import validation_message
        from mtqe.formats.options import ReadOptions

        values = {parameter.name: arguments.pop(parameter.name) for parameter in added}
        try:
            options = ReadOptions(**{name: value for name, value in values.items() if value})
        except ValidationError as error:
            raise UserError(f"--{validation_message(error)}") from None
        command(options, **arguments)

    _, *parameters = inspect.signature(command).parameters.values()
    run.__signature__ = inspect.Signature([*parameters, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {param.name: param.annotation for param in (*parameters, *added)}
    return run


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add the file-reading options to a command. Its first parameter gets them as `ReadOptions`."""
    return _with_options(command, _READ_OPTIONS)


def reads_lines(command: Callable[..., None]) -> Callable[..., None]:
    """Like `reads_files`, but only --encoding, for files with one segment on each line."""
    return _with_options(command, [_ENCODING])

"""The flags that say how a file is to be read."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mtqe.errors import UserError
from mtqe.formats import InputFormat

if TYPE_CHECKING:
    from mtqe.formats.options import ReadOptions


def _flag(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    option = typer.Option(metavar=metavar, help=text, rich_help_panel="Reading files")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


_BY_NUMBER = "Its name or, with no header, its number from 1."
_ENCODING = _flag("encoding", str, "NAME", "Such as cp1252 or utf-16. The default is UTF-8.")
_FLAGS = [
    _ENCODING,
    _flag("input_format", InputFormat, None, "If the file's name does not say."),
    _flag("source_column", str, "COLUMN", _BY_NUMBER),
    _flag("translation_column", str, "COLUMN", _BY_NUMBER),
    _flag("sheet", str, "NAME", "For a workbook with several."),
    _flag("lang_pair", str, "XX-YY", "For a TMX with several, and for rows that name none."),
]


def _settings(given: dict[str, Any]) -> "ReadOptions":
    from pydantic import ValidationError

    from mtqe.config import explain
    from mtqe.formats.options import ReadOptions

    try:
        return ReadOptions(**given)
    except ValidationError as error:
        raise UserError(f"--{explain(error)}") from None


def _with_flags(
    command: Callable[..., None], flags: list[inspect.Parameter]
) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {flag.name: value for flag in flags if (value := arguments.pop(flag.name))}
        command(_settings(given), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in (*own, *flags)}
    return run


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these flags. Its first parameter receives them, as one `ReadOptions`."""
    return _with_flags(command, _FLAGS)


def reads_lines(command: Callable[..., None]) -> Callable[..., None]:
    """The same for a command whose files have a segment on each line, and so no columns."""
    return _with_flags(command, [_ENCODING])

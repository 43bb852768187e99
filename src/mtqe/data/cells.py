"""A cell is text. Some stand for a number or another value."""

import math
import re
import unicodedata
from typing import Self

from mtqe.errors import UserError

LONGEST_SEGMENT = 10_000  # characters

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


class Typed(str):
    """A cell that was not a string. It keeps its `value`, for formats that have types."""

    value: object

    @classmethod
    def of(cls, value: object, text: str) -> Self:
        cell = cls(text)
        cell.value = value
        return cell


def value_of(cell: str) -> object:
    return cell.value if isinstance(cell, Typed) else cell


def number(value: float) -> Typed:
    return Typed.of(round(value, 6), f"{value:.6f}")


def as_number(cell: str, place: str) -> float:
    """A decimal comma is read as a point: scores have no thousands to separate."""
    try:
        value = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{place}: {cell[:40]!r} is not a number.")
    return value


def inert(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell


def as_typed(cell: str) -> str:
    """A cell less the apostrophe that keeps it from being a formula."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def check_length(*segments: str, place: str) -> None:
    if (length := max(map(len, segments))) > LONGEST_SEGMENT:
        raise UserError(
            f"{place} has a segment of {length:,} characters, and the limit is "
            f"{LONGEST_SEGMENT:,}. Split it into sentences."
        )

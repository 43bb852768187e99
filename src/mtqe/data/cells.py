"""A cell is text. Some stand for a number or another value."""

import math
import re
import unicodedata
from typing import Self

from mtqe.errors import UserError

LONGEST_SEGMENT = 10_000  # characters
QUOTED_IN_TSV = re.compile(r"[\t\n\r]|^\ufeff")  # What would be lost from a bare cell.

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_LETTER = r"[0-9A-Za-z\u00c0-\u052f]"  # Of the alphabets that have apostrophes within words.
_OUTSIDE_A_WORD = re.compile(rf"(?<!{_LETTER})'|'(?!{_LETTER})")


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


def _is_formula(cell: str) -> bool:
    """Whether it begins like one, after any apostrophes."""
    bare = cell.lstrip("'")
    return bare.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(bare)


def _is_unpaired(cell: str) -> bool:
    """Whether an apostrophe is left over, once the others are taken as quotation marks."""
    return len(_OUTSIDE_A_WORD.findall(cell)) % 2 == 1


def inert(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.

    What is added leaves one unpaired. That tells it from the text `'-' is a dash`.
    """
    if not _is_formula(cell):
        return cell
    if _is_unpaired(cell):
        return f"''{cell}"
    return cell if cell.startswith("'") else f"'{cell}"


def as_typed(cell: str) -> str:
    """A cell less the apostrophes that keep it from being a formula."""
    if cell.startswith("'") and _is_formula(cell) and _is_unpaired(cell):
        return cell[1:].removeprefix("'")
    return cell


def check_length(*segments: str, place: str) -> None:
    if (length := max(map(len, segments))) > LONGEST_SEGMENT:
        raise UserError(
            f"{place} has a segment of {length:,} characters, and the limit is "
            f"{LONGEST_SEGMENT:,}. Split it into sentences."
        )

"""Gold labels and predictions as they are read: a number for each row, word marks, or both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mtqe.data import catalog, reader, spans
from mtqe.data.cells import as_number, value_of
from mtqe.data.columns import LANG_PAIR, SPANS, TAGS, Column
from mtqe.data.formats.pieces import NotedScore, Row
from mtqe.data.labels import HIGHER_IS_BETTER, has_tags, marked_in
from mtqe.data.languages import plain_pair
from mtqe.data.names import plain_suffix
from mtqe.data.reading import Reading
from mtqe.errors import UserError
from mtqe.files import fingerprint

PREDICTION = Column("prediction", ("score", "prediction"))


def known_label(name: str) -> str | None:
    """`z_mean` for `Z Mean`."""
    return Column.named(name).among(HIGHER_IS_BETTER)


def _meaning(row: Row, column: Column) -> tuple[str, bool | None]:
    """Predictions show it only in their notes, or by a name such as `scores.hter`."""
    if isinstance(cell := row.values[0], NotedScore):
        return cell.label, cell.higher_is_better
    name = plain_suffix(row.file)[1:] if column == PREDICTION else row.names[0]
    if known := known_label(name):
        return known, HIGHER_IS_BETTER[known]
    return "" if column == PREDICTION else name, None


@dataclass(frozen=True)
class Graded:
    name: str
    rows: Sequence[Row]
    numbers: NDArray[np.float64] | None
    how: Reading
    model: str = ""  # The hash and precision of the one that made these, if it is known.
    label: str = ""  # What the numbers measure, if it is known.
    higher_is_better: bool | None = None
    on_scale: bool = True  # Whether predictions are in the gold's units, as far as is known.

    @classmethod
    def read(cls, data: str, column: Column, how: Reading) -> Self:
        rows = list(reader.read_column(data, column, how, also=[*how.pair, TAGS]))
        if rows and rows[0].names == TAGS.names[:1]:
            return cls(data, rows, None, how)
        if column == PREDICTION:  # `score` writes no tags in a table, so any are its input's.
            for row in rows:
                row.cells.pop(TAGS.among(row.cells) or "", None)
        numbers = np.array([as_number(row.values[0], row.place) for row in rows])
        label, higher_is_better = _meaning(rows[0], column) if rows else ("", None)
        return cls(data, rows, numbers, how, label=label, higher_is_better=higher_is_better)

    def texts(self, side: int) -> list[str] | None:
        """The sources or the translations, if it has them."""
        column = self.how.pair[side]
        name = column.among(self.rows[0].cells) if self.rows else None
        has = name and not isinstance(value_of(self.rows[0].cells[name]), dict)
        return [row.get(column) for row in self.rows] if has else None

    def in_order(self, order: Sequence[int]) -> Self:
        numbers = None if self.numbers is None else self.numbers[list(order)]
        return replace(self, rows=[self.rows[at] for at in order], numbers=numbers)

    @property
    def lang_pairs(self) -> list[str]:
        usual = catalog.lang_pair(self.name)
        return [plain_pair(row.get(LANG_PAIR) or usual) for row in self.rows]

    def marks(
        self, at: int, translation: str | None, split: Callable[[str], list[spans.Span]]
    ) -> list[bool] | None:
        """None where the row has none."""
        if translation is None:
            row = self.rows[at]
            return spans.parse_tags(row.get(TAGS), row.place) if has_tags(row) else None
        wrong = marked_in(self.rows[at], translation)
        return None if wrong is None else spans.to_marks(split(translation), wrong)

    @property
    def fingerprint(self) -> str:
        numbers = None if self.numbers is None else self.numbers.tolist()
        marks = [row.get(TAGS) or row.get(SPANS) for row in self.rows]
        return fingerprint([numbers, marks, self.texts(0), self.texts(1)])[:12]


def word_marks(ours: Graded, gold: Graded) -> list[NDArray[np.bool_]] | None:
    """For each row, of its words and gaps: our marks, the gold's, and which of those are words."""
    if not any(has_tags(row) or SPANS.among(row.cells) for row in ours.rows):
        return None
    # Spans count the characters of their own copy of the text, whose spaces may differ.
    own, golds, each = ours.texts(1) or gold.texts(1), gold.texts(1) or ours.texts(1), []
    for at, rows in enumerate(zip(ours.rows, gold.rows, strict=True)):
        split = spans.words if SPANS.among(rows[1].cells) else spans.at_spaces
        found = ours.marks(at, own[at] if own else None, split)
        true = gold.marks(at, golds[at] if golds else None, split)
        if true is None:
            continue
        if found is None:
            raise UserError(f"{rows[0].place} has no word tags, or no translation for its spans.")
        if len(found) != len(true) or len(true) % 2 == 0:
            raise UserError(
                f"{rows[0].place} has {len(found)} tags, and the gold has {len(true)}. "
                "Both need one for each word and each gap."
            )
        each.append(np.array([found, true, np.arange(len(true)) % 2 == 1]))
    return each or None

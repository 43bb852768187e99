"""Gold labels and predictions as they are read: a number for each row, word marks, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mtqe.data import catalog, reader, spans
from mtqe.data.cells import as_number
from mtqe.data.columns import LANG_PAIR, SPANS, TAGS, Column
from mtqe.data.formats.pieces import Row
from mtqe.data.languages import plain_pair
from mtqe.data.reading import Reading
from mtqe.errors import UserError
from mtqe.files import fingerprint

PREDICTION = Column("prediction", ("score", "prediction"))


@dataclass(frozen=True)
class Graded:
    name: str
    rows: Sequence[Row]
    numbers: NDArray[np.float64] | None
    how: Reading
    model: str = ""  # The hash of the one that made these, if it is known.

    @classmethod
    def read(cls, data: str, column: Column, how: Reading) -> Self:
        rows = list(reader.read_column(data, column, how, also=[*how.pair, TAGS]))
        if rows and rows[0].names == TAGS.names[:1]:
            return cls(data, rows, None, how)
        return cls(data, rows, np.array([as_number(row.values[0], row.place) for row in rows]), how)

    def texts(self, side: int) -> list[str] | None:
        """The sources or the translations, if it has them."""
        column = self.how.pair[side]
        has = self.rows and column.among(self.rows[0].cells)
        return [row.get(column) for row in self.rows] if has else None

    @property
    def lang_pairs(self) -> list[str]:
        usual = catalog.lang_pair(self.name)
        return [plain_pair(row.get(LANG_PAIR) or usual) for row in self.rows]

    @property
    def has_tags(self) -> bool:
        return spans.is_tags(self.rows[0].get(TAGS))

    @property
    def has_spans(self) -> bool:
        return bool(SPANS.among(self.rows[0].cells))

    def spans(self, at: int, translation: str) -> spans.Spans | None:
        row = self.rows[at]
        if self.has_spans:
            return spans.parse(translation, row.get(SPANS), row.place)
        return spans.from_tags(translation, row.get(TAGS), row.place) if self.has_tags else None

    @property
    def fingerprint(self) -> str:
        numbers = None if self.numbers is None else self.numbers.tolist()
        return fingerprint([numbers, [row.get(TAGS) or row.get(SPANS) for row in self.rows]])[:12]


def word_marks(ours: Graded, gold: Graded) -> tuple[NDArray[np.bool_], ...] | None:
    """Ours and the gold's for all words and gaps, and which of those are words."""
    if not all(one.has_tags or one.has_spans for one in (ours, gold)):
        return None
    translations = gold.texts(1) or ours.texts(1)
    split, each = spans.at_spaces if gold.has_tags else spans.words, []
    for at, rows in enumerate(zip(ours.rows, gold.rows, strict=True)):
        if translations:
            text, units = translations[at], split(translations[at])
            both = [spans.to_marks(units, one.spans(at, text) or ()) for one in (ours, gold)]
        else:
            both = [spans.parse_tags(row.get(TAGS), row.place) for row in rows]
        if len(both[0]) != len(both[1]) or len(both[1]) % 2 == 0:
            raise UserError(
                f"{rows[0].place} has {len(both[0])} tags, and the gold has {len(both[1])}. "
                "Both need one for each word and each gap."
            )
        each.append([*both, np.arange(len(both[1])) % 2 == 1])
    return tuple(np.concatenate(each, axis=1))

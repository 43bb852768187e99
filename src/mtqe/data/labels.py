"""Labelled pairs, and what their label means."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mtqe.config import Settings
from mtqe.data import reader, text
from mtqe.data.ragged import Ints
from mtqe.errors import UserError

HIGHER_IS_BETTER = {"z_mean": True, "hter": False}


class LabelSettings(Settings):
    column: str | None = None
    higher_is_better: bool | None = None


class Label(Settings):
    """What a model predicts. It works on a standard scale, and answers on this one."""

    name: str
    higher_is_better: bool
    mean: float
    deviation: float
    lowest: float
    highest: float

    @classmethod
    def fit(cls, rows: "Labelled", settings: LabelSettings) -> Self:
        direction = settings.higher_is_better
        if direction is None:
            direction = HIGHER_IS_BETTER.get(rows.column.lower())
        if direction is None:
            raise UserError(
                f"Is a higher '{rows.column}' a better translation? "
                "Set label.higher_is_better=true or label.higher_is_better=false."
            )
        return cls(
            name=rows.column,
            higher_is_better=direction,
            mean=rows.labels.mean(),
            deviation=rows.labels.std(),
            lowest=rows.labels.min(),
            highest=rows.labels.max(),
        )

    def standardize(self, labels: NDArray[np.float64]) -> NDArray[np.float64]:
        return (labels - self.mean) / self.deviation

    def restore(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """Back to the labels' units, and within their range: there is no negative HTER."""
        return np.clip(outputs * self.deviation + self.mean, self.lowest, self.highest)


@dataclass(frozen=True)
class Labelled:
    sources: list[str]
    translations: list[str]
    labels: NDArray[np.float64]
    column: str

    @classmethod
    def read(cls, data: str, column: str | None) -> Self:
        columns = [reader.SOURCE, reader.TRANSLATION, reader.label_column(column)]
        for path in reader.files(data, columns):
            text.existing(path)
        sources, translations, labels, found = [], [], [], None
        for row in reader.read(data, columns):
            source, translation, cell = row.values
            if not (source + translation + cell).strip():
                continue
            reader.check_length(source, translation, row.place)
            found = found or row.names[2]
            if row.names[2] != found:
                raise UserError(f"{row.place} has no '{found}', the label of the rows above it.")
            sources.append(source)
            translations.append(translation)
            labels.append(reader.as_number(cell, row.place))
        if found is None:
            raise UserError(f"{data} has no rows.")
        return cls(sources, translations, np.array(labels), found)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Labelled":
        return Labelled(
            [self.sources[row] for row in rows],
            [self.translations[row] for row in rows],
            self.labels[rows],
            self.column,
        )

"""A parallel corpus, as a recipe names it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from mtqe.config import Settings
from mtqe.data import reader, tars, text
from mtqe.data.columns import GOOD_TRANSLATION, SOURCE, Column


class Corpus(Settings):
    """DATA or tar files, perhaps with the names of two `columns`; or two aligned files."""

    data: str | None = None
    columns: tuple[str | int, str | int] | None = None
    source: str | None = None
    target: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_data(cls, value: Any) -> Any:
        return {"data": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        as_data = self.data and not (self.source or self.target)
        as_files = self.source and self.target and not (self.data or self.columns)
        if not (as_data or as_files):
            raise ValueError("give `data`, with or without `columns`, or `source` and `target`.")
        return self

    def __str__(self) -> str:
        columns = f" ({self.columns[0]}, {self.columns[1]})" if self.columns else ""
        return f"{self.data}{columns}" if self.data else f"{self.source} and {self.target}"

    def _wanted(self) -> list[Column]:
        if self.columns:
            return [Column.named(name) for name in self.columns]
        return [SOURCE, GOOD_TRANSLATION]

    def files(self) -> list[Path]:
        if self.data and tars.is_tar(self.data):
            return tars.files(self.data)
        if self.data:
            return reader.files(self.data, self._wanted())
        return [text.existing(Path(name)) for name in (self.source, self.target) if name]

    def pairs(self) -> Iterator[list[str]]:
        if self.data and tars.is_tar(self.data):
            return tars.pairs(self.files(), self._wanted())
        if self.data:
            rows = reader.read(self.data, self._wanted())
        else:
            rows = reader.read_aligned(self.files(), ["source", "target"])
        return (row.values for row in rows)

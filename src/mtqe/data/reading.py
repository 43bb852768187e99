"""What a user can say about how their files are to be read."""

from typing import Any

from pydantic import field_validator

from mtqe.config import Settings
from mtqe.data.columns import SOURCE, TRANSLATION, Column
from mtqe.data.languages import split_pair
from mtqe.data.names import InputFormat
from mtqe.errors import UserError


class Reading(Settings):
    encoding: str = "utf-8"
    input_format: InputFormat | None = None  # By default, from the file's name.
    source_column: str | int | None = None
    translation_column: str | int | None = None
    sheet: str | int | None = None
    lang_pair: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError(f"'{name}' is not an encoding, such as cp1252 or utf-16.") from None
        return name

    @property
    def pair(self) -> list[Column]:
        """The columns of the source and the translation."""
        given = (self.source_column, SOURCE), (self.translation_column, TRANSLATION)
        return [usual if name is None else Column.named(name) for name, usual in given]

    @property
    def languages(self) -> tuple[str, str] | None:
        if self.lang_pair is None:
            return None
        if languages := split_pair(self.lang_pair):
            return languages
        raise UserError(f"'{self.lang_pair}' is not a language pair, such as en-de or en_US-fr.")

    @property
    def changed(self) -> dict[str, Any]:
        """The settings for reading that are not at their defaults."""
        return self.model_dump(include=set(Reading.model_fields), exclude_defaults=True)

    def cure(self, advice: str) -> str:
        """The end of a message that names a flag, unless the command has none."""
        return "" if self is WITHOUT_FLAGS else f" {advice}"


WITHOUT_FLAGS = Reading()

"""Read options: a file's encoding, format and sheet, and the names that its columns may have."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator

from mtqe.config import Settings
from mtqe.errors import UserError
from mtqe.formats import FormatName
from mtqe.languages import split_pair


class Column(NamedTuple):
    """A column to read: its role, and the names that it may have in order of preference."""

    role: str
    names: tuple[str, ...]

    @classmethod
    def named(cls, name: str | int) -> "Column":
        return cls(str(name), (str(name),))

    def among(self, names: Iterable[str]) -> str | None:
        """The preferred name of this column that occurs in `names`, as it is spelt there."""
        spelling = {plain_name(name): name for name in reversed(list(names))}
        return next((spelling[n] for n in map(plain_name, self.names) if n in spelling), None)


class LabelColumn(Column):
    """The column of people's labels, which nothing that mtqe wrote may stand in for."""


SOURCE = Column("source", ("src", "source", "original", "source_text", "source_segment"))
_TARGET = ("target", "tgt", "trg", "target_text", "target_segment")
TRANSLATION = Column(
    "translation",
    ("mt", "machine_translation", "mt_output", "translation", "hypothesis", "hyp", *_TARGET),
)
GOOD_TRANSLATION = Column(
    "target", ("pe", "post_edit", "ref", "reference", *_TARGET, "translation", "mt")
)
LANG_PAIR = Column("language pair", ("lang_pair", "language_pair", "lp"))
TAGS = Column("word tags", ("tags", "target_tags"))
SPANS = Column.named("spans")
SEVERITIES = Column.named("severities")
SPAN_CATEGORIES = Column.named("categories")
SOURCE_SPANS = Column.named("source_spans")
SOURCE_SEVERITIES = Column.named("source_severities")
REFERENCE = Column("reference", ("reference", "ref"))
# The WMT23 task's layout has three lists in place of spans. Some of its files have no header.
SPAN_LISTS = tuple(map(Column.named, ("start_ids", "end_ids", "errors")))
WMT_SPAN_HEADER = ["mt_system", "doc_id", "seg_id", "annotator_id", "source", "target"] + [
    column.role for column in SPAN_LISTS
]
MAJOR_ERROR, CRITICAL = Column.named("major_error"), Column.named("critical")
SYSTEM = Column("system", ("system", "mt_system", "engine", "mt_engine"))
EXEMPT = Column.named("mtqe_ignore")
SEGMENT_ID = Column("segment id", ("segid", "segment_id", "index", "id"))
UNIT_ID = Column("unit id", ("id", "unit_id", "key", "string_id", "seg_id", *SEGMENT_ID.names))
POST_EDIT = Column("post-edit", ("post_edit", "pe"))
# A table for review says which rows are marked, and keeps the translations that were sent.
REVIEW, DRAFT = Column.named("mtqe_review"), Column.named("mtqe_draft")


# A contrast set has a right and a wrong translation of each source, and no label.
RIGHT = Column("right translation", ("right", "good_translation"))
WRONG = Column("wrong translation", ("wrong", "incorrect_translation"))
# Where a table has no label, one of these is made from the columns that are listed with it.
IS_RIGHT, MQM_FROM_SPANS = "is_right", "mqm_from_spans"
_MADE_FROM = {"hter": POST_EDIT.names, IS_RIGHT: WRONG.names, MQM_FROM_SPANS: ("errors", "spans")}


def label_column(name: str | None) -> LabelColumn:
    """The column of the label `name`, or of any usual label, with those it can be made from."""
    if name:
        return LabelColumn(name, (name, *_MADE_FROM.get(name, ())))
    # Post-edits come before `score`, which in a reviewed file is the model's own.
    names = "z_mean", "hter", "label", *POST_EDIT.names, "score", "critical"
    return LabelColumn("label", (*names, *WRONG.names, *_MADE_FROM[MQM_FROM_SPANS]))


def plain_name(name: str) -> str:
    """A column name in the form for comparison: lower case, with no spaces, `_` or `-`."""
    return re.sub(r"[\s_-]", "", name).lower()


def describe_columns(columns: Sequence[Column]) -> str:
    return " and ".join(
        f"a {role} ({', '.join(names)})" if len(names) > 1 else f"'{role}'"
        for role, names in columns
    )


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not an encoding, such as cp1252 or utf-16.") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class ReadOptions(Settings):
    """How to read a user's file."""

    is_tolerant: ClassVar[bool] = False
    encoding: Encoding = "utf-8"
    input_format: FormatName | None = None  # By default, from the file's name.
    source_column: str | int | None = None
    translation_column: str | int | None = None
    sheet: str | int | None = None
    lang_pair: str | None = None
    source_language: str | None = None  # Of a project whose files are paired by key.

    @property
    def pair(self) -> list[Column]:
        """The columns of the source and the translation."""
        source, translation = self.source_column, self.translation_column
        return [
            SOURCE if source is None else Column.named(source),
            TRANSLATION if translation is None else Column.named(translation),
        ]

    @property
    def languages(self) -> tuple[str, str] | None:
        if self.lang_pair is None:
            return None
        if languages := split_pair(self.lang_pair):
            return languages
        raise UserError(f"'{self.lang_pair}' is not a language pair, such as en-de or en_US-fr.")

    @property
    def stated_source(self) -> str:
        """The source language that the options state, or an empty string."""
        return self.source_language or (self.languages[0] if self.languages else "")

    @property
    def changed(self) -> dict[str, Any]:
        """The read options that differ from their defaults."""
        return self.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)

    def advice(self, with_flags: str, for_corpus: str) -> str:
        """The advice to append to an error: the one about flags, or about a corpus's settings.

        A file that is read with `DEFAULT_OPTIONS` has neither, and gets no advice.
        """
        return "" if self is DEFAULT_OPTIONS else f" {with_flags}"


class CorpusOptions(ReadOptions):
    """How to read a parallel corpus, which has settings in a recipe and no flags."""

    def advice(self, with_flags: str, for_corpus: str) -> str:
        return f" {for_corpus}"


class TolerantOptions(ReadOptions):
    """How to read a noisy table. A malformed row is a rejected record, and not an error.

    Invalid bytes are read as surrogates, and a line is cut at the limit of its length.
    """

    is_tolerant = True


DEFAULT_OPTIONS = ReadOptions()

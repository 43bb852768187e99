"""The columns that commands want, and the names that those go by in users' files."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Column(NamedTuple):
    """A wanted column, and its names in order of preference."""

    role: str
    names: tuple[str, ...]

    @classmethod
    def named(cls, name: str | int) -> "Column":
        return cls(str(name), (str(name),))

    def among(self, names: Iterable[str]) -> str | None:
        spelling = {plain(name): name for name in reversed(list(names))}
        return next((spelling[n] for n in map(plain, self.names) if n in spelling), None)


SOURCE = Column("source", ("src", "source", "original", "source_text", "source_segment"))
_TARGET = ("target", "tgt", "trg", "target_text", "target_segment")
TRANSLATION = Column(
    "translation",
    ("mt", "machine_translation", "mt_output", "translation", "hypothesis", "hyp", *_TARGET),
)
GOOD_TRANSLATION = Column(
    "target", ("pe", "post_edit", "ref", "reference", *_TARGET, "translation")
)
LANG_PAIR = Column("language pair", ("lang_pair", "language_pair", "lp"))
TAGS = Column("word tags", ("tags", "target_tags"))
SPANS = Column.named("spans")
SEGMENT_ID = Column("segment id", ("segid", "segment_id", "index", "id"))


def label_column(name: str | None) -> Column:
    return Column.named(name) if name else Column("label", ("z_mean", "hter", "label", "score"))


def plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def describe(columns: Sequence[Column]) -> str:
    return " and ".join(
        f"a {role} ({', '.join(names)})" if len(names) > 1 else f"'{role}'"
        for role, names in columns
    )

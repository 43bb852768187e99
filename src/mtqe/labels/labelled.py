"""Labelled pairs: reading them, the scale and direction of their label, and checks on both."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mtqe.console import say
from mtqe.datasets import catalog, reader
from mtqe.errors import UserError
from mtqe.files import fingerprint, user_path
from mtqe.formats import format_of, text
from mtqe.formats.options import (
    CRITICAL,
    DEFAULT_OPTIONS,
    DRAFT,
    IS_RIGHT,
    LANG_PAIR,
    MAJOR_ERROR,
    MQM_FROM_SPANS,
    POST_EDIT,
    RIGHT,
    SEVERITIES,
    SPAN_LISTS,
    SPANS,
    SYSTEM,
    TAGS,
    WRONG,
    Column,
    LabelColumn,
    ReadOptions,
    describe_columns,
    label_column,
)
from mtqe.formats.rows import (
    MissingColumns,
    Row,
    check_length,
    number,
    parse_number,
    value_of,
)
from mtqe.formats.text import display_name
from mtqe.labels import own_columns, review_tables
from mtqe.languages import plain_pair
from mtqe.metrics import Floats, Gold
from mtqe.texts import edits, spans
from mtqe.texts.ragged import Ints
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Spans

_YES_OR_NO = dict.fromkeys(("yes", "true", "err"), 1.0) | dict.fromkeys(("no", "false", "not"), 0.0)
_TOTALS_WITHIN = 4  # A row of totals is looked for in this many rows at a table's end.
_MIN_GROUP_ROWS = 20  # A language pair with fewer would swing the mean over the pairs.

_SUMMARY = re.compile(r"(?i)\W*(grand )?(totals?|sum|mean|average|avg|overall)\W*")


def options_for(data: str, options: ReadOptions) -> ReadOptions:
    """The read options for DATA. They describe the user's files, not a built-in data set."""
    if reader.locate(data) == user_path(data):
        return options
    return ReadOptions(lang_pair=catalog.lang_pair(data) or options.lang_pair)


def short_name(data: str, among: Sequence[str]) -> str:
    """The shortest end of a path that tells it from the others, so models store no full path."""
    if catalog.has(data):
        return data
    others = [Path(other).parts for other in among if other != data]
    parts = Path(data).parts
    distinct = (n for n in range(1, len(parts)) if all(o[-n:] != parts[-n:] for o in others))
    return "/".join(parts[-next(distinct, len(parts)) :])


def rows_by_name(names: Sequence[str]) -> dict[str, Ints]:
    """The row indices of each name, in sorted order. Empty names are left out."""
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return {name: np.array(rows[name]) for name in sorted(rows) if name}


def has_tags(row: Row) -> bool:
    """Whether a row has word tags. A `tags` column may hold something else, such as topics."""
    return spans.holds_tags(row.get(TAGS))


def has_spans(row: Row) -> bool:
    """Whether a row's table has a column of spans, or the three of the WMT layout."""
    return bool(SPANS.among(row.cells)) or all(column.among(row.cells) for column in SPAN_LISTS)


def _reads_blank_as_null(path: Path) -> bool:
    form = format_of(path)
    return bool(form and form.reads_blank_as_null)


def error_spans_of(row: Row, translation: str) -> Spans | None:
    """A row's error spans, from its spans or else its tags, or None if it has neither."""
    name = SPANS.among(row.cells)
    # A null says that the errors are not known. A spreadsheet has none, so its blank is no error.
    if name and (value_of(row.cells[name]) is not None or _reads_blank_as_null(row.file)):
        return spans.parse(translation, row.cells[name], row.location, row.get(SEVERITIES))
    if not name and has_spans(row):
        starts, ends, severities = map(row.get, SPAN_LISTS)
        listed = spans.from_lists(starts, ends, severities, row.location)
        return spans.require_inside(listed, translation, row.location)
    return spans.from_tags(translation, row.get(TAGS), row.location) if has_tags(row) else None


def parse_label(cell: str, location: str) -> float:
    """A number, or 1 for a word such as yes or ERR and 0 for its opposite."""
    value = _YES_OR_NO.get(cell.strip().lower())
    return parse_number(cell, location) if value is None else value


def major_errors_of(rows: Sequence[Row], errors: Sequence[Spans | None]) -> Floats:
    """How likely each row of one table is to have a major error, or NaN where it does not say."""
    is_graded = any(span.severity for row in errors for span in row or ())
    values = np.full(len(rows), np.nan)
    for index, (row, own) in enumerate(zip(rows, errors, strict=True)):
        # Beside another label, a column of critical errors would leave out the major ones.
        name = MAJOR_ERROR.among(row.cells) or CRITICAL.among(row.names[-1:])
        if name and (cell := row.cells[name]).strip():
            values[index] = parse_label(cell, row.location)
            if not 0 <= values[index] <= 1:
                raise UserError(
                    f"{row.location}: {name} is {cell}, and not yes, no or "
                    "a share from 0 to 1. Rename the column if it holds something else."
                )
        elif is_graded and own is not None and all(span.severity for span in own):
            values[index] = spans.has_major(own)
    return values


def _post_edited(row: Row, translation: Column) -> Row:
    """The row with the HTER and the spans of its post-edit, in place of any others."""
    *others, name = row.names
    edited = row.cells[name]
    text_name = translation.among(row.cells) or translation.names[0]
    draft = row.get(translation) if row.draft is None else row.draft
    check_length(draft, edited, location=row.location)
    # An editor that saves accents in another form has changed no word.
    if unicodedata.is_normalized("NFC", draft):
        edited = unicodedata.normalize("NFC", edited)
    elif unicodedata.is_normalized("NFD", draft):
        edited = unicodedata.normalize("NFD", edited)
    stale = (column.among(row.cells) for column in (SPANS, SEVERITIES, TAGS))
    cells = {key: row.cells[key] for key in row.cells.keys() - set(stale)} | {text_name: draft}
    cells["hter"] = number(edits.hter(draft, edited, tokenize=True))
    cells["spans"] = spans.as_text(edits.changed(draft, edited, tokenize=True))
    return row._replace(names=(*others, "hter"), cells=cells)


def _as_people_wrote(
    rows: Sequence[Row], times_scored: int, translation: Column, label: Column
) -> list[Row]:
    """The rows of a table that mtqe has scored, less what it added, with their label found anew."""
    rows = review_tables.as_reviewed(rows, translation)
    rows = own_columns.without_own_columns(rows, times_scored)
    first = rows[0]
    if not (name := label.among(first.cells)):
        raise MissingColumns(
            f"{display_name(first.file)} lacks {describe_columns([label])}. Its "
            f"'{first.names[-1]}' is mtqe's own output, which is never a label. To use it as one "
            "all the same, give that column another name."
        )
    if not POST_EDIT.among([name]) and any(row.get(DRAFT) and row.get(POST_EDIT) for row in rows):
        say(
            f"The post-edits of {display_name(first.file)} are not used, since its label is "
            f"'{name}'. Remove that column to use them."
        )
    return [row._replace(names=(*row.names[:-1], label.among(row.cells) or name)) for row in rows]


def with_labels(rows: Iterable[Row], translation: Column, label: Column) -> Iterator[Row]:
    """Make the labels of a table that has none, from its post-edits, spans or wrong translations.

    The last of a row's wanted columns is the one that was found for `label`. If that is people's
    label, and not a prediction, the columns that mtqe wrote are left out.
    """
    rows, unreviewed, reviewed = list(rows), 0, 0
    times_scored = own_columns.times_scored(rows) if rows and isinstance(label, LabelColumn) else 0
    if times_scored:
        rows = _as_people_wrote(rows, times_scored, translation, label)
    # People's scores come before post-edits, unless those may be the result of a review.
    prefers_score = "score" in label.names and not times_scored
    for row in rows:
        *others, name = row.names
        peoples_score = Column.named("score").among(row.cells)
        if POST_EDIT.among([name]) and peoples_score and prefers_score:
            yield row._replace(names=(*others, peoples_score))
        elif POST_EDIT.among([name]):
            if row.cells[name].strip():
                reviewed += 1
                yield _post_edited(row, translation)
            else:
                unreviewed += 1
        elif WRONG.among([name]) and RIGHT.among(row.cells):
            text_name = translation.names[0]
            names = (*others[:1], *(text_name for _ in others[1:]), IS_RIGHT)
            for column, value in ((RIGHT, "1"), (WRONG, "0")):
                cells = row.cells | {text_name: row.get(column), IS_RIGHT: value}
                yield row._replace(names=names, cells=cells)
        elif has_spans(row) and any(column.among([name]) for column in (SPANS, *SPAN_LISTS)):
            errors = error_spans_of(row, row.get(translation))
            if errors is None or not all(span.severity for span in errors):
                raise UserError(
                    f"{row.location} has no label, such as z_mean or hter, and no spans with "
                    "severities to make one from."
                )
            cells = row.cells | {MQM_FROM_SPANS: str(-spans.mqm_penalty(errors))}
            yield row._replace(names=(*others, MQM_FROM_SPANS), cells=cells)
        else:
            yield row
    if unreviewed and not reviewed:
        raise UserError(
            f"{display_name(row.file)} has no label, and no row that has been reviewed. "
            "`mtqe score --for-review` prepares a file for that."
        )
    if unreviewed:
        say(f"{unreviewed:,} unreviewed rows of {display_name(row.file)} are left out")


def refuse_totals(
    rows: Sequence[Row], texts: Sequence[Sequence[str]], labels: NDArray[np.float64] | None
) -> None:
    """Refuse a spreadsheet's row of sums or means. `texts` holds the texts of each side."""
    for i, row in enumerate(rows):
        filled = sum(bool(side[i].strip()) for side in texts)
        clues = 0
        if labels is not None and i >= max(2, len(rows) - _TOTALS_WITHIN):
            adds_up = np.isclose(labels[i], [labels[:i].sum(), labels[:i].mean()], 0.002, 0.005)
            named = any(map(_SUMMARY.fullmatch, row.cells.values()))
            clues = named + bool(adds_up.any()) + (filled < len(texts))
        if (len(texts) == 2 and not filled) or clues >= 2:
            raise UserError(
                f"{row.location} has a label but no pair of texts. Is it a row of totals?"
            )


@dataclass(frozen=True)
class LabelledPairs:
    """Sources and translations with their labels, held in memory as columns."""

    sources: list[str]
    translations: list[str]
    labels: NDArray[np.float64]
    groups: list[str]  # Each row's language pair or, where it names none, its file.
    column: str
    lang_pairs: list[str]  # Empty where it is not known.
    spans: list[Spans | None]  # Each row's error spans, or None if it has no word labels.
    major_errors: Floats  # How likely each is to have a major error, or NaN if it is not known.
    systems: list[str]  # Empty where it is not known.
    weights: Floats  # Of each row, in the loss of the scores.

    @classmethod
    def made(
        cls,
        pairs: Sequence[Sequence[str]],
        labels: Sequence[float],
        errors: Sequence[Spans | None],
        groups: Sequence[str],
        column: str,
    ) -> Self:
        """Rows that no file holds, with no language pair, system or known major errors."""
        rows = len(pairs)
        return cls(
            sources=[source for source, _ in pairs],
            translations=[translation for _, translation in pairs],
            labels=np.array(labels, float),
            groups=list(groups),
            column=column,
            lang_pairs=[""] * rows,
            spans=list(errors),
            major_errors=np.full(rows, np.nan),
            systems=[""] * rows,
            weights=np.ones(rows),
        )

    @classmethod
    def read(
        cls, data: Sequence[str], column: str | None, options: ReadOptions = DEFAULT_OPTIONS
    ) -> "LabelledPairs":
        """Read and join several data sets, which must all have the first one's label column."""
        first = cls.read_one(data[0], column, short_name(data[0], data), options)
        rest = [cls.read_one(one, first.column, short_name(one, data), options) for one in data[1:]]
        return cls.join([first, *rest])

    @classmethod
    def read_one(cls, data: str, column: str | None, group: str, options: ReadOptions) -> Self:
        """Read one data set. `group` is that of the rows which name no language pair."""
        options = options_for(data, options)
        source_column, translation_column = options.pair
        or_right = translation_column.names + RIGHT.names * (column in (None, IS_RIGHT))
        columns = [source_column, translation_column._replace(names=or_right), label_column(column)]
        for path in reader.files(data, columns):
            text.existing(path)
        sources, translations, labels, pairs, rows = [], [], [], [], []
        errors: list[Spans | None] = []
        default_pair = options.lang_pair or catalog.lang_pair(data) or ""
        for row in with_labels(
            reader.read(data, columns, options, [TAGS]), translation_column, columns[2]
        ):
            source, translation, cell = row.values
            if not (source + translation + cell).strip():
                continue
            check_length(source, translation, location=row.location)
            rows.append(row)
            sources.append(source)
            translations.append(translation)
            labels.append(parse_label(cell, row.location))
            pairs.append(row.get(LANG_PAIR).strip())
            errors.append(error_spans_of(row, translation))
        if not rows:
            raise UserError(f"{data} has no rows.")
        refuse_totals(rows, [sources, translations], np.array(labels))
        groups = [pair or group for pair in pairs]
        known = [plain_pair(pair or default_pair) for pair in pairs]
        return cls(
            sources=sources,
            translations=translations,
            labels=np.array(labels),
            groups=groups,
            column=rows[0].names[2],
            lang_pairs=known,
            spans=errors,
            major_errors=major_errors_of(rows, errors),
            systems=[row.get(SYSTEM).strip() for row in rows],
            weights=np.ones(len(rows)),
        )

    @classmethod
    def read_unlabelled(cls, data: str, group: str, options: ReadOptions) -> Self:
        """Read the pairs of one data set, whatever labels it has, and give them the label 0."""
        options = options_for(data, options)
        default_pair = options.lang_pair or catalog.lang_pair(data) or ""
        pairs, names = [], []
        for row in reader.read(data, options.pair, options):
            check_length(*row.values, location=row.location)
            if row.values[0].strip():
                pairs.append(row.values)
                names.append(row.get(LANG_PAIR).strip())
        if not pairs:
            raise UserError(f"{data} has no rows.")
        rows = cls.made(
            pairs, [0] * len(pairs), [None] * len(pairs), [n or group for n in names], ""
        )
        return replace(rows, lang_pairs=[plain_pair(name or default_pair) for name in names])

    def _by_row(self) -> dict[str, Any]:
        """The fields that have a value for each row: lists and arrays."""
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "column"}

    @classmethod
    def join(cls, parts: Sequence["LabelledPairs"]) -> "LabelledPairs":
        joined: dict[str, Any] = {}
        for name, first in parts[0]._by_row().items():
            values = [getattr(part, name) for part in parts]
            joined[name] = [*chain(*values)] if isinstance(first, list) else np.concatenate(values)
        return LabelledPairs(column=parts[0].column, **joined)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.sources, self.translations, self.labels.tolist(), self.column])

    @property
    def contents(self) -> set[str]:
        """A fingerprint of each group's texts, which does not depend on the order of its rows."""
        pairs = self.pairs
        return {fingerprint(sorted(pairs[i] for i in rows)) for rows in self.by_group().values()}

    def take(self, rows: Ints) -> "LabelledPairs":
        taken: dict[str, Any] = {
            name: [values[row] for row in rows] if isinstance(values, list) else values[rows]
            for name, values in self._by_row().items()
        }
        return LabelledPairs(column=self.column, **taken)

    @property
    def segments(self) -> list[Segment]:
        return [Segment(*texts) for texts in self.pairs]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.sources, self.translations, strict=True))

    @property
    def gold(self) -> Gold:
        return Gold.of(self.labels, self.sources, self.systems, self.major_errors)

    def by_group(self) -> dict[str, Ints]:
        return rows_by_name(self.groups)

    def by_lang_pair(self) -> dict[str, Ints]:
        return rows_by_name(self.lang_pairs)

    @property
    def has_spans(self) -> bool:
        return any(self.spans)


def evaluated_groups(dev: LabelledPairs, notes: list[str]) -> dict[str, Ints]:
    """The dev groups with enough varied labels to evaluate on, or else all rows as one group."""
    groups = dev.by_group()
    usable = {
        name: rows
        for name, rows in groups.items()
        if len(rows) >= _MIN_GROUP_ROWS and np.ptp(dev.labels[rows])
    }
    if usable and (others := [name for name in groups if name not in usable]):
        notes.append(f"Too few or too uniform dev rows to evaluate on: {', '.join(others)}")
    return usable or {"all": np.arange(len(dev))}

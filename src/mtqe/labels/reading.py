"""The one reader of labels, for training data, gold labels and predictions alike.

A row's label is a number in one of its cells. A table without one may still give labels: HTER from
its post-edits, an MQM score from its spans, or 1 and 0 from a right and a wrong translation.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

import numpy as np

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats import format_of
from mtqe.formats.columns import MissingColumns
from mtqe.formats.options import (
    CRITICAL,
    DRAFT,
    IS_RIGHT,
    MAJOR_ERROR,
    MQM_FROM_SPANS,
    POST_EDIT,
    RIGHT,
    SEVERITIES,
    SOURCE_SEVERITIES,
    SOURCE_SPANS,
    SPAN_CATEGORIES,
    SPAN_LISTS,
    SPANS,
    TAGS,
    WRONG,
    Column,
    LabelColumn,
    describe_columns,
)
from mtqe.formats.rows import Row, check_length, parse_number, value_of
from mtqe.formats.text import display_name
from mtqe.labels import own_columns, review_tables
from mtqe.metrics import Floats
from mtqe.texts import edits, span_parsing, spans
from mtqe.texts.spans import Spans

_YES_OR_NO = {"yes": 1.0, "true": 1.0, "err": 1.0, "no": 0.0, "false": 0.0, "not": 0.0}
_SCORE = Column.named("score")
_TOTALS_WITHIN = 4  # A row of totals is looked for in this many rows at a table's end.
_SUMMARY = re.compile(r"(?i)\W*(grand )?(totals?|sum|mean|average|avg|overall)\W*")


@dataclass(frozen=True, slots=True)
class LabelledRow:
    """A row of a file, with the texts and the labels that were read from it."""

    row: Row  # The row as it was read, with its location and all of its cells.
    source: str | None  # None if the file has no such column, as in a plain list of scores.
    translation: str | None
    column: str  # The name of the label.
    label: float  # NaN in a file that has only word tags.
    spans: Spans | None = None
    tags: str = ""  # OK and BAD tags, which become spans only beside a translation.
    is_post_edited: bool = False  # Whether the label and the spans were made from a post-edit.
    source_spans: Spans | None = None  # The parts of the source that the translation leaves out.

    @property
    def has_spans(self) -> bool:
        """Whether its table gives errors as spans, even if this row's are not known."""
        return self.spans is not None or _has_span_columns(self.row)

    def errors_in(self, translation: str) -> Spans | None:
        """The error spans in `translation`, from its spans or else its tags, or else None."""
        if self.spans is not None:
            return span_parsing.require_inside(self.spans, translation, self.row.location)
        if self.tags:
            return span_parsing.from_tags(translation, self.tags, self.row.location)
        return None


def labelled_rows(rows: Iterable[Row], texts: Sequence[Column], label: Column) -> list[LabelledRow]:
    """Read the labels of one table's rows.

    `texts` are the columns of the source and the translation, which the table may lack. The last of
    each row's wanted columns is the one that was found for `label`. If `label` is a `LabelColumn`,
    the labels must be people's, so the columns that mtqe wrote are left out.
    """
    rows = list(rows)
    if not rows:
        return []
    is_peoples = isinstance(label, LabelColumn)
    if is_peoples and (times_scored := own_columns.times_scored(rows)):
        rows = _as_people_wrote(rows, times_scored, texts[1], label)
    elif "score" in label.names:
        rows = list(map(_preferring_score, rows))
    labelled = [one for row in _without_unreviewed(rows) for one in _labels_of(row, texts)]
    if is_peoples:
        _refuse_totals(labelled)
    return labelled


def major_errors_of(rows: Sequence[LabelledRow], errors: Sequence[Spans | None]) -> Floats:
    """How likely each row of one table is to have a major error, or NaN where it does not say.

    A column says so, or else the severities of the row's `errors` and of its source spans.
    """
    errors = [_with_omissions(one, found) for one, found in zip(rows, errors, strict=True)]
    has_severities = any(span.severity for row_errors in errors for span in row_errors or ())
    values = np.full(len(rows), np.nan)
    for index, (labelled, row_errors) in enumerate(zip(rows, errors, strict=True)):
        row = labelled.row
        # Beside another label, a column of critical errors would leave out the major ones.
        name = MAJOR_ERROR.among(row.cells) or CRITICAL.among([labelled.column])
        if name and (cell := row.cells[name]).strip():
            values[index] = _parse_label(cell, row.location)
            if not 0 <= values[index] <= 1:
                raise UserError(
                    f"{row.location}: {name} is {cell}, and not yes, no or "
                    "a share from 0 to 1. Rename the column if it holds something else."
                )
        elif has_severities and _are_graded(row_errors):
            values[index] = spans.has_major(row_errors)
    return values


def _with_omissions(labelled: LabelledRow, errors: Spans | None) -> Spans | None:
    """All of a row's errors: those in its translation, if they are known, and its source spans."""
    return None if errors is None else errors + (labelled.source_spans or ())


def _with_label_in(row: Row, name: str) -> Row:
    """The row with the column `name` as its label."""
    return row._replace(names=(*row.names[:-1], name))


def _is_labelled_by(row: Row, *columns: Column) -> bool:
    """Whether the row's label is read from one of these columns."""
    return any(column.among(row.names[-1:]) for column in columns)


def _as_people_wrote(
    rows: Sequence[Row], times_scored: int, translation: Column, label: Column
) -> list[Row]:
    """Remove the columns that mtqe added to a table, and find its label among the rest."""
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
    return [_with_label_in(row, label.among(row.cells) or name) for row in rows]


def _preferring_score(row: Row) -> Row:
    """Use `score` as the label in place of a post-edit, in a table that mtqe has not scored."""
    if _is_labelled_by(row, POST_EDIT) and (name := _SCORE.among(row.cells)):
        return _with_label_in(row, name)
    return row


def _without_unreviewed(rows: list[Row]) -> list[Row]:
    """The rows, less those whose label would come from a post-edit that is empty."""
    kept = [row for row in rows if row.values[-1].strip() or not _is_labelled_by(row, POST_EDIT)]
    file = display_name(rows[-1].file)
    if not kept:
        raise UserError(
            f"{file} has no label, and no row that has been reviewed. "
            "`mtqe score --for-review` prepares a file for that."
        )
    if len(kept) < len(rows):
        say(f"{len(rows) - len(kept):,} unreviewed rows of {file} are left out")
    return kept


def _labels_of(row: Row, texts: Sequence[Column]) -> Iterator[LabelledRow]:
    """The labelled rows that one row gives: none if it is blank, and two in a contrast set."""
    source, translation = (_text(row, column) for column in texts)
    cell = row.values[-1]
    if row.names == ("tags",):
        yield _with_word_labels(row, source, translation, "tags", np.nan)
    elif _is_labelled_by(row, POST_EDIT):
        yield _from_post_edit(row, source, translation or "", cell)
    elif _is_labelled_by(row, WRONG) and row.has(RIGHT):
        yield _with_word_labels(row, source, row.get(RIGHT), IS_RIGHT, 1)
        yield _with_word_labels(row, source, row.get(WRONG), IS_RIGHT, 0)
    elif _is_labelled_by(row, SPANS, *SPAN_LISTS) and _has_span_columns(row):
        yield _from_spans(row, source, translation)
    elif source is None or translation is None or (source + translation + cell).strip():
        label = _parse_label(cell, row.location)
        yield _with_word_labels(row, source, translation, row.names[-1], label)


def _text(row: Row, column: Column) -> str | None:
    """A row's text in this column, or None if it has no such column or an object in it."""
    text = row.get(column)
    if row.has(column) and not isinstance(value_of(text), dict):
        return text
    return None


def _parse_label(cell: str, location: str) -> float:
    """A number, or 1 for a word such as yes or ERR and 0 for its opposite."""
    value = _YES_OR_NO.get(cell.strip().lower())
    return parse_number(cell, location) if value is None else value


def _has_span_columns(row: Row) -> bool:
    """Whether a row's table has a column of spans, or the three of the WMT layout."""
    return row.has(SPANS) or all(map(row.has, SPAN_LISTS))


def _is_spreadsheet(path: Path) -> bool:
    form = format_of(path)
    return bool(form and form.reads_blank_as_null)


def _is_unknown(row: Row, column: Column) -> bool:
    """Whether a row lacks a column of spans, or has a null in it.

    A spreadsheet cannot tell a null from a blank, which means that there are no errors.
    """
    is_null = value_of(row.get(column)) is None and not _is_spreadsheet(row.file)
    return is_null or not row.has(column)


def _listed_spans(row: Row, translation: str | None) -> Spans | None:
    """The spans that a row's cells list, or None if it has none or they are not known."""
    if not _has_span_columns(row):
        return None
    categories = row.get(SPAN_CATEGORIES)
    if not row.has(SPANS):
        starts, ends, severities = map(row.get, SPAN_LISTS)
        return span_parsing.from_lists(starts, ends, severities, row.location, categories)
    if _is_unknown(row, SPANS):
        return None
    cell, severities = row.get(SPANS), row.get(SEVERITIES)
    return span_parsing.parse(translation, cell, row.location, severities, categories)


def _source_spans(row: Row, source: str | None) -> Spans | None:
    """The parts of the source that a row lists as left out, or None if they are not known."""
    if _is_unknown(row, SOURCE_SPANS):
        return None
    cell, severities = row.get(SOURCE_SPANS), row.get(SOURCE_SEVERITIES)
    listed = span_parsing.parse(source, cell, row.location, severities, side="source")
    return tuple(replace(span, category=span.category or "omission") for span in listed)


def _with_word_labels(
    row: Row, source: str | None, translation: str | None, column: str, label: float
) -> LabelledRow:
    """A row with this label, and with any spans and tags that its cells hold."""
    # A `tags` column may hold something else, such as topics.
    tags = row.get(TAGS) if span_parsing.holds_tags(row.get(TAGS)) else ""
    errors, left_out = _listed_spans(row, translation), _source_spans(row, source)
    return LabelledRow(row, source, translation, column, label, errors, tags, source_spans=left_out)


def _are_graded(errors: Spans | None) -> TypeGuard[Spans]:
    """Whether the errors are known, and each has a severity."""
    return errors is not None and all(span.severity for span in errors)


def _from_spans(row: Row, source: str | None, translation: str | None) -> LabelledRow:
    """A row that is labelled with the MQM score of its error spans."""
    labelled = _with_word_labels(row, source, translation, MQM_FROM_SPANS, np.nan)
    errors = _with_omissions(labelled, labelled.errors_in(translation or ""))
    if not _are_graded(errors):
        raise UserError(
            f"{row.location} has no label, such as z_mean or hter, and no spans with "
            "severities to make one from."
        )
    return replace(labelled, label=-spans.mqm_penalty(errors))


def _from_post_edit(row: Row, source: str | None, translation: str, post_edit: str) -> LabelledRow:
    """Label a row with the HTER and the changed spans of its post-edit, ignoring any others."""
    draft = translation if row.draft is None else row.draft
    check_length(draft, post_edit, location=row.location)
    # An editor that saves accents in another form has changed no word.
    if unicodedata.is_normalized("NFC", draft):
        post_edit = unicodedata.normalize("NFC", post_edit)
    elif unicodedata.is_normalized("NFD", draft):
        post_edit = unicodedata.normalize("NFD", post_edit)
    # It is rounded as in a table that `mtqe data` writes, so that both give the same labels.
    hter = round(edits.hter(draft, post_edit, tokenize=True), 6)
    changed = edits.changed(draft, post_edit, tokenize=True)
    return LabelledRow(row, source, draft, "hter", hter, changed, is_post_edited=True)


def _refuse_totals(rows: Sequence[LabelledRow]) -> None:
    """Refuse a spreadsheet's row of sums or means.

    Such a row has no texts at all, or is near the end and shows two of three clues: its label is
    the sum or the mean of those above, a cell says "total" or the like, or one text is blank.
    """
    labels = np.array([one.label for one in rows])
    for index, one in enumerate(rows):
        is_blank = [not text.strip() for text in (one.source, one.translation) if text is not None]
        clues = 0
        if index >= max(2, len(rows) - _TOTALS_WITHIN) and not np.isnan(one.label):
            totals = labels[:index].sum(), labels[:index].mean()
            adds_up = bool(np.isclose(one.label, totals, rtol=0.002, atol=0.005).any())
            is_named_so = any(map(_SUMMARY.fullmatch, one.row.cells.values()))
            clues = sum([adds_up, is_named_so, any(is_blank)])
        if is_blank == [True, True] or clues >= 2:
            raise UserError(
                f"{one.row.location} has a label but no pair of texts. Is it a row of totals?"
            )

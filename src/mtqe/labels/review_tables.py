"""A table that goes to a reviewer: the columns that it gets, and what they say on its return.

`post_edit` goes out empty, so that whatever it holds is a person's. `mtqe_review` marks a row, and
`mtqe_draft` keeps its translation, in case the reviewer corrects that in place.
"""

from collections.abc import Mapping, Sequence

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats.options import DRAFT, POST_EDIT, REVIEW, SOURCE, Column
from mtqe.formats.rows import Row, is_same_text, parse_number
from mtqe.formats.text import display_name

PENDING, CONFIRMED = "pending", "ok"
_SCORE, _FLAGS, _DECISION, _RISK = map(Column.named, ("score", "flags", "decision", "risk"))
_COPIED_FROM_RISK = 0.5  # In tables without `mtqe_draft`, a row got a copy from this risk.


def _name(column: Column, cells: Mapping[str, str]) -> str:
    """The column's name as the table spells it, or its usual one if the table lacks it."""
    return column.among(cells) or column.names[0]


def _state(row: Row) -> str:
    return row.get(REVIEW).strip().lower()


def _may_hold_copies(row: Row) -> bool:
    """Whether the row's table is as mtqe once sent it, with translations copied to `post_edit`."""
    return row.has(_SCORE) and row.has(_FLAGS) and not row.has(DRAFT)


def _is_own_copy(row: Row, translation: str) -> bool:
    """Whether a row's post-edit is mtqe's copy of the translation (see `_may_hold_copies`)."""
    if _state(row) or not translation.strip() or not is_same_text(row.get(POST_EDIT), translation):
        return False
    decision, risk, flags = (row.get(one).strip() for one in (_DECISION, _RISK, _FLAGS))
    if flags.strip("[]") or decision == "review" or not (decision or risk):
        return True
    return bool(risk) and parse_number(risk, row.location) >= _COPIED_FROM_RISK


def for_review(row: Row, cells: dict[str, str], is_marked: bool) -> dict[str, str]:
    """A row's cells with those for the reviewer. What an earlier round has left in them stays."""
    if row.names[1] == _name(POST_EDIT, cells):
        raise UserError(
            f"The translations are in '{row.names[1]}', where a reviewer's corrections belong. "
            "Give that column another name."
        )
    translation, post_edit, state = row.values[1], row.get(POST_EDIT), row.get(REVIEW)
    if _may_hold_copies(row) and _is_own_copy(row, translation):
        post_edit = ""
    if _state(row) in ("", PENDING):
        state = PENDING if is_marked and not post_edit.strip() else ""
    added = {_name(POST_EDIT, cells): post_edit, _name(REVIEW, cells): state}
    up_to_translation = list(cells.items())[: list(cells).index(row.names[1]) + 1]
    return dict(up_to_translation) | added | cells | added


def is_pending(cells: Mapping[str, str]) -> bool:
    return cells[_name(REVIEW, cells)] == PENDING


def draft_cell(row: Row, is_for_review: bool) -> dict[str, str]:
    """The `mtqe_draft` cell to add to a scored row, or no cell if it needs none.

    For review it keeps the translation. In a table with people's post-edits it is empty, which
    shows on reading that none of them is mtqe's copy.
    """
    if is_for_review:
        return {_name(DRAFT, row.cells): row.get(DRAFT) or row.values[1]}
    if row.has(POST_EDIT) and not row.has(DRAFT) and not _may_hold_copies(row):
        return {DRAFT.names[0]: ""}
    return {}


def _require_reviewed_column(rows: Sequence[Row], name: str) -> None:
    """Refuse to take the differences between two systems' columns for corrections."""
    cells = rows[0].cells
    others = cells.keys() - {column.among(cells) for column in (SOURCE, POST_EDIT, DRAFT)}
    drafts = [(row.cells, draft) for row in rows if (draft := row.get(DRAFT))]
    equal = {one: sum(own.get(one) == draft for own, draft in drafts) for one in sorted(others)}
    if (best := max(equal, key=equal.__getitem__)) != name and equal[best] > equal.get(name, 0):
        raise UserError(
            f"{display_name(rows[0].file)} was sent for review with the translations in '{best}', "
            f"and not those in '{name}'. Name that column with --translation-column."
        )


def reviewed_text(row: Row, translation: str, draft: str) -> str:
    """What the reviewer has made of a row, or nothing if they have left it alone."""
    post_edit, state = row.get(POST_EDIT), _state(row)
    if post_edit.strip().lower() == CONFIRMED and len(draft.split()) > 2:
        return draft  # It is typed one column too far left, since no sentence becomes "OK".
    if post_edit.strip():
        return post_edit
    if state == CONFIRMED or not is_same_text(translation, draft):
        return translation
    if state not in ("", PENDING):
        raise UserError(
            f"{row.location} has {row.get(REVIEW)[:40]!r} in {REVIEW.role}, and no correction. "
            f"Write `{CONFIRMED}` there if the translation is right, or else empty that cell."
        )
    return ""


def as_reviewed(rows: Sequence[Row], translation: Column) -> list[Row]:
    """A scored table's rows, each with the translation that was sent and a person's post-edit."""
    name, edit_name = translation.among(rows[0].cells), POST_EDIT.among(rows[0].cells)
    if not (name and edit_name):
        return list(rows)
    _require_reviewed_column(rows, name)
    reviewed, copies = [], 0
    for row in rows:
        text = row.get(translation)
        if not row.has(DRAFT) and _is_own_copy(row, text):
            copies += 1
            cells = {edit_name: ""}
        else:
            draft = row.get(DRAFT) or text
            cells = {name: draft, edit_name: reviewed_text(row, text, draft)}
        reviewed.append(row._replace(cells=row.cells | cells))
    if copies:
        say(
            f"In {copies:,} of the rows of {display_name(rows[0].file)}, {edit_name} may be mtqe's "
            f"own copy of the translation, so it is no label. If a person has confirmed such a "
            f"row, write `{CONFIRMED}` in a new column {REVIEW.role}."
        )
    return reviewed

"""Deciding whether to check a file that was found in a folder, and that the user did not name."""

from pathlib import Path

from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats import Format, plain_suffix, po_keys
from mtqe.formats.columns import MissingColumns
from mtqe.formats.options import ReadOptions
from mtqe.formats.rows import NoTranslation, Row, Unpaired
from mtqe.gate import resemblance

# Files with these extensions are checked only if they are named, not when found in a folder:
# a gettext template (`.pot`) has no translations, and a `.json` file is seldom JSON Lines.
NOT_IN_FOLDERS = (".pot", ".json")
_UNREADABLE = "it may hold translations, but cannot be read. {}"


def first_row(path: Path, options: ReadOptions) -> Row | None:
    return next(reader.rows_of(reader.open_file(path, options.pair, options)[1]), None)


def found_format(path: Path, options: ReadOptions) -> Format | None:
    """The format that a file shows itself to be in, whatever `--input-format` says."""
    return reader.input_format(path, options.model_copy(update={"input_format": None}))


def _reason_to_skip_table(path: Path, options: ReadOptions) -> str | None:
    """For a table that lacks the wanted columns. If it only misspells them, that is an error."""
    rows = resemblance.first_rows(path, options)
    if resemblance.has_misspelt_header(rows, options):
        return None
    if resemblance.may_hold_translations(rows, options):
        return (
            "it may hold translations, but its header lacks a source or a translation. "
            "Name it, with --source-column and --translation-column."
        )
    return ""


def _reason_to_skip_damaged(path: Path, options: ReadOptions, error: UserError) -> str | None:
    """For a table that cannot be read. That is an error only if it holds translations."""
    options = options.updated({"encoding": "latin-1"})  # Any bytes are text in it.
    try:
        first_row(path, options)
    except MissingColumns:
        return _reason_to_skip_table(path, options)
    except UserError:
        has_header = resemblance.has_misspelt_header(resemblance.first_rows(path, options), options)
        if not (has_header or resemblance.is_among_translations(path, options)):
            return _UNREADABLE.format(error)
    return None


def reason_to_skip(path: Path, options: ReadOptions) -> str | None:
    """Why a file is not to be checked, or None if it is. Checking it reports any error in it.

    The reason is an empty string for a file that shows no sign of holding translations.
    """
    form = found_format(path, options)
    if not form or (plain_suffix(path) in NOT_IN_FOLDERS and not form.is_resource):
        return resemblance.why_unread(path, options)
    try:
        if form.name == "po" and not po_keys.may_have_keys(path):
            return None
        if not first_row(path, options) and form.is_resource:
            # Android's folders for a language hold sizes and styles too.
            return "" if form.name == "android" else "it has no translations."
    except NoTranslation:
        return resemblance.why_unread(path, options)
    except Unpaired as error:
        return error.reason
    except MissingColumns:
        return _reason_to_skip_table(path, options)
    except UserError as error:
        if form.is_table:
            return _reason_to_skip_damaged(path, options, error)
        # Such a file may be a template, in a folder that only happens to be named `es` or `ml`.
        is_general = form.name in ("json", "yaml") and not reader.base_files(path, options)
        if is_general and not resemblance.is_among_translations(path, options):
            return _UNREADABLE.format(error)
    return None

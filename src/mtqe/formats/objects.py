"""What JSON Lines and Parquet share: rows that are objects, with typed and nested values."""

import json

from mtqe.formats.columns import ColumnFinder, matching
from mtqe.formats.options import GOOD_TRANSLATION, TRANSLATION
from mtqe.formats.rows import Row, TypedCell, value_of

NESTED = "translation"


def cell_of(value: object) -> str:
    """The cell for a value. Its text is JSON for a number or a list, and empty for None."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float | list | dict):
        return TypedCell.of(value, json.dumps(value, ensure_ascii=False, default=str))
    return TypedCell.of(value, "" if value is None else str(value))


def _in_language(texts: dict[str, object], language: str, number: int, finder: ColumnFinder) -> str:
    """The cell of the one text in `language`, in the row with this `number`."""
    if len(tags := matching(language, texts)) != 1:
        problem = "several variants of" if tags else "no"
        raise finder.error(number, f"has {problem} '{language}' among {', '.join(texts)}.")
    return cell_of(texts[tags[0]])


def row_of(cells: dict[str, str], number: int, finder: ColumnFinder) -> Row:
    """Build a row. Hugging Face data sets nest both sides: `"translation": {"en": …, "de": …}`."""
    texts = value_of(cells.get(NESTED, ""))
    if not isinstance(texts, dict):
        return finder.row(number, cells)
    others = {name: cell for name, cell in cells.items() if name != NESTED}
    spare = {language: cell_of(text) for language, text in texts.items()}
    if languages := finder.options.languages:
        if "src" not in others:
            others["src"] = _in_language(texts, languages[0], number, finder)
        target = GOOD_TRANSLATION if GOOD_TRANSLATION in finder.columns else TRANSLATION
        if not target.among(others):
            others[target.names[0]] = _in_language(texts, languages[1], number, finder)
    elif not finder.is_header([*others, *spare]):
        advice = finder.options.advice(
            "Choose two with --lang-pair, as in en-de.", "Choose two with `lang_pair`, as in en-de."
        )
        raise finder.error(number, f"has its texts by language: {', '.join(texts)}.{advice}")
    row = finder.row(number, others, spare)
    return row._replace(cells=cells | row.cells)

"""Reading and writing JSON Lines, which has an object on each line."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from mtqe.files import DEEPEST_JSON, parse_json
from mtqe.formats.options import TRANSLATION
from mtqe.formats.rows import ColumnFinder, Record, Row, TypedCell, matching, read_lines, value_of
from mtqe.formats.text import content, write_lines

_NESTED = "translation"


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    return TypedCell.of(value, "" if value is None else json.dumps(value, ensure_ascii=False))


def _in_language(texts: dict[str, object], language: str, number: int, finder: ColumnFinder) -> str:
    if not (tags := matching(language, texts)) or len(tags) > 1:
        problem = "several variants of" if tags else "no"
        raise finder.error(number, f"has {problem} '{language}' among {', '.join(texts)}.")
    return _cell(texts[tags[0]])


def _row(cells: dict[str, str], number: int, finder: ColumnFinder) -> Row:
    """Build a row. Hugging Face data sets nest both sides: `"translation": {"en": …, "de": …}`."""
    texts = value_of(cells.get(_NESTED, ""))
    if not isinstance(texts, dict):
        return finder.row(number, cells)
    others = {name: cell for name, cell in cells.items() if name != _NESTED}
    spare = {language: _cell(text) for language, text in texts.items()}
    if languages := finder.options.languages:
        if "src" not in others:
            others["src"] = _in_language(texts, languages[0], number, finder)
        if not TRANSLATION.among(others):
            others["mt"] = _in_language(texts, languages[1], number, finder)
    elif not finder.is_header([*others, *spare]):
        advice = finder.options.advice("Choose two with --lang-pair, as in en-de.")
        raise finder.error(number, f"has its texts by language: {', '.join(texts)}.{advice}")
    row = finder.row(number, others, spare)
    return row._replace(cells=cells | row.cells)


def parse(raw_lines: Iterator[str], finder: ColumnFinder) -> Iterator[Record]:
    for number, raw in enumerate(raw_lines, 1):
        if not (line := content(raw).strip()):
            yield Record(raw)
            continue
        try:
            cells = {key: _cell(value) for key, value in parse_json(line, strict=False).items()}
            "".join(chain(cells, cells.values())).encode()  # Half a surrogate pair is not text.
        except (ValueError, AttributeError):
            raise finder.error(
                number,
                "is not a valid JSON object. JSON Lines has a whole one on each line, "
                f"nested at most {DEEPEST_JSON} deep.",
            ) from None
        yield Record(raw, [_row(cells, number, finder)])


def read(finder: ColumnFinder) -> Iterator[Record]:
    return read_lines(finder, parse)


def write(rows: Iterable[dict[str, str]], file: BinaryIO, form: str) -> None:
    objects = ({name: value_of(cell) for name, cell in cells.items()} for cells in rows)
    write_lines((json.dumps(fields, ensure_ascii=False, default=str) for fields in objects), file)

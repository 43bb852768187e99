"""JSON Lines: an object on each line."""

import json
from collections.abc import Iterator
from itertools import chain

from mtqe.files import DEEPEST_JSON, parse_json
from mtqe.formats.options import TRANSLATION
from mtqe.formats.rows import ColumnFinder, Record, Row, Typed, matching, value_of
from mtqe.formats.text import content

_NESTED = "translation"


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    return Typed.of(value, "" if value is None else json.dumps(value, ensure_ascii=False))


def _in_language(texts: dict[str, object], language: str, number: int, wanted: ColumnFinder) -> str:
    if not (found := matching(language, texts)) or len(found) > 1:
        problem = "several kinds of" if found else "no"
        raise wanted.error(number, f"has {problem} '{language}' among {', '.join(texts)}.")
    return _cell(texts[found[0]])


def _row(cells: dict[str, str], number: int, wanted: ColumnFinder) -> Row:
    """Hugging Face's sets have both sides in one object: `"translation": {"en": …, "de": …}`."""
    texts = value_of(cells.get(_NESTED, ""))
    if not isinstance(texts, dict):
        return wanted.row(number, cells)
    others = {name: cell for name, cell in cells.items() if name != _NESTED}
    spare = {language: _cell(text) for language, text in texts.items()}
    if languages := wanted.how.languages:
        if "src" not in others:
            others["src"] = _in_language(texts, languages[0], number, wanted)
        if not TRANSLATION.among(others):
            others["mt"] = _in_language(texts, languages[1], number, wanted)
    elif not wanted.is_header([*others, *spare]):
        cure = wanted.how.cure("Choose two with --lang-pair, as in en-de.")
        raise wanted.error(number, f"has its texts by language: {', '.join(texts)}.{cure}")
    row = wanted.row(number, others, spare)
    return row._replace(cells=cells | row.cells)


def pieces(raw_lines: Iterator[str], wanted: ColumnFinder) -> Iterator[Record]:
    for number, raw in enumerate(raw_lines, 1):
        if not (line := content(raw).strip()):
            yield Record(raw)
            continue
        try:
            cells = {key: _cell(value) for key, value in parse_json(line, strict=False).items()}
            "".join(chain(cells, cells.values())).encode()  # Half a surrogate pair is not text.
        except (ValueError, AttributeError):
            raise wanted.error(
                number,
                "is not a valid JSON object. JSON Lines has a whole one on each line, "
                f"nested at most {DEEPEST_JSON} deep.",
            ) from None
        yield Record(raw, [_row(cells, number, wanted)])

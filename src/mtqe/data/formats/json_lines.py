"""JSON Lines: an object on each line."""

import json
from collections.abc import Iterator
from itertools import chain

from mtqe.data.cells import Typed
from mtqe.data.formats.pieces import Piece, Wanted
from mtqe.data.text import content


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    return Typed.of(value, "" if value is None else json.dumps(value, ensure_ascii=False))


def pieces(raw_lines: Iterator[str], wanted: Wanted) -> Iterator[Piece]:
    for number, raw in enumerate(raw_lines, 1):
        if not (line := content(raw).strip()):
            yield Piece(raw)
            continue
        try:
            cells = {key: _cell(value) for key, value in json.loads(line, strict=False).items()}
            "".join(chain(cells, cells.values())).encode()  # Half a surrogate pair is not text.
        except (ValueError, AttributeError, RecursionError):
            raise wanted.error(
                number, "is not a valid JSON object. JSON Lines has a whole one on each line."
            ) from None
        yield Piece(raw, [wanted.row(number, cells)])

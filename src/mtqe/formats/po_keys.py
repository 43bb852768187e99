"""Recognising a monolingual PO file, whose ids are keys such as `cart.greeting` and not text."""

import re
from collections.abc import Iterator

from mtqe.errors import UserError
from mtqe.formats.rows import ColumnFinder, Record
from mtqe.formats.text import display_name

_SAMPLE_ROWS = 500
_MOST_PHRASES = 0.1  # The share of a keyed file's ids that may have spaces.
_KEY = re.compile(
    r"""[\w-]{2,}+ (?: (?:\.|::?) [\w-]++ )++   # cart.greeting
    | (?! [A-Z][a-z]*_[A-Za-z][a-z]*$ )       # Not E_xit, whose underscore marks an access key.
      [^\W_]++ (?: _++[^\W_]++ )++            # CART_GREETING
    | [a-z]{2,}+ (?: [A-Z][a-z\d]++ )++       # cartGreeting""",
    re.VERBOSE | re.ASCII,
)
_HYPHENATED = re.compile(r"[a-z\d]++(?:-[a-z\d]++)++")
_FEWEST_HYPHENATED = 5  # A few such ids may be words, as `read-only` is.


def _keys(pairs: list[tuple[str, str]]) -> list[str]:
    """The ids that look like keys, unless their translations do too, as with a file's name."""
    ids = [id_ for id_, target in pairs if id_ != target and not _KEY.fullmatch(target)]
    hyphenated = set(filter(_HYPHENATED.fullmatch, ids))
    if len(hyphenated) < _FEWEST_HYPHENATED:
        return [id_ for id_ in ids if _KEY.fullmatch(id_) and id_ not in hyphenated]
    return [id_ for id_ in ids if _KEY.fullmatch(id_) or id_ in hyphenated]


def refusing_keys(records: Iterator[Record], finder: ColumnFinder) -> Iterator[Record]:
    """The records of a PO file, unless most of its first translated entries have keys as ids."""
    head, pairs, phrases = [], [], 0
    for record in records:
        head.append(record)
        if record.rows and (cells := record.rows[0].cells)["target"]:
            pairs.append((cells["source"], cells["target"]))
            phrases += " " in cells["source"]
        if len(head) > _SAMPLE_ROWS or phrases > _MOST_PHRASES * _SAMPLE_ROWS:
            break
    keys = _keys(pairs)
    if len(keys) > len(pairs) / 2 and phrases <= _MOST_PHRASES * len(pairs):
        advice = finder.options.advice(
            "If they are text after all, add --source-column source.",
            "If they are text after all, set `columns: [source, target]`.",
        )
        raise UserError(
            f"{display_name(finder.path)} is a monolingual PO file: its ids are keys, such as "
            f"{keys[0][:40]!r}, so it has no source text. Export a bilingual PO or XLIFF file."
            f"{advice}"
        )
    yield from head
    yield from records

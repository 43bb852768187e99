"""gettext's PO. A row is a message, or one plural form of it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from mtqe.data.formats.pieces import NOTE_MARK, Piece, Wanted, noted_scores
from mtqe.data.text import BYTE_ORDER_MARK, content

_OWN_NOTE = f"# {NOTE_MARK}"
_FIELD = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr(?:\[\d+\])?)?\s*"((?:[^"\\]++|\\.)*+)"')
_GOES_ON = re.compile(r'(#~\s*)?("|msgstr)|$')
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def _entries(raw_lines: Iterator[str]) -> Iterator[list[str]]:
    """Each with the comments above it and the blank lines below."""
    entry: list[str] = []
    translated = False
    for raw in raw_lines:
        line = content(raw).strip()
        if translated and not _GOES_ON.match(line):
            yield entry
            entry, translated = [], False
        entry.append(raw)
        translated = translated or line.removeprefix("#~").lstrip().startswith("msgstr")
    yield entry


def _fields(entry: list[str], first: int, wanted: Wanted) -> dict[str, str]:
    parts: dict[str, list[str]] = {}
    name = ""
    for number, line in enumerate((content(raw).strip() for raw in entry), first):
        if not line or line.startswith("#"):
            continue
        match = _FIELD.fullmatch(line)
        if not match or match[1] in parts or not (name := match[1] or name):
            raise wanted.error(number, f"is not valid PO: {line[:60]!r}.")
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), match[2])
        parts.setdefault(name, []).append(text)
    if parts and not ("msgid" in parts and name.startswith("msgstr")):
        raise wanted.error(first, "begins an entry that lacks its msgid or msgstr.")
    return {name: "".join(texts) for name, texts in parts.items()}


def _with_notes(entry: list[str], notes: Sequence[str]) -> str:
    """They are translators' comments, which come first in an entry."""
    if len(notes) > 1:
        notes = [f"form {form}: {note}" for form, note in enumerate(notes)]
    end = "\r\n" if entry[0].endswith("\r\n") else "\n"
    mark = BYTE_ORDER_MARK if entry[0].startswith(BYTE_ORDER_MARK) else ""
    lines = [entry[0].removeprefix(mark), *entry[1:]]
    kept = (line for line in lines if not line.startswith(_OWN_NOTE))
    return "".join([mark, *(f"{_OWN_NOTE}{note}{end}" for note in notes), *kept])


def _header(text: str) -> dict[str, str]:
    lines = (line.partition(":") for line in text.split("\n"))
    return {name.strip().lower(): value.strip() for name, _, value in lines}


def _piece(
    entry: list[str], first: int, fields: dict[str, str], header: dict[str, str], wanted: Wanted
) -> Piece:
    source, target = header.get("x-source-language", ""), header.get("language", "")
    forms = [name for name in fields if name.startswith("msgstr")]
    fuzzy = any(line.startswith("#,") and "fuzzy" in line for line in entry)
    scores = noted_scores([line for line in entry if line.startswith(_OWN_NOTE)], len(forms))
    rows = []
    for form, score in zip(forms, scores, strict=True):
        # In a language with a single form, that form translates the plural.
        singular = "msgid_plural" not in fields or (form == forms[0] and len(forms) > 1)
        cells = {
            "context": fields.get("msgctxt", ""),
            "form": form.removeprefix("msgstr").strip("[]"),
            "state": "fuzzy" if fuzzy else "",
            "source": fields["msgid" if singular else "msgid_plural"],
            "target": fields[form],
        }
        row = wanted.row(first, cells, score)
        rows.append(row._replace(source_language=source, target_language=target))
    return Piece("".join(entry), rows, partial(_with_notes, entry))


def pieces(raw_lines: Iterator[str], wanted: Wanted) -> Iterator[Piece]:
    first = 1
    header: dict[str, str] = {}
    for entry in _entries(raw_lines):
        fields = _fields(entry, first, wanted)
        if fields.get("msgid") or "msgctxt" in fields:
            yield _piece(entry, first, fields, header, wanted)
        else:  # The header, or an obsolete entry.
            header = _header(fields["msgstr"]) if "msgstr" in fields else header
            yield Piece("".join(entry))
        first += len(entry)

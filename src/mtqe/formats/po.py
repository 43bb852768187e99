"""Reading and annotating gettext PO files. A row is a message, or one plural form of it."""

import gettext
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Self

from mtqe.formats import exemptions, unit_flags
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.notes import NOTE_MARK, Comments, Draft
from mtqe.formats.options import SOURCE
from mtqe.formats.po_keys import with_sources
from mtqe.formats.rows import Record, Rules, in_own_encoding
from mtqe.formats.rule_names import EVERY_RULE, Reason
from mtqe.formats.text import BYTE_ORDER_MARK, RawLines, known_encoding
from mtqe.languages import Languages

_TRANSLATORS_COMMENT = re.compile(r"#(?![.:,=|~])")
_FLAG_LINES = "#,", "#="
_FIELD = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr(?:\[\d+\])?)?\s*"((?:[^"\\]++|\\.)*+)"')
_CONTINUES_ENTRY = re.compile(r'(#~\s*)?("|msgstr)|$')
_NUMBER_OF_FORMS = re.compile(r"nplurals\s*=\s*([0-9]{1,9})")
_CREDITS = "translator-credits", "translator_credits"  # Translators put their names there.
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)) | {c: c for c in "\\\"'?"}
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|x([0-9A-Fa-f]{1,2})|(.))")


def _declared_encoding(head: bytes, path: Path) -> str | None:
    """The header's charset, unless it is a template's `CHARSET`, or ASCII, which UTF-8 covers."""
    header = re.search(rb'(?:^|[\r\n])msgid\s*""\s*msgstr((?:\s*"(?:[^"\\]|\\.)*+")++)', head)
    joined = re.sub(rb'"\s*"', b"", header[1]) if header else b""
    match = re.search(rb"(?i)content-type:[^\\]*charset=\s*(?!charset)([\w.:-]+)", joined)
    encoding = known_encoding(match[1], path) if match else None
    return None if encoding == "ascii" else encoding


def _unescaped(escape: re.Match[str]) -> str:
    """Decode an escape. A non-ASCII byte stays a surrogate until its whole string is decoded."""
    if escape[3]:
        return _ESCAPES.get(escape[3], escape[0])
    byte = int(escape[1], 8) if escape[1] else int(escape[2], 16)
    return bytes([byte]).decode("ascii", "surrogateescape")


def _entries(raw_lines: Iterator[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Group lines into entries, each with the comments above it and the blank lines below.

    An entry's lines are given as they are written, and stripped.
    """
    entry: list[str] = []
    lines: list[str] = []
    translated = False
    for raw in raw_lines:
        line = raw.removeprefix(BYTE_ORDER_MARK).strip()
        if translated and not _CONTINUES_ENTRY.match(line):
            yield entry, lines
            entry, lines, translated = [], [], False
        entry.append(raw)
        lines.append(line)
        translated = translated or line.removeprefix("#~").lstrip().startswith("msgstr")
    yield entry, lines


def _fields(
    lines: list[str], first_line: int, encoding: str, finder: ColumnFinder
) -> dict[str, str]:
    """Parse an entry's stripped lines into its fields, such as `msgid`, with their texts."""
    parts: dict[str, list[str]] = {}
    name = ""
    for number, line in enumerate(lines, first_line):
        if not line or line.startswith("#"):
            continue
        match = _FIELD.fullmatch(line)
        if not match or match[1] in parts or not (match[1] or name):
            raise finder.error(number, f"is not valid PO: {line[:60]!r}.")
        name = match[1] or name  # A line with no keyword continues the field above it.
        text = _ESCAPE.sub(_unescaped, match[2]) if "\\" in line else match[2]
        parts.setdefault(name, []).append(text)
    if parts and not ("msgid" in parts and name.startswith("msgstr")):
        raise finder.error(first_line, "begins an entry that lacks its msgid or msgstr.")
    try:
        return {
            name: "".join(texts).encode(encoding, "surrogateescape").decode(encoding)
            for name, texts in parts.items()
        }
    except UnicodeError:
        problem = f"begins an entry with escaped bytes that are not {encoding.upper()}."
        raise finder.error(first_line, problem) from None


class _Entry(NamedTuple):
    """A message, with all that its lines say."""

    raw: list[str]
    lines: list[str]  # The same lines, stripped.
    fields: dict[str, str]
    forms: list[str]  # The names of the fields that hold translations, such as `msgstr[0]`.
    flags: tuple[str, ...]
    comments: Comments  # The translators' comments, among which mtqe's notes stand.

    @classmethod
    def of(cls, raw: list[str], lines: list[str], fields: dict[str, str]) -> Self:
        forms = [name for name in fields if name.startswith("msgstr")]
        flags: tuple[str, ...] = ()
        comments = []
        for line in lines:
            if line.startswith(_FLAG_LINES):
                flags += unit_flags.split(line[2:])
            elif _TRANSLATORS_COMMENT.match(line):
                comments.append(line[1:])
        parsed = Comments.parse(comments, [fields[form] for form in forms])
        return cls(raw, lines, fields, forms, flags, parsed)

    @property
    def targets(self) -> list[str]:
        return [self.fields[form] for form in self.forms]

    @property
    def is_fuzzy(self) -> bool:
        return "fuzzy" in self.flags

    @property
    def draft(self) -> Draft:
        return self.comments.draft.unless_outdated([self.fields["msgid"]], self.is_fuzzy)


def _made_fuzzy(lines: list[str], end: str) -> list[str]:
    """The entry with the flag `fuzzy`. Flags stand after the comments, and before `#|` lines.

    Older versions of gettext heed only the last `#,` line, and no `#=` line.
    """
    for number, line in reversed(list(enumerate(lines))):
        indent, mark, flags = line.partition("#,")
        if mark and not indent.strip():
            marked = line if "fuzzy" in unit_flags.split(flags) else f"{indent}#, fuzzy,{flags}"
            return [*lines[:number], marked, *lines[number + 1 :]]
    first = next(n for n, line in enumerate(lines) if line.lstrip().startswith(("#|", "msg")))
    return [*lines[:first], f"#, fuzzy{end}", *lines[first:]]


def _without_notes(entry: _Entry, end: str) -> Iterator[str]:
    """The entry's lines, less mtqe's notes and any byte-order mark."""
    others = iter(entry.comments.others)
    for raw, line in zip(entry.raw, entry.lines, strict=True):
        remainder = next(others) if _TRANSLATORS_COMMENT.match(line) else line[1:]
        if remainder == line[1:]:  # The line holds no note.
            yield raw.removeprefix(BYTE_ORDER_MARK)
        elif remainder.strip():
            yield f"# {remainder.strip()}{end}"


def _with_notes(entry: _Entry, notes: Sequence[str], review: Sequence[bool]) -> str:
    """The entry with its mtqe notes replaced. As translator comments, they come first."""
    if len(notes) > 1:
        notes = [f"form {form}: {note}" for form, note in enumerate(notes)]
    end = next((end for end in ("\r\n", "\r") if entry.raw[0].endswith(end)), "\n")
    mark = BYTE_ORDER_MARK if entry.raw[0].startswith(BYTE_ORDER_MARK) else ""
    kept, draft = list(_without_notes(entry, end)), entry.comments.draft
    if any(review):  # An entry is fuzzy as a whole, so all its forms are reviewed.
        draft = entry.draft.with_rows([entry.fields["msgid"]], entry.targets, [True] * len(review))
        kept = _made_fuzzy(kept, end)
    comments = [NOTE_MARK + note for note in notes] + draft.lines
    return mark + "".join(f"# {comment}{end}" for comment in comments) + "".join(kept)


@lru_cache(maxsize=16)
def _numbers_by_form(plural_forms: str, forms: int) -> dict[str, list[int]]:
    """The numbers up to 200 that each form serves, by the header's rule or else by English's."""
    numbers = list(range(201))
    if forms < 2:
        return {"msgstr[0]": numbers}
    rule = re.search(r"plural\s*=([^;]+)", plural_forms)
    try:
        form_of = gettext.c2py(rule[1].strip() if rule else "n != 1")
        return {f"msgstr[{i}]": [n for n in numbers if form_of(n) == i] for i in range(forms)}
    except (ValueError, ZeroDivisionError):  # A template has the word EXPRESSION there.
        return _numbers_by_form("", forms)


def _plural_problem(entry: _Entry, plural_forms: str) -> str:
    """What is wrong with the number or the names of an entry's translations, if anything."""
    count = len(entry.forms)
    if "msgid_plural" not in entry.fields:
        return "" if entry.forms == ["msgstr"] else "it has plural forms, but no msgid_plural"
    if entry.forms != [f"msgstr[{index}]" for index in range(count)]:
        return "its plural forms are not msgstr[0], msgstr[1] and so on"
    if stated := _NUMBER_OF_FORMS.search(plural_forms):
        if count < int(stated[1]):
            return f"the header asks for {stated[1]} plural forms, and it has {count}"
    elif count > 2:  # Without a rule, gettext takes English's.
        return f"it has {count} plural forms, and the header has no Plural-Forms to choose by"
    return ""


def _surplus_forms(entry: _Entry, plural_forms: str) -> Reason | None:
    """Why the entry has more plural forms than its header, if it has. Those are never shown."""
    stated = _NUMBER_OF_FORMS.search(plural_forms) if len(entry.forms) > 1 else None
    if not stated or len(entry.forms) <= int(stated[1]):
        return None
    shown, surplus = entry.targets[: int(stated[1])], entry.targets[int(stated[1]) :]
    text = f"the header asks for {stated[1]} plural forms, and it has {len(entry.forms)}"
    return Reason(text, "low" if set(surplus) <= {"", *shown} else "medium")


@lru_cache(maxsize=256)  # Most entries of a file have the same flags.
def _rules_of_flags(flags: tuple[str, ...]) -> Rules:
    return unit_flags.rules_of(flags)._replace(is_gettext=True)


def _rules(entry: _Entry, path: Path) -> Rules:
    """The rules that all of an entry's rows share."""
    rules = _rules_of_flags(entry.flags)
    exempt = rules.exempt
    if exemptions.KEYWORD in "".join(entry.lines).lower():
        # References and earlier ids are no comments, though their lines begin with # too.
        programmers = (line[2:] for line in entry.lines if line.startswith(("#.", *_FLAG_LINES)))
        exempt |= exemptions.of_comments([*entry.comments.others, *programmers], path)
    if entry.fields["msgid"] in _CREDITS:
        exempt = frozenset([EVERY_RULE])
    plural = entry.fields.get("msgid_plural", "")
    if plural or exempt != rules.exempt:
        return rules._replace(plural=plural, exempt=exempt)
    return rules


def _record(entry: _Entry, first_line: int, header: dict[str, str], finder: ColumnFinder) -> Record:
    """The record of a message, with a row for each plural form."""
    fields, forms, draft, is_fuzzy = entry.fields, entry.forms, entry.draft, entry.is_fuzzy
    entry.comments.require_readable_draft(first_line, finder)
    scores = entry.comments.score_notes(len(forms), finder)
    plural_forms, shared = header.get("plural-forms", ""), _rules(entry, finder.path)
    languages = Languages(header.get("x-source-language", ""), header.get("language", ""))
    problem, surplus = _plural_problem(entry, plural_forms), _surplus_forms(entry, plural_forms)
    rows = []
    for index, (form, target) in enumerate(zip(forms, entry.targets, strict=True)):
        served = _numbers_by_form(plural_forms, len(forms)).get(form, ())
        # In a language with a single form, that form translates the plural.
        singular = "msgid_plural" not in fields or (1 in served and len(forms) > 1)
        cells = {
            "context": fields.get("msgctxt", ""),
            "form": form.removeprefix("msgstr").strip("[]"),
            "state": "fuzzy" if is_fuzzy else "",
            "source": fields["msgid" if singular else "msgid_plural"],
            "target": target,
        }
        rules = shared._replace(is_unfinished=True) if is_fuzzy or not target else shared
        if shared.plural:
            is_single = len(served) < 2 or served == [0, 1]
            rules = rules._replace(plural_form=cells["form"], serves_one_number=is_single)
        is_upheld = draft.is_upheld(index, target, not is_fuzzy)
        if (problem or surplus) and target.strip():  # The first translated form reports them.
            rules = rules._replace(plural_problem=problem, surplus_forms=surplus)
            problem, surplus = "", None
        spare = {"post_edit": draft.post_edit(index, target, not is_fuzzy)}
        rows.append(
            finder.row(first_line, cells, spare, rules, scores[index])._replace(
                languages=languages,
                draft=draft.of_row(index),
                doubtful=is_fuzzy,
                is_passed=is_upheld,
                is_approved=is_upheld,
            )
        )
    key = "/".join(fields[name] for name in ("msgctxt", "msgid") if name in fields)
    return Record("".join(entry.raw), rows, partial(_with_notes, entry), key=key)


def _records(lines: RawLines, finder: ColumnFinder) -> Iterator[Record]:
    first_line = 1
    header: dict[str, str] = {}
    for entry, stripped in _entries(iter(lines)):
        fields = _fields(stripped, first_line, lines.encoding, finder)
        if fields.get("msgid") or "msgctxt" in fields:
            yield _record(_Entry.of(entry, stripped, fields), first_line, header, finder)
        else:  # The header, or an obsolete entry.
            if "msgstr" in fields:
                settings = (line.partition(":") for line in fields["msgstr"].split("\n"))
                header = {name.strip().lower(): value.strip() for name, _, value in settings}
            yield Record("".join(entry))
        first_line += len(entry)


def read(finder: ColumnFinder) -> Iterator[Record]:
    lines = RawLines(finder.path, finder.options, _declared_encoding)
    records = _records(lines, finder)
    if SOURCE in finder.columns:  # A user who names the source's column knows what it holds.
        records = with_sources(read, records, finder)
    return in_own_encoding(records, lines)

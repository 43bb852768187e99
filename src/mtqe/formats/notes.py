"""The notes that mtqe leaves in a bilingual file, and how they are told from people's comments.

A row's note has its score. A draft note keeps the translations that were sent for review. An editor
may have wrapped either at any width by the time that the file comes back.
"""

import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from mtqe.formats.columns import ColumnFinder
from mtqe.formats.rows import ScoreNote, is_same_text
from mtqe.formats.rule_names import FLAGS

NOTE_MARK = "mtqe: "
_DRAFT_MARK, _SOURCE_MARK, _RESENT_MARK = "mtqe-draft:", "mtqe-source:", "mtqe-resent:"
# How a note introduces the words that it quotes: the source's, and the translation's by category.
QUOTE_HEADINGS = {
    "source": "left out",
    "mistranslation": "mistranslated",
    "omission": "missing near",
    "addition": "added",
    "untranslated": "untranslated",
    "fluency": "not fluent",
}
_ANY_HEADING = "|".join(QUOTE_HEADINGS.values()).replace(" ", r"\s+")
_STRING = r'"(?:[^"\\]|\\\s*+.)*+"'  # In JSON, and perhaps wrapped.

_DRAFT_NOTE = re.compile(
    rf"""(?<!\S){_DRAFT_MARK}\s*
    (?P<texts> \[ (?: \s*+ (?: {_STRING} | null ) \s*+ ,? )++ \s*+ \] )
    (?: \s+ mtqe-\s*source: \s+ (?P<checksum>[0-9a-f]{{8}}) )?
    (?: \s+ mtqe-\s*resent: (?P<resent> (?:\s+[0-9a-f]{{8}}\b)+ ) )?""",
    re.VERBOSE,
)
_SCORE_NOTE = re.compile(
    rf"""^[ \t]* mtqe:\s+ (?: (?:form|segment)\s+\S+:\s+ )? score\s+(?P<score>-?\d+\.\d+)
    (?: \s+ \( (?P<label>(?:[^()]|\([^()]*\))*?)
        (?: ,\s+(?P<better>higher|lower)\s+is\s+better )? \) )?
    (?: [;,]\s+ (?: risk\s+[\d.]+ | accept | review | {"|".join(FLAGS)} )\b )*
    (?: ;\s+ (?:{_ANY_HEADING}): (?: \s*,?\s* {_STRING} (?:\s+\((?:minor|major)\))? )+ )*
    (?: ;\s+check: (?P<words>.*) )?""",
    re.VERBOSE | re.MULTILINE,
)
_SEVERITY = re.compile(r"\((minor|major)\)$")
_UNFINISHED_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\(?:u[0-9a-f]{0,3})?$")
_CONTEXTS = 40, 12, 4  # So many characters on each side of a line break are looked for.


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _checksum(texts: Sequence[str]) -> str:
    return f"{zlib.crc32(_without_spaces(''.join(texts)).encode()):08x}"


def _gap(before: str, after: str, known: str) -> str:
    """What stood between `before` and `after` until an editor wrapped the line: a space, or "".

    Editors break lines at spaces, after hyphens and inside long words. `known` is the present
    translation, which shows which it was unless the reviewer has changed that very place.
    """
    if _UNFINISHED_ESCAPE.search(before[-_CONTEXTS[0] :]):
        return ""
    for size in _CONTEXTS:
        for gap in (" ", ""):
            if before[-size:] + gap + after[:size] in known:
                return gap
    return "" if re.fullmatch(r"\w-\w", before[-2:] + after[:1]) else " "


def _unwrapped(wrapped: str, targets: Sequence[str]) -> list[str | None]:
    """Parse a draft note's JSON list of texts, which an editor may have wrapped over lines."""
    text, *lines = (line.strip() for line in wrapped.split("\n"))
    known = json.dumps(list(targets))
    for line in lines:
        text += _gap(text, line, known) + line
    texts: list[str | None] = json.loads(text, strict=False)
    return texts


def _continues(words: str, line: str, texts: Sequence[str]) -> bool:
    """Whether `line` is the wrapped rest of a note's `words` to check, which occur in `texts`."""
    last, line = _without_spaces(words.rpartition("|")[2]), _without_spaces(line)
    if not line:
        return False
    if not last or line.startswith("|"):  # The line was broken at a separator.
        return True
    if _SEVERITY.search(last):  # The last span was complete.
        return False
    span = last + _SEVERITY.sub("", line.partition("|")[0])
    return any(span in _without_spaces(text) for text in texts)


def _end_of_note(note: re.Match[str], texts: Sequence[str]) -> int:
    """Where a score note ends, with any lines onto which its words to check were wrapped."""
    end, words = note.end(), note["words"]
    if words is None:
        return end
    for line in note.string[end:].split("\n")[1:]:
        if not _continues(words, line, texts):
            break
        end, words = end + 1 + len(line), words + line
    return end


def _blanked(text: str, start: int, end: int) -> str:
    """Remove `text[start:end]` except for its line breaks, so that the lines keep their numbers."""
    return text[:start] + "\n" * text.count("\n", start, end) + text[end:]


class Draft(NamedTuple):
    """The translations that a unit's rows had when they were sent for review."""

    texts: Sequence[str | None] = ()  # None for a row that was not sent.
    checksum: str = ""  # Of the sources that they translated. Older notes have none.
    # The checksum of each translation that was last sent in place of its first draft.
    resent: Sequence[str] = ()
    has_other_source: bool = False  # Whether the unit's sources have changed since it was sent.

    def of_row(self, index: int) -> str | None:
        return self.texts[index] if index < len(self.texts) else None

    def unless_outdated(self, sources: Sequence[str], is_pending: bool) -> "Draft":
        """This draft, or an empty one if its unit awaits review and now has other `sources`.

        Tools such as msgmerge carry comments over to a changed source.
        """
        if not self.checksum or self.checksum == _checksum(sources):
            return self
        return Draft() if is_pending else self._replace(has_other_source=True)

    def with_rows(
        self, sources: Sequence[str], targets: Sequence[str], sent: Sequence[bool]
    ) -> "Draft":
        """The draft after these rows are sent. A text from an earlier round of review stays."""
        texts = [self.of_row(index) for index in range(len(targets))]
        resent = []
        for index, (target, is_sent) in enumerate(zip(targets, sent, strict=True)):
            if is_sent and texts[index] is None:
                texts[index] = target
            was_resent = _checksum([target]) in self.resent
            if (is_sent or was_resent) and not is_same_text(texts[index] or "", target):
                resent.append(_checksum([target]))
        return Draft(texts, _checksum(sources), resent)

    def is_upheld(self, index: int, target: str, is_confirmed: bool) -> bool:
        """Whether a reviewer has confirmed a row's translation as it was sent."""
        draft = self.of_row(index)
        if draft is None or not is_confirmed or self.has_other_source:
            return False
        return _checksum([target]) in self.resent or is_same_text(draft, target)

    def post_edit(self, index: int, target: str, is_confirmed: bool) -> str:
        """A row's target if a reviewer has corrected or confirmed it, or else an empty string."""
        draft = self.of_row(index)
        if draft is None or (is_same_text(draft, target) and not is_confirmed):
            return ""
        return target

    @property
    def lines(self) -> list[str]:
        """The lines of the draft's note. The texts are in ASCII JSON, which suits any encoding."""
        lines = [f"{_DRAFT_MARK} {json.dumps(list(self.texts))}"] if self.texts else []
        if self.checksum:
            lines.append(f"{_SOURCE_MARK} {self.checksum}")
        if self.resent:
            lines.append(f"{_RESENT_MARK} {' '.join(self.resent)}")
        return lines


class Comments(NamedTuple):
    """A unit's comments, sorted into mtqe's notes and what people wrote."""

    others: Sequence[str]  # What is left of each line without mtqe's notes.
    scores: Sequence[ScoreNote] = ()
    draft: Draft = Draft()

    @classmethod
    def parse(cls, lines: Sequence[str], targets: Sequence[str]) -> Self:
        """Sort lines of comments, without their markup. `targets` are the unit's translations."""
        if "mtqe" not in (text := "\n".join(lines)):
            return cls(lines)
        draft, scores = Draft(), []
        if found := list(_DRAFT_NOTE.finditer(text)):
            note = found[-1]  # An earlier one may be among a score note's words to check.
            with suppress(ValueError):
                resent = (note["resent"] or "").split()
                draft = Draft(_unwrapped(note["texts"], targets), note["checksum"] or "", resent)
                text = _blanked(text, *note.span())
        texts = [*targets, *filter(None, draft.texts)]
        while match := _SCORE_NOTE.search(text):
            label = " ".join((match["label"] or "").split())
            higher_is_better = match["better"] == "higher" if match["better"] else None
            scores.append(ScoreNote(match["score"], label, higher_is_better))
            text = _blanked(text, match.start(), _end_of_note(match, texts))
        return cls(text.split("\n"), scores, draft)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The comments of a unit that has several, each of which was parsed by itself."""
        return cls(
            [line for part in parts for line in part.others],
            [score for part in parts for score in part.scores],
            next((part.draft for part in parts if part.draft.texts), Draft()),
        )

    @property
    def has_notes(self) -> bool:
        return bool(self.scores or self.draft.texts)

    def score_notes(self, rows: int, finder: ColumnFinder) -> Sequence[ScoreNote | None]:
        """The score of each of a unit's rows, if every row has one. A score is never a label."""
        if finder.wants_labels or len(self.scores) != rows:
            return [None] * rows
        return self.scores

    def require_readable_draft(self, line: int, finder: ColumnFinder) -> None:
        """When labels are read, refuse a damaged draft note, whose correction would be lost."""
        if not finder.wants_labels or self.draft.texts:
            return
        if any(other.lstrip().startswith(_DRAFT_MARK) for other in self.others):
            raise finder.error(
                line,
                f"has a damaged `{_DRAFT_MARK}` note, so its correction cannot be read. "
                "Restore the note from the file that was sent out, or delete it.",
            )

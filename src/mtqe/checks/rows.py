"""Making segments from the rows of a file or from lists, and identifying their languages."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mtqe.checks.flags import prose
from mtqe.checks.language_id import common_languages, identify, majority_language
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats.options import LANG_PAIR
from mtqe.formats.rows import LONGEST_SEGMENT, Record, Row
from mtqe.languages import UNSTATED, Languages, languages_of, plain_pair
from mtqe.texts.segment import Place, Segment

if TYPE_CHECKING:
    from mtqe.checks.glossary import Glossary

_SAMPLE_ROWS = 300  # A file's languages are identified from this many rows.


class _Identified(NamedTuple):
    """The languages of most rows, and any target languages that many of the rows are in."""

    languages: Languages = UNSTATED
    common_targets: frozenset[str] = frozenset()


def _identified(sample: Sequence[Segment], stated: Languages = UNSTATED) -> _Identified:
    """Identify the languages that are not `stated` from a sample of the segments."""
    source, target = stated
    common_targets: frozenset[str] = frozenset()
    if not source:
        source = majority_language(prose(one.source[:LONGEST_SEGMENT]) for one in sample)
    if not target:
        translations = [prose(one.translation[:LONGEST_SEGMENT]) for one in sample]
        target, common_targets = majority_language(translations), common_languages(translations)
    return _Identified(Languages(source, target), common_targets)


def _rows_without_lang_pair(records: Iterator[Record]) -> Iterator[Row]:
    with suppress(UserError):  # The job reports a bad row, once it has got that far.
        yield from (
            row for record in records for row in record.rows if not row.get(LANG_PAIR).strip()
        )


def _file_languages(records: Iterator[Record], stated: Languages) -> _Identified:
    """Identify the unstated languages from a random sample, as a file may be sorted by them."""
    rng = Random(0)
    # A file that states one of its languages holds one pair, so its beginning will do.
    most_rows = 2 * _SAMPLE_ROWS if any(stated) else None
    candidates = islice(_rows_without_lang_pair(records), most_rows)
    rows = heapq.nsmallest(_SAMPLE_ROWS, candidates, key=lambda _: rng.random())
    return _identified([Segment(row.source, row.translation) for row in rows], stated)


@lru_cache(maxsize=256)
def languages_named(lang_pair: str | None, known: Languages = UNSTATED) -> Languages:
    """The languages that a pair's name stands for or, if it has none, those that are `known`."""
    if not lang_pair or not plain_pair(lang_pair):
        return known
    return languages_of(lang_pair) or UNSTATED


def _languages_of_candidates(segments: Sequence[Segment]) -> dict[str, _Identified]:
    """Identify the languages of the sources that have several translations, keyed by source.

    They are the languages of most such segments. A list may mix language pairs, so a source is
    left out unless one of its translations is in that target language.
    """
    by_source = defaultdict(list)
    for segment in dict.fromkeys(segments):
        by_source[segment.source].append(segment)
    candidates = [segment for group in by_source.values() if len(group) > 1 for segment in group]
    identified = _identified(Random(0).sample(candidates, min(_SAMPLE_ROWS, len(candidates))))
    if not all(identified.languages):
        return {}
    written_in = identify([prose(candidate.translation) for candidate in candidates])
    return {
        candidate.source: identified
        for candidate, tag in zip(candidates, written_in, strict=True)
        if tag == identified.languages.target
    }


def listed_segments(
    sources: Sequence[str], translations: Sequence[str], lang_pairs: Sequence[str | None]
) -> list[Segment]:
    """Make segments from aligned lists. Where a language pair is None, it is identified."""
    rows = list(zip(sources, translations, lang_pairs, strict=True))
    identified = _languages_of_candidates(
        [Segment(source, translation) for source, translation, name in rows if not plain_pair(name)]
    )
    segments = []
    for source, translation, name in rows:
        if plain_pair(name):
            segment = Segment(source, translation, languages_named(name), lang_pair=name)
        else:
            languages, common = identified.get(source, _Identified())
            segment = Segment(
                source, translation, languages, is_target_inferred=True, common_targets=common
            )
        segments.append(segment)
    return segments


class RowSource(Protocol):
    """Where some rows come from: a job's `Input`, or rows that are held in memory."""

    @property
    def lang_pair(self) -> str | None:
        """The default for rows that name no language pair."""

    @property
    def is_stream(self) -> bool:
        """Whether the rows can be read only once."""

    def read_again(self) -> Iterator[Record]: ...


class RowChecker:
    """Makes segments from the rows of one input, and holds the glossary to check them against.

    It identifies the languages that the input leaves unstated and, with `announces`, says which.
    """

    def __init__(
        self,
        job_input: RowSource,
        glossary: "Glossary | None" = None,
        announces: bool = True,
    ) -> None:
        self._lang_pair, self.glossary = job_input.lang_pair, glossary
        self._read_again = None if job_input.is_stream else job_input.read_again
        self._announces = announces
        self._completed = cache(self._complete)

    def _complete(self, stated: Languages) -> _Identified:
        """The `stated` languages, with any missing one identified from the whole input."""
        if all(stated) or not self._read_again:
            return _Identified(stated)
        identified = _file_languages(self._read_again(), stated)
        if identified.languages != stated and self._announces:
            source, target = (tag or "several languages" for tag in identified.languages)
            say(f"The rows are taken to be from {source} into {target}. If not, add --lang-pair.")
        return identified

    def segment(self, row: Row) -> Segment:
        """Make a row's segment, in the languages that the row, the user or the file gives it."""
        row_pair = row.get(LANG_PAIR).strip()
        stated = row.languages
        # Two separate language tags are preferred, since a joined pair can be ambiguous.
        name = None if row_pair and all(stated) else row_pair or self._lang_pair
        known, common = _Identified(stated) if name else self._completed(stated)
        return Segment(
            row.source,
            row.translation,
            languages_named(name, known),
            row.rules,
            Place(row.file, row.line, row.unit_id),
            lang_pair=name,
            is_target_inferred=not (plain_pair(name) or stated.target),
            common_targets=common,
        )

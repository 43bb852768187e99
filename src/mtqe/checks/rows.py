"""Checking the rows of a file or a list: which languages each is in, and its flags."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mtqe.checks.flags import Case, prose
from mtqe.checks.language_id import common_languages, identify, majority_language
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats.options import LANG_PAIR
from mtqe.formats.rows import LONGEST_SEGMENT, Record, Row
from mtqe.languages import UNSTATED, Languages, languages_of, plain_pair

if TYPE_CHECKING:
    from mtqe.checks.glossary import Glossary

_SAMPLE_ROWS = 300  # A file's languages are identified from this many rows.


class _Identified(NamedTuple):
    """The languages of most rows, and any target languages that many of the rows are in."""

    languages: Languages = UNSTATED
    common_targets: frozenset[str] = frozenset()


def _identified(sample: Sequence[Sequence[str]], stated: Languages = UNSTATED) -> _Identified:
    """Identify the languages that are not `stated`, from a sample of sources and translations."""
    sources, translations = (
        [] if tag else [prose(pair[side][:LONGEST_SEGMENT]) for pair in sample]
        for side, tag in enumerate(stated)
    )
    languages = Languages(
        stated.source or majority_language(sources),
        stated.target or majority_language(translations),
    )
    return _Identified(languages, common_languages(translations))


def _rows_without_lang_pair(records: Iterator[Record]) -> Iterator[Row]:
    with suppress(UserError):  # The job reports a bad row, once it has got that far.
        yield from (
            row for record in records for row in record.rows if not row.get(LANG_PAIR).strip()
        )


def _file_languages(records: Iterator[Record], stated: Languages) -> _Identified:
    """Identify the unstated languages from a random sample, as a file may be sorted by them."""
    rng = Random(0)
    # A file that states one of its languages holds one pair, so its beginning will do.
    among = islice(_rows_without_lang_pair(records), 2 * _SAMPLE_ROWS if any(stated) else None)
    rows = heapq.nsmallest(_SAMPLE_ROWS, among, lambda _: rng.random())
    return _identified([row.values for row in rows], stated)


@lru_cache(maxsize=256)
def languages_named(lang_pair: str | None, known: Languages = UNSTATED) -> Languages:
    """The languages that a pair's name stands for or, if it has none, those that are `known`."""
    return (languages_of(lang_pair or "") or UNSTATED) if plain_pair(lang_pair) else known


def _languages_of_candidates(pairs: Sequence[tuple[str, str]]) -> dict[str, _Identified]:
    """The languages of each source that has several translations, from those of most such rows.

    A list may mix language pairs, so a source needs a translation in the commonest language.
    """
    translations = defaultdict(list)
    for source, translation in dict.fromkeys(pairs):
        translations[source].append(translation)
    candidates = [
        (source, text) for source, own in translations.items() if len(own) > 1 for text in own
    ]
    sample = Random(0).sample(candidates, min(_SAMPLE_ROWS, len(candidates)))
    identified = _identified(sample)
    if not all(identified.languages):
        return {}
    written_in = identify([prose(translation) for _, translation in candidates])
    return {
        source: identified
        for (source, _), tag in zip(candidates, written_in, strict=True)
        if tag == identified.languages.target
    }


def listed_cases(pairs: Sequence[tuple[str, str]], names: Sequence[str | None]) -> list[Case]:
    """The cases of a list of pairs, each of which has the name of its language pair or None."""
    rows = list(zip(pairs, names, strict=True))
    identified = _languages_of_candidates([pair for pair, name in rows if not plain_pair(name)])
    cases = []
    for pair, name in rows:
        if plain_pair(name):
            cases.append(Case(pair, languages_named(name), lang_pair=name))
        else:
            languages, common = identified.get(pair[0], _Identified())
            cases.append(Case(pair, languages, is_identified=True, common_targets=common))
    return cases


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
    """Knows how to check the rows of one input. It identifies the languages left unstated."""

    def __init__(
        self,
        job_input: RowSource,
        glossary: "Glossary | None" = None,
        announces: bool = True,
    ) -> None:
        self._lang_pair, self.glossary = job_input.lang_pair, glossary
        self._read_again = None if job_input.is_stream else job_input.read_again
        self._announces = announces
        self._filled = cache(self._fill)

    def _fill(self, stated: Languages) -> _Identified:
        if all(stated) or not self._read_again:
            return _Identified(stated)
        identified = _file_languages(self._read_again(), stated)
        if identified.languages != stated and self._announces:
            source, target = (tag or "several languages" for tag in identified.languages)
            say(f"The rows are taken to be from {source} into {target}. If not, add --lang-pair.")
        return identified

    def case(self, row: Row) -> Case:
        row_pair = row.get(LANG_PAIR).strip()
        stated = row.languages
        # Two separate language tags are preferred, since a joined pair can be ambiguous.
        name = None if row_pair and all(stated) else row_pair or self._lang_pair
        source, translation = row.values
        known, common = _Identified(stated) if name else self._filled(stated)
        languages = languages_named(name, known)
        is_identified = not (plain_pair(name) or stated.target)
        return Case((source, translation), languages, row.rules, name, is_identified, common)

"""Text in, estimates out, in the same order."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from mtqe.ahead import Ahead
from mtqe.data.cells import check_length
from mtqe.errors import UserError
from mtqe.scoring.cache import Cached
from mtqe.scoring.engine import Engine
from mtqe.scoring.estimate import Estimate
from mtqe.scoring.stream import LARGEST_CHUNK
from mtqe.scoring.verdicts import Verdicts, require_lang_pair

LangPairs = str | Iterable[str | None] | None


def _segments(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str):
        raise UserError(f"{name} must be a list of strings, not one string.")
    segments = list(texts)
    for index, segment in enumerate(segments):
        if not isinstance(segment, str):
            raise UserError(f"{name}[{index}] is {segment!r}, not a string.")
        check_length(segment, place=f"The pair at index {index}")
        try:
            segment.encode()
        except UnicodeEncodeError:
            raise UserError(f"{name}[{index}] holds half of a surrogate pair.") from None
    return segments


class Scorer:
    """A loaded model. Get one from `mtqe.load`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._verdicts = engine, Verdicts(engine.about)

    @property
    def label(self) -> str:
        """The name of what the scores estimate, such as `hter`."""
        return self._engine.about.label.name

    @property
    def higher_is_better(self) -> bool | None:
        """None for a TransQuest model, which does not say."""
        return self._engine.about.label.higher_is_better

    def _lang_pairs(self, given: LangPairs, rows: int) -> list[str | None]:
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        names: list[Any] = [given] * rows if is_one else list(given)  # type: ignore[arg-type]
        if len(names) != rows:
            raise UserError(f"There are {rows} sources but {len(names)} language pairs.")
        for name in names[:1] if is_one else names:
            require_lang_pair(name, self._engine.about)
        return names

    def score(
        self, sources: Iterable[str], translations: Iterable[str], *, lang_pair: LangPairs = None
    ) -> list[Estimate]:
        """One estimate for each source and its translation.

        `lang_pair` is one for all rows, or one for each. Where it is None, it is identified.
        """
        sources = _segments(sources, "sources")
        translations = _segments(translations, "translations")
        if len(sources) != len(translations):
            raise UserError(
                f"There are {len(sources)} sources but {len(translations)} translations."
            )
        pairs = list(zip(sources, translations, strict=True))
        lang_pairs = self._lang_pairs(lang_pair, len(pairs))
        chunks = (pairs[at : at + LARGEST_CHUNK] for at in range(0, len(pairs), LARGEST_CHUNK))
        with closing(Ahead(map(Cached(self._engine).start, chunks), self._engine.ahead)) as coming:
            estimates = [estimate for pending in coming for estimate in pending()]
        return list(map(self._verdicts.added, estimates, pairs, lang_pairs))

"""Which pairs are kept. Pairs are compared in lower case, with their punctuation split off."""

import hashlib
from collections.abc import Iterable

from pydantic import Field, PositiveInt

from mtqe.config import Settings
from mtqe.pretrain.words import overlap, split

REASONS = ("empty", "leak", "length", "ratio", "overlap", "duplicate")
KEY_LENGTH = 24
_LONGEST_MEAN_WORD = 16  # Characters. Without it, one endless "word" would pass for a short line.


class FilterSettings(Settings):
    max_words: PositiveInt = 120
    max_ratio: float | None = Field(default=3.0, ge=1)
    max_overlap: float | None = Field(default=0.9, ge=0, le=1)
    drop_duplicates: bool = True


class Filters:
    def __init__(self, settings: FilterSettings, guarded_sources: Iterable[str]) -> None:
        self.settings = settings
        self._guarded = {split(source)[0] for source in guarded_sources}

    def judge(self, source: str, target: str) -> tuple[str | None, str]:
        """Why the pair is dropped, if it is, and a random-looking key that its duplicates share."""
        (source, source_words), (target, target_words) = split(source), split(target)
        digest = hashlib.blake2b(f"{source}\t{target}".encode(), digest_size=KEY_LENGTH // 2)
        return self._fault(source, target, source_words, target_words), digest.hexdigest()

    def _fault(
        self, source: str, target: str, source_words: list[str], target_words: list[str]
    ) -> str | None:
        limits = self.settings
        fewer, more = sorted((len(source_words), len(target_words)))
        if not fewer:
            return "empty"
        if source in self._guarded:
            return "leak"
        characters = max(len(source), len(target))
        if more > limits.max_words or characters > limits.max_words * _LONGEST_MEAN_WORD:
            return "length"
        if limits.max_ratio is not None and more > limits.max_ratio * fewer:
            return "ratio"
        if (
            limits.max_overlap is not None
            and overlap(source_words, target_words) > limits.max_overlap
        ):
            return "overlap"
        return None

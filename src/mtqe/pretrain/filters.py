"""Corpus filters. Pairs are compared in lower case, with their punctuation split off."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import Field, PositiveInt

from mtqe.config import Settings
from mtqe.texts.normalization import UNSPACED, UNSPACED_WORD, has_unspaced_script, plain

_NEEDLESS_SPACE = re.compile(f" (?:(?=[{UNSPACED}])|(?<=[{UNSPACED}] ))")
_WORD = re.compile(f"{UNSPACED_WORD}|[^ {UNSPACED}]+")


def _split_words(raw: str) -> tuple[str, list[str]]:
    """Returns the normalised text that the filters compare, and its words."""
    text = plain(raw)
    if has_unspaced_script(text):
        # Remove any spaces that a segmenter has put in, so that they make no difference.
        text = _NEEDLESS_SPACE.sub("", text)
        tokens = _WORD.findall(text)
    else:
        tokens = text.split()
    # `plain` has split off each punctuation mark, and those do not count as words.
    return text, [word for word in tokens if len(word) > 1 or word.isalnum()]


def word_overlap(source: list[str], target: list[str]) -> float:
    """The share of the shorter side's words that are also in the other."""
    shorter, longer = (source, target) if len(source) <= len(target) else (target, source)
    shared = set(longer)
    if has_unspaced_script(joined := "".join(longer)):
        # The other side may split the same text differently, so match substrings too.
        shared.update(word for word in shorter if word in joined and has_unspaced_script(word))
    return sum(map(shared.__contains__, shorter)) / len(shorter)


REASONS = ("empty", "leak", "length", "ratio", "overlap", "duplicate")
KEY_LENGTH = 24
_LONGEST_MEAN_WORD = 16  # In characters, so that one huge "word" does not count as a short line.

Tallies = Sequence[Counter[str]]  # For each corpus, the pairs read, kept and dropped by reason.


class FilterSettings(Settings):
    max_words: PositiveInt = 120
    max_ratio: float | None = Field(default=3.0, ge=1)
    max_overlap: float | None = Field(default=0.9, ge=0, le=1)
    drop_duplicates: bool = True


class Filters:
    """Drops pairs that are empty, too long, lopsided or copied, or whose source is guarded."""

    def __init__(self, settings: FilterSettings, guarded_sources: Iterable[str]) -> None:
        self.settings = settings
        self._guarded = {_split_words(source)[0] for source in guarded_sources}

    def check(self, source: str, target: str) -> tuple[str | None, str]:
        """Returns the reason to drop the pair, or None, and a hash that its duplicates share."""
        (source, source_words), (target, target_words) = _split_words(source), _split_words(target)
        digest = hashlib.blake2b(f"{source}\t{target}".encode(), digest_size=KEY_LENGTH // 2)
        limits = self.settings
        fewer, more = sorted((len(source_words), len(target_words)))
        characters = max(len(source), len(target))
        reason = None
        if not fewer:
            reason = "empty"
        elif source in self._guarded:
            reason = "leak"
        elif more > limits.max_words or characters > limits.max_words * _LONGEST_MEAN_WORD:
            reason = "length"
        elif limits.max_ratio is not None and more > limits.max_ratio * fewer:
            reason = "ratio"
        elif (
            limits.max_overlap is not None
            and word_overlap(source_words, target_words) > limits.max_overlap
        ):
            reason = "overlap"
        return reason, digest.hexdigest()

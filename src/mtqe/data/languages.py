"""Language pairs as people write them."""

import re
from functools import lru_cache

_TAG = r"[a-z]{2,3}(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*"
_PAIRS = (r"(\w+)-(\w+)", rf"({_TAG})-({_TAG})", r"(\w+-\w+)-(\w+-\w+)")


def split_pair(pair: str) -> tuple[str, str] | None:
    """From `en-de`, `en_US-de` or `en-US-de-DE`."""
    match = next(filter(None, (re.fullmatch(pattern, pair) for pattern in _PAIRS)), None)
    return (match[1], match[2]) if match else None


@lru_cache(maxsize=256)
def plain_pair(pair: str | None) -> str:
    """`en-de` for `EN_us-DE`. What is not a pair stays a name of its own."""
    pair = (pair or "").strip()
    if languages := split_pair(pair):
        pair = "-".join(re.split("[-_]", language)[0] for language in languages)
    return pair.lower()

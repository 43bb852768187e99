"""Keeping the secrets of a recipe's URLs apart from the recipe, so that nothing stores them.

As a recipe is loaded, `https://host/corpus.gz?token=abc` becomes `https://host/corpus.gz?***`.
The whole URL goes into an environment variable, which the ranks inherit, and only code that is
about to send a request asks for it.
"""

import hashlib
import os
import re
from collections.abc import Callable
from itertools import count
from typing import Any

from mtqe.errors import UserError
from mtqe.redaction import MASK, masked

_VARIABLE_PREFIX = "MTQE_HIDDEN_URL_"
_URL = re.compile(r"\s*[A-Za-z][\w+.-]*://")
# URLs that differ only in their secrets are told apart by a number after the mask.
_MASKED_URL = re.compile(rf"://{re.escape(MASK)}\d*@|\?{re.escape(MASK)}\d*$")


def map_urls(change: Callable[[str], str], values: Any) -> Any:
    """Apply `change` to each URL in nested dicts and lists."""
    if isinstance(values, dict):
        return {key: map_urls(change, value) for key, value in values.items()}
    if isinstance(values, list):
        return [map_urls(change, value) for value in values]
    return change(values) if isinstance(values, str) and _URL.match(values) else values


def _variable(masked_url: str) -> str:
    """The name of the environment variable that holds the whole of this masked URL."""
    return _VARIABLE_PREFIX + hashlib.sha256(masked_url.encode()).hexdigest()[:16].upper()


def hidden(values: Any) -> Any:
    """Mask the secrets of the URLs in nested dicts and lists, and keep them for `revealed`."""
    present = repr(values)  # A stored recipe's masks must not come to stand for other URLs.

    def hide(url: str) -> str:
        if _MASKED_URL.search(url) or masked(url) == url:
            return url
        for number in count(1):  # Find the mask that this URL has already, or else a free one.
            candidate = masked(url, MASK if number == 1 else f"{MASK}{number}")
            known = os.environ.get(_variable(candidate))
            if known == url or (known is None and repr(candidate) not in present):
                break
        os.environ[_variable(candidate)] = url
        return candidate

    return map_urls(hide, values)


def revealed(url: str) -> str:
    """The whole URL that a masked one stands for. Any other is unchanged."""
    if not _MASKED_URL.search(url):
        return url
    if whole := os.environ.get(_variable(url)):
        return whole
    raise UserError(f"{url} was stored without its secret. Give the whole URL in its place.")


def environment() -> dict[str, str]:
    """The variables that a process on another machine needs to reveal this one's URLs."""
    return {name: url for name, url in os.environ.items() if name.startswith(_VARIABLE_PREFIX)}

"""Taking the secrets out of URLs: a user and password, and a query, which may hold a token."""

import re
import sys
import traceback
from types import TracebackType

MASK = "***"

# A password may hold a slash, as AWS keys do. A path object turns `https://` into `https:/`.
_USER = re.compile(
    r"(?i)(?P<scheme>://|\b(?:https?|s3):/(?!/))(?:[^/:@\[]*:(?!\d+(?:[/?#]|$))[^?]*|[^/?]*)@"
)
# Arrow's options for S3, which say only where the bucket is.
_S3_OPTION = r"(?:endpoint_override|region|scheme|allow_bucket_creation|allow_bucket_deletion)"
# The switches with which hosts send a file itself in place of its page.
_FILE_SWITCH = r"(?:download|raw|dl)=(?:true|1)"
_HARMLESS_QUERY = re.compile(rf"(?:(?:{_S3_OPTION}=[^&@]*|{_FILE_SWITCH})(?:&|$))*")


def masked(url: str, mask: str = MASK) -> str:
    """A URL with `mask` in place of its user and password, and of its query."""
    address, _, query = _USER.sub(rf"\g<scheme>{mask}@", url).partition("?")
    if not query:
        return address
    return f"{address}?{query if _HARMLESS_QUERY.fullmatch(query) else mask}"


def bare(url: str) -> str:
    """A URL without its user, password and query."""
    return _USER.sub(r"\g<scheme>", url).partition("?")[0]


def _redacted_word(match: re.Match[str]) -> str:
    """A word of a message, masked if it is a URL. Any punctuation after the URL is kept."""
    word = match[0].rstrip(".,:;'\")]}>?")
    path, _, query = word.partition("?")
    # HTTP libraries also quote a path and its query without the host.
    if ":/" in path or "=" in query:
        return masked(word) + match[0].removeprefix(word)
    return match[0]


def redacted(text: str) -> str:
    """A message with the secrets of all its URLs masked."""
    return re.sub(r"\S+", _redacted_word, text)


def print_traceback(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """A `sys.excepthook` that prints the usual traceback, redacted."""
    sys.stderr.write(redacted("".join(traceback.format_exception(kind, error, trace))))

"""The ways that a command ends early without mtqe being at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from mtqe.redaction import redacted


class UserError(ValueError):
    """A mistake in a file, a setting or an argument. The message names the cause and the cure."""

    def __init__(self, *messages: object) -> None:
        super().__init__(*(redacted(str(message)) for message in messages))


class Stopped(KeyboardInterrupt):
    """A run stopped because it was asked to. The message says how to resume it."""


class NodeFailed(RuntimeError):
    """Another process of the run crashed or was killed. The message says where its log is."""


_EXTRAS = {
    "registry": ("mlflow", "sqlalchemy"),
    "train": ("aiohttp", "deepspeed", "psutil", "webdataset"),
    "tune": ("optuna", "ray", "sklearn"),
}


def first_line(error: BaseException) -> str:
    """A library's error, shortened to fit into a one-line message, and redacted."""
    return redacted(str(error).strip().partition("\n")[0])[:200]


@contextmanager
def explaining_missing_extras() -> Iterator[None]:
    """Turn the failed import of an optional library into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        for extra, libraries in _EXTRAS.items():
            if error.name in libraries:
                advice = f"Install mtqe with its `{extra}` extra."
                raise UserError(f"This needs {error.name}. {advice}") from None
        raise

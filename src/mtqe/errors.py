"""The ways that a command ends early without mtqe being at fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mtqe.redaction import redacted

# The distribution mtqe-light keeps its own copy of this package in a folder of that name.
IS_LIGHT = Path(__file__).parents[1].name == "mtqe_light"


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


def needs_full_install(subject: str, alternative: str = "") -> UserError:
    """The error for what mtqe-light cannot do."""
    advice = f"Install mtqe itself, and run `mtqe` in place of `mtqe-light`. {alternative}"
    return UserError(
        f"{subject} is not part of mtqe-light, which has only the rules. {advice}".strip()
    )


@contextmanager
def explaining_missing_extras() -> Iterator[None]:
    """Turn the failed import of an optional library into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if IS_LIGHT:
            raise needs_full_install(f"The library {error.name}") from None
        for extra, libraries in _EXTRAS.items():
            if error.name in libraries:
                advice = f"Install mtqe with its `{extra}` extra."
                raise UserError(f"This needs {error.name}. {advice}") from None
        raise

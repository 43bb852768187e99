"""Checking a command's outputs before it starts, so that none replaces what the user needs."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mtqe.errors import UserError
from mtqe.files import require_writable
from mtqe.formats import STANDARD_INPUT
from mtqe.formats.text import is_replaceable, is_standard_output

# The files of mtqe's models, and of the Hugging Face and TransQuest folders that they build on.
_MODEL_FILE = re.compile(
    r"(model|model_args|tokenizer|added_tokens|special_tokens_map|vocab|(\w+_)?config)\.json"
    r"|(vocab|merges)\.txt|.+\.(safetensors|bin|model|spm|index\.json)"
)
_WEIGHTS = "*.safetensors", "pytorch_model*.bin", "members/*/*.safetensors"


def is_same_file(output: Path, other: Path) -> bool:
    """Whether both are one file, even through a link, in another letter case or as `< FILE`."""
    with suppress(OSError):
        status = os.fstat(0) if other == STANDARD_INPUT else other.stat()
        return output.is_file() and os.path.samestat(output.stat(), status)
    return os.path.realpath(output) == os.path.realpath(other)


def _is_part_of_a_model(path: Path) -> bool:
    """Whether a file belongs to any model, since the one in use may build on another folder."""
    return path.is_file() and any(
        _MODEL_FILE.fullmatch(file.name) and any(file.parent.glob(weights))
        for file in (path, path.resolve())
        for weights in _WEIGHTS
    )


def require_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be written, or would replace an input, a model or each other.

    `outputs` has all that a command writes, with `STANDARD_OUTPUT` if it prints its results, and
    None for an optional one that was not asked for.
    """
    wanted = list(filter(None, outputs))
    files = [output for output in wanted if not is_standard_output(output)]
    if len(wanted) - len(files) > 1:
        raise UserError("Two outputs would go to standard output. Name a file for one of them.")
    to_keep = list(inputs)
    for output in files:
        if any(is_same_file(output, path) for path in to_keep):
            raise UserError(
                f"Writing {output} would overwrite an input or another output. Choose another name."
            )
        if _is_part_of_a_model(output):
            raise UserError(
                f"Writing {output} would overwrite a model's file. Choose another name."
            )
        if output.is_dir():
            raise UserError(f"{output} is a folder. Name a file to write.")
        if is_replaceable(output):
            require_writable(output.parent)
        to_keep.append(output)

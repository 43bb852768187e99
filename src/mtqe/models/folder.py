"""The model folder: `model.json`, safetensors and the tokenizer. It is written once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from mtqe.config import Settings, explain
from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.files import atomically, read_versioned, sha256

FORMAT = 1
DESCRIPTION_FILE = "model.json"

Kind = Literal["predictor", "predictor-estimator", "mono", "siamese"]


class Description(Settings):
    """The content of `model.json`."""

    format: int
    kind: Kind
    architecture: dict[str, Any]  # Each kind checks its own.
    label: Label | None
    files: dict[str, str]
    provenance: dict[str, Any]


def describe(folder: Path) -> Description:
    """Read `model.json`, and check that the files are those that it lists."""
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        if (folder / "model" / DESCRIPTION_FILE).is_file():
            raise UserError(f"{folder} is a run's folder. Its model is {folder / 'model'}.")
        reason = f"it has no {DESCRIPTION_FILE}" if folder.exists() else "it does not exist"
        raise UserError(f"{folder} is not a model folder: {reason}.")
    with strictly(folder):
        description = Description.model_validate(read_versioned(path, FORMAT))
    for name, checksum in description.files.items():
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing.")
        if sha256(folder / name) != checksum:
            raise UserError(f"{folder / name} has been changed or cut short since it was saved.")
    return description


@contextmanager
def strictly(folder: Path) -> Iterator[None]:
    """Around the reading of a description, and of weights into the network that it describes."""
    try:
        yield
    except ValidationError as error:
        raise UserError(f"{folder / DESCRIPTION_FILE} is damaged: {explain(error)}") from None
    except RuntimeError as error:
        if "state_dict" not in str(error):
            raise
        raise UserError(f"The weights in {folder} do not fit {DESCRIPTION_FILE}.") from None


def write(
    folder: Path,
    kind: Kind,
    architecture: Settings,
    label: Label | None,
    files: Mapping[str, bytes],
    provenance: Mapping[str, Any],
) -> None:
    with atomically(folder) as scratch:
        scratch.mkdir()
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        description = Description(
            format=FORMAT,
            kind=kind,
            architecture=architecture.model_dump(mode="json"),
            label=label,
            files={name: sha256(scratch / name) for name in sorted(files)},
            provenance=dict(provenance),
        )
        text = description.model_dump_json(indent=2) + "\n"
        (scratch / DESCRIPTION_FILE).write_text(text, encoding="utf-8")

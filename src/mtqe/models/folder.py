"""The write-once model folder: `model.json` with any calibration, weights and the tokenizer."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from mtqe.config import Settings, validation_message
from mtqe.errors import UserError
from mtqe.files import atomically, read_versioned, sha256
from mtqe.labels.scale import Label

FORMAT = 3
DESCRIPTION_FILE = "model.json"

Kind = Literal["predictor", "predictor-estimator", "mono", "siamese", "ensemble"]
Files = Mapping[str, bytes | Path]  # Contents, or files to copy, by name in the folder.
NO_FILES: Files = {}


class Guarantee(Settings):
    """With this `confidence`, a share of at most `risk` of the accepted rows are mistakes.

    A mistake is a label `worse_than` this or, if that is None, a major error.
    """

    worse_than: float | None
    risk: float
    confidence: float
    label: str | None = None  # The label of `worse_than`, if it is not the model's.


class CalibrationFit(Settings):
    """The interval and the acceptance threshold fitted on one set of rows."""

    rows: int
    # Half the width of a score's prediction interval, or None if the rows had another label.
    margin: float | None
    # Better scores are accepted or, for a guarantee about major errors, lower risks. With None, no
    # row is.
    threshold: float | None

    def accepts(self, value: float, sign: int) -> bool:
        return self.threshold is not None and sign * value > sign * self.threshold


class Calibration(Settings):
    precision: str
    coverage: float
    promise: Guarantee | None
    overall: CalibrationFit
    by_lang_pair: dict[str, CalibrationFit]
    data: str  # A fingerprint of the rows.


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    """Turn an invalid `model.json`, or weights that do not fit it, into a `UserError`."""
    try:
        yield
    except ValidationError as error:
        raise UserError(
            f"{folder / DESCRIPTION_FILE} is damaged: {validation_message(error)}"
        ) from None
    except RuntimeError as error:
        if "state_dict" not in str(error):
            raise
        raise UserError(f"The weights in {folder} do not fit {DESCRIPTION_FILE}.") from None


class Description(Settings):
    """The content of `model.json`."""

    format: int
    kind: Kind
    architecture: dict[str, Any]  # Each kind of model validates this with its own class.
    label: Label | None
    files: dict[str, str]  # Each file's SHA-256.
    provenance: dict[str, Any]
    calibration: Calibration | None = None

    @property
    def summary(self) -> str:
        """The model's kind and label, as in `mono, for hter`."""
        return f"{self.kind}, for {self.label.name}" if self.label else self.kind

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reporting_damage(folder):
            return cls.model_validate(read_versioned(folder / DESCRIPTION_FILE, FORMAT))


def read_verified(folder: Path) -> Description:
    """Read `model.json`, and verify the checksum of each file that it lists."""
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        reason = f"it has no {DESCRIPTION_FILE}" if folder.exists() else "it does not exist"
        raise UserError(f"{folder} is not a model folder: {reason}.")
    description = Description.read(folder)
    for name, checksum in description.files.items():
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing.")
        if sha256(folder / name) != checksum:
            raise UserError(f"{folder / name} has been changed or cut short since it was saved.")
    return description


@dataclass(frozen=True)
class ModelFolder:
    """A model on disk. In an ensemble, some of its files may lie in another member's folder."""

    folder: Path
    description: Description
    files: Mapping[str, Path]

    @classmethod
    def at(cls, folder: Path) -> Self:
        description = read_verified(folder)
        return cls(folder, description, {name: folder / name for name in description.files})

    @property
    def content_hash(self) -> str:
        """The hash of `model.json`, which holds that of every other file."""
        return sha256(self.folder / DESCRIPTION_FILE)

    def file(self, name: str) -> Path:
        if name not in self.files:
            raise UserError(f"{self.folder / DESCRIPTION_FILE} is damaged: it lists no {name}.")
        return self.files[name]


def write_folder(
    folder: Path,
    kind: Kind,
    architecture: Settings | dict[str, Any],
    label: Label | None,
    files: Files,
    provenance: Mapping[str, Any],
    calibration: Calibration | None = None,
) -> None:
    with atomically(folder) as scratch:
        scratch.mkdir()
        for name, content in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, scratch / name)
            else:
                (scratch / name).write_bytes(content)
        description = Description(
            format=FORMAT,
            kind=kind,
            architecture=to_jsonable_python(architecture),
            label=label,
            files={name: sha256(scratch / name) for name in sorted(files)},
            provenance=dict(provenance),
            calibration=calibration,
        )
        text = description.model_dump_json(indent=2) + "\n"
        (scratch / DESCRIPTION_FILE).write_text(text, encoding="utf-8")


def copy_folder(stored: ModelFolder, folder: Path, calibration: Calibration) -> None:
    """Copy a model to a new folder, with this calibration."""
    old = stored.description
    write_folder(
        folder, old.kind, old.architecture, old.label, stored.files, old.provenance, calibration
    )

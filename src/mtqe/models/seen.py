"""Hashes of the sources in a model's train and dev sets, so that it is never measured on them.

Rows are matched by source alone, as they are when dev is kept apart from train.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from mtqe.errors import UserError
from mtqe.labels.labelled import LabelledPairs
from mtqe.models.folder import DESCRIPTION_FILE, Description, ModelFolder
from mtqe.texts.normalization import source_key

_SEEN_FILE = "seen.safetensors"
# This folder holds the file for each built-in model that lacks it, named by the fingerprint of the
# model's dev set. A model that was trained from a built-in one records that fingerprint too.
_SEEN_BY_BUILTIN = Path(__file__).with_name("seen_by_builtin")

Hashes = NDArray[np.uint64]


def hashes(sources: Iterable[str]) -> Hashes:
    keys = (source_key(source).encode() for source in sources)
    return np.frombuffer(b"".join(blake2b(key, digest_size=8).digest() for key in keys), "<u8")


def _union(parts: Iterable[Hashes]) -> Hashes:
    return np.unique(np.concatenate([hashes([]), *parts]))


def _without(rows: LabelledPairs, seen: Hashes, usage: str, notes: list[str]) -> LabelledPairs:
    """The rows whose source is not in `seen`. A note says how many were dropped, and why."""
    kept = rows.take(np.flatnonzero(~np.isin(hashes(rows.sources), seen)))
    if not len(kept):
        raise UserError(
            f"The model was {usage} the sources of all {len(rows):,} rows, so they would overstate "
            "its quality. Use rows with sources that it has not seen."
        )
    if len(kept) < len(rows):
        notes.append(
            f"{len(rows) - len(kept):,} of {len(rows):,} rows are left out, since the model was "
            f"{usage} their sources"
        )
    return kept


@dataclass(frozen=True)
class SeenSources:
    """The sources that a model was trained on (`train`) or selected on (`dev`)."""

    train: Hashes = field(default_factory=lambda: hashes([]))
    dev: Hashes = field(default_factory=lambda: hashes([]))
    whole_sets: frozenset[str] = frozenset()  # Dev set fingerprints, for models without hashes.

    @classmethod
    def of_models(cls, models: Iterable[ModelFolder]) -> Self:
        """Collect what these models, their members and the models that they started from saw."""
        files, fingerprints = [], set()
        for model in models:
            paths = [model.folder / DESCRIPTION_FILE, *model.files.values()]
            files += [path for path in paths if path.name == _SEEN_FILE]
            folders = (path.parent for path in paths if path.name == DESCRIPTION_FILE)
            for description in map(Description.read, folders):
                fingerprints.update(description.provenance.get("seen", ()))
                if _SEEN_FILE not in description.files:
                    fingerprints.add(description.provenance.get("dev_fingerprint", ""))
        files += [path for path in _SEEN_BY_BUILTIN.iterdir() if path.stem in fingerprints]
        stored = list(map(load_file, files))
        train, dev = (_union(arrays[part] for arrays in stored) for part in ("train", "dev"))
        return cls(train, dev, frozenset(fingerprints - {""}))

    def adding(self, train: Iterable[str], dev: Iterable[str]) -> Self:
        return replace(
            self, train=_union([self.train, hashes(train)]), dev=_union([self.dev, hashes(dev)])
        )

    @property
    def files(self) -> dict[str, bytes]:
        return {_SEEN_FILE: save({"train": self.train, "dev": self.dev})}

    def drop_trained(self, rows: LabelledPairs, notes: list[str]) -> LabelledPairs:
        """Drop the rows that were trained on. The rest can be a dev set, even a second time."""
        return _without(rows, self.train, "trained on", notes)

    def drop_seen(self, rows: LabelledPairs, notes: list[str]) -> LabelledPairs:
        """Drop the rows that were trained or selected on, as calibration requires."""
        is_all_seen = self.whole_sets & {rows.fingerprint, *rows.contents}
        seen = hashes(rows.sources) if is_all_seen else _union([self.train, self.dev])
        return _without(rows, seen, "trained or chosen on", notes)

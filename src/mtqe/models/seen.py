"""The sources that trained a model or chose its weights, so that it is never measured on them.

A source stands for all of its translations, as it does where dev is kept apart from train.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from mtqe.data.labels import LabelledPairs
from mtqe.data.normalization import source_key
from mtqe.errors import UserError
from mtqe.models.folder import DESCRIPTION_FILE, Description, ModelFolder

SEEN_FILE = "seen.safetensors"
# That file for each built-in model that lacks it, by the fingerprint of its dev set. A model that
# was trained from one has that fingerprint too.
_KNOWN = Path(__file__).with_name("seen_by_builtin")

Hashes = NDArray[np.uint64]


def hashes(sources: Iterable[str]) -> Hashes:
    texts = (source_key(source).encode() for source in sources)
    return np.frombuffer(b"".join(blake2b(one, digest_size=8).digest() for one in texts), "<u8")


def _union(parts: Iterable[Hashes]) -> Hashes:
    return np.unique(np.concatenate([hashes([]), *parts]))


@dataclass(frozen=True)
class SeenSources:
    train: Hashes = field(default_factory=lambda: hashes([]))
    dev: Hashes = field(default_factory=lambda: hashes([]))
    whole_sets: frozenset[str] = frozenset()  # Fingerprints, from models without the file.

    @classmethod
    def by(cls, models: Iterable[ModelFolder]) -> Self:
        """With what their members saw, and the models that they were trained from."""
        files, sets = [], set()
        for model in models:
            own = [model.folder / DESCRIPTION_FILE, *model.files.values()]
            files += [path for path in own if path.name == SEEN_FILE]
            for one in (Description.read(p.parent) for p in own if p.name == DESCRIPTION_FILE):
                sets.update(one.provenance.get("seen", ()))
                if SEEN_FILE not in one.files:
                    sets.add(one.provenance.get("dev_fingerprint", ""))
        files += [path for path in _KNOWN.iterdir() if path.stem in sets]
        stored = list(map(load_file, files))
        train, dev = (_union(one[part] for one in stored) for part in ("train", "dev"))
        return cls(train, dev, frozenset(sets - {""}))

    def adding(self, train: Iterable[str], dev: Iterable[str]) -> Self:
        return replace(
            self, train=_union([self.train, hashes(train)]), dev=_union([self.dev, hashes(dev)])
        )

    @property
    def files(self) -> dict[str, bytes]:
        return {SEEN_FILE: save({"train": self.train, "dev": self.dev})}

    def untrained(self, rows: LabelledPairs, notes: list[str]) -> LabelledPairs:
        """For choosing weights, which rows may do more than once."""
        return _without(rows, self.train, "trained on", notes)

    def new(self, rows: LabelledPairs, notes: list[str]) -> LabelledPairs:
        """For a promise, which needs rows that have had no part in any choice."""
        if self.whole_sets & {rows.fingerprint, *rows.contents}:
            return _without(rows, hashes(rows.sources), "trained or chosen on", notes)
        return _without(rows, _union([self.train, self.dev]), "trained or chosen on", notes)


def _without(rows: LabelledPairs, seen: Hashes, how: str, notes: list[str]) -> LabelledPairs:
    kept = rows.take(np.flatnonzero(~np.isin(hashes(rows.sources), seen)))
    if not len(kept):
        raise UserError(
            f"The model was {how} the sources of all {len(rows):,} rows, so they would flatter it. "
            "Give rows that it has never met."
        )
    if len(kept) < len(rows):
        notes.append(
            f"{len(rows) - len(kept):,} of {len(rows):,} rows are left out, since the model was "
            f"{how} their sources"
        )
    return kept

"""A SOURCE model: a tokenizer, a predictor and, once fine-tuned, an estimator and its label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data.batches import Inputs, Layout, Pairs, sorted_batches
from mtqe.data.labels import Label
from mtqe.data.normalization import Normalization
from mtqe.data.ragged import Ints, Ragged
from mtqe.data.tokenizer import TOKENIZER_FILE, Tokenizer
from mtqe.models import folder as folders
from mtqe.models.estimator import Estimator, EstimatorSettings
from mtqe.models.predictor import Predictor, PredictorSettings
from mtqe.models.word_head import Outputs

# A file each, so that estimators on one frozen predictor have identical copies of it.
PREDICTOR_FILE = "predictor.safetensors"
ESTIMATOR_FILE = "estimator.safetensors"

WINDOW = 512  # Tokens a side. Positions have no end, but attention costs the length's square.


class Architecture(Settings):
    predictor: PredictorSettings
    estimator: EstimatorSettings | None = None
    words: bool = False  # Whether the estimator has a word head.
    normalization: Normalization  # For people to read: the tokenizer holds the rules themselves.


@dataclass(frozen=True)
class Qualities(Inputs):
    """What a predictor has already made of a batch of pairs."""

    vectors: Tensor
    layout: Layout

    @property
    def layouts(self) -> list[Layout]:
        return [self.layout]


class EncodedPairs:
    def __init__(self, sources: Ragged, targets: Ragged, places: Callable[[int], Ints]) -> None:
        self._sources, self._targets, self.places = sources, targets, places
        self._vectors: Tensor | None = None
        self.lengths = sources.lengths, targets.lengths
        self.too_long = (np.maximum(*self.lengths) > WINDOW).tolist()

    @torch.no_grad()
    def describe_once(self, predictor: Predictor, device: torch.device, dtype: torch.dtype) -> None:
        self._vectors = torch.empty(len(self._targets.values), predictor.quality_width, dtype=dtype)
        predictor.to(device)
        for rows, pairs in sorted_batches(self._sources, self._targets):
            vectors = predictor(pairs.to(device)).to("cpu", dtype)
            self._vectors[torch.from_numpy(self._targets.index(rows))] = vectors

    def batch(self, rows: Ints) -> Pairs | Qualities:
        if self._vectors is None:
            return Pairs.of(self._sources.take(rows), self._targets.take(rows))
        vectors = self._vectors.index_select(0, torch.from_numpy(self._targets.index(rows)))
        return Qualities(vectors, Layout.of(self._targets.lengths[rows]))


class PredictorEstimator(nn.Module):
    def __init__(self, predictor: Predictor, estimator: Estimator) -> None:
        super().__init__()
        self.predictor, self.estimator = predictor, estimator

    def forward(self, batch: Pairs | Qualities, words: bool = False) -> Outputs:
        if isinstance(batch, Pairs):
            batch = Qualities(self.predictor(batch), batch.target_layout)
        return self.estimator(batch.vectors, batch.layout, words)


@dataclass(frozen=True)
class SourceModel:
    tokenizer: Tokenizer
    normalization: Normalization
    predictor: Predictor
    estimator: Estimator | None = None
    label: Label | None = None

    @property
    def network(self) -> PredictorEstimator:
        assert self.estimator, "a predictor alone gives no scores"
        return PredictorEstimator(self.predictor, self.estimator)

    @property
    def marks_words(self) -> bool:
        return bool(self.estimator and self.estimator.words)

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> EncodedPairs:
        return EncodedPairs(
            self.tokenizer.encode(sources),
            self.tokenizer.encode(translations),
            lambda row: self.tokenizer.places(translations[row]),
        )

    def save(
        self, folder: Path, provenance: Mapping[str, Any], others: folders.Files = folders.NO_FILES
    ) -> None:
        parts = {PREDICTOR_FILE: self.predictor, ESTIMATOR_FILE: self.estimator}
        files = {name: save(part.state_dict()) for name, part in parts.items() if part}
        files[TOKENIZER_FILE] = self.tokenizer.serialized
        architecture = Architecture(
            predictor=self.predictor.settings,
            estimator=self.estimator.settings if self.estimator else None,
            words=self.marks_words,
            normalization=self.normalization,
        )
        kind: folders.Kind = "predictor-estimator" if self.estimator else "predictor"
        folders.write(folder, kind, architecture, self.label, {**files, **others}, provenance)

    @classmethod
    def load(cls, stored: folders.Stored, sibling: Self | None = None) -> Self:
        """A `sibling` has the same predictor and tokenizer, and lends them."""
        architecture = Architecture.model_validate(stored.description.architecture)
        if sibling:
            tokenizer, predictor = sibling.tokenizer, sibling.predictor
        else:
            tokenizer = Tokenizer(stored.file(TOKENIZER_FILE).read_bytes())
            predictor = Predictor(architecture.predictor, len(tokenizer)).eval()
            predictor.load_state_dict(load_file(stored.file(PREDICTOR_FILE)))
        estimator = None
        if architecture.estimator:
            estimator = Estimator(architecture.estimator, predictor).eval()
            estimator.mark_words(architecture.words)
            estimator.load_state_dict(load_file(stored.file(ESTIMATOR_FILE)))
        label = stored.description.label
        return cls(tokenizer, architecture.normalization, predictor, estimator, label)

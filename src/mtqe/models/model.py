"""What every kind of model offers to scoring and to fine-tuning."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from mtqe.data.labels import Label
from mtqe.data.ragged import Ints, by_token_budget
from mtqe.models.batches import INFERENCE_TOKENS, Inputs
from mtqe.models.folder import Files


class Encoded(Protocol):
    """Tokenised pairs."""

    @property
    def lengths(self) -> tuple[Ints, Ints]:
        """Of each pair's two sequences, where the first may be empty."""

    @property
    def too_long(self) -> Sequence[bool]:
        """Which pairs are longer than the model's window. An encoder's are cut to fit it."""

    @property
    def places(self) -> Callable[[int], Ints]:
        """The start and end in a row's translation of each token of its second sequence."""

    def batch(self, rows: Ints) -> Inputs: ...


class Vocabulary(Protocol):
    def spells(self, character: str) -> bool:
        """Whether it has tokens for this, other than the one for what is unknown."""


class Model(Protocol):
    @property
    def tokenizer(self) -> Vocabulary: ...

    @property
    def label(self) -> Label | None: ...

    @property
    def network(self) -> nn.Module:
        """From a batch to an output for each pair, which the label turns into a score."""

    @property
    def marks_words(self) -> bool:
        """Whether the network, called with `words=True`, gives each token's logits too."""

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> Encoded: ...


class TrainableModel(Model, Protocol):
    """One that can be trained."""

    def save(self, folder: Path, provenance: Mapping[str, Any], others: Files) -> None: ...


@torch.inference_mode()
def predict(
    network: nn.Module, pairs: Encoded, device: torch.device, tokens: int = INFERENCE_TOKENS
) -> NDArray[np.float64]:
    """In batches of like length, with the order restored."""
    batches = list(by_token_budget(*pairs.lengths, tokens))
    outputs = torch.cat([network(pairs.batch(rows).to(device)) for rows in batches])
    return outputs.cpu().double().numpy()[np.argsort(np.concatenate(batches))]


@torch.inference_mode()
def predict_words(
    network: nn.Module, pairs: Encoded, device: torch.device, tokens: int = INFERENCE_TOKENS
) -> tuple[NDArray[np.float64], list[NDArray[np.floating]]]:
    """The outputs, and each row's logits."""
    batches = list(by_token_budget(*pairs.lengths, tokens))
    found = (network(pairs.batch(rows).to(device), words=True) for rows in batches)
    outputs, logits = (torch.cat(parts).cpu() for parts in zip(*found, strict=True))
    order = np.concatenate(batches)
    each, back = np.split(logits.numpy(), np.cumsum(pairs.lengths[1][order])), np.argsort(order)
    return outputs.double().numpy()[back], [each[at] for at in back]

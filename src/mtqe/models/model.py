"""What every kind of model offers to scoring and to fine-tuning."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from mtqe.console import advance
from mtqe.data.labels import Label
from mtqe.data.ragged import Ints, by_token_budget
from mtqe.models.batches import INFERENCE_TOKENS, Inputs
from mtqe.models.folder import Files
from mtqe.models.heads import HEADS, concatenated


class Encoded(Protocol):
    """Tokenised pairs."""

    @property
    def lengths(self) -> tuple[Ints, Ints]:
        """Of each pair's two sequences, where the first may be empty."""

    @property
    def too_long(self) -> Sequence[bool]:
        """Which pairs are longer than the model's window. An encoder's are cut to fit it."""

    @property
    def offsets(self) -> Callable[[int], Ints]:
        """The start and end in a row's translation of each token of its second sequence."""

    def batch(self, rows: Ints) -> Inputs: ...


class Vocabulary(Protocol):
    def covers(self, character: str) -> bool:
        """Whether it has tokens for this, other than the one for what is unknown."""


class Model(Protocol):
    @property
    def tokenizer(self) -> Vocabulary: ...

    @property
    def label(self) -> Label | None: ...

    @property
    def network(self) -> nn.Module:
        """Takes a batch and gives its `Outputs`. The label puts their `score` in its units."""

    @property
    def heads(self) -> Sequence[str]:
        """The names of the network's outputs beside `score`."""

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> Encoded: ...


class TrainableModel(Model, Protocol):
    """One that can be trained."""

    def save(self, folder: Path, provenance: Mapping[str, Any], others: Files) -> None: ...


@torch.inference_mode()
def predict(
    network: nn.Module, pairs: Encoded, device: torch.device, tokens: int = INFERENCE_TOKENS
) -> dict[str, Any]:
    """Each output, in the pairs' order: an array or, of a per-token head, an array for each pair.

    Pairs of like length are batched together.
    """
    batches, found = by_token_budget(*pairs.lengths, tokens), []
    for rows in batches:
        found.append(network(pairs.batch(rows).to(device)))
        advance(len(rows))
    order = np.concatenate(batches)
    back, ends = np.argsort(order), np.cumsum(pairs.lengths[1][order])
    predictions: dict[str, Any] = {}
    for name, output in concatenated(found).items():
        if name in HEADS and HEADS[name].per_token:
            each = np.split(output.cpu().numpy(), ends)
            predictions[name] = [each[at] for at in back]
        else:
            predictions[name] = output.cpu().double().numpy()[back]
    return predictions

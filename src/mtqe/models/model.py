"""The interface that every kind of model offers to scoring and fine-tuning, and `predict`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from mtqe.console import advance
from mtqe.labels.scale import Label
from mtqe.models.batches import INFERENCE_TOKENS, Inputs
from mtqe.models.folder import Files
from mtqe.models.heads import HEADS, Outputs, concatenated
from mtqe.texts.ragged import Ints, Ragged, by_token_budget

Mapper = Callable[[Callable[[Ints], Outputs], list[Ints]], Iterable[Outputs]]


class Encoded(Protocol):
    """Tokenised pairs."""

    @property
    def lengths(self) -> tuple[Ints, Ints]:
        """The token counts of each pair's two sequences. A joined pair's first count is 0."""

    @property
    def too_long(self) -> Sequence[bool]:
        """Which pairs are longer than the model's window. `Parts` splits them to fit it."""

    def offsets(self, rows: Ints) -> Ragged:
        """The start and end in the translation of each token of these rows' second sequences."""

    def source_offsets(self, rows: Ints) -> Ragged:
        """The same tokens' offsets in the source. Those of the other side are (0, 0) in both."""

    def batch(self, rows: Ints) -> Inputs: ...


class Vocabulary(Protocol):
    def covers(self, character: str) -> bool:
        """Whether the character can be tokenised without the unknown token."""


class Reader(Protocol):
    """How a model reads pairs."""

    @property
    def by_sentence(self) -> bool:
        """Whether it reads a paragraph as aligned sentences, with placeholders as plain words."""

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> Encoded: ...


class Model(Reader, Protocol):
    """A tokenizer, a network, and the label that the network predicts."""

    @property
    def tokenizer(self) -> Vocabulary: ...

    @property
    def label(self) -> Label | None: ...

    @property
    def network(self) -> nn.Module:
        """Maps a batch to its `Outputs`. The label converts their `score` to its own units.

        An ensemble's has its members' `features` in place of a `score`.
        """

    @property
    def heads(self) -> Sequence[str]:
        """The names of the network's outputs beside `score`."""


class TrainableModel(Model, Protocol):
    """A model that fine-tuning can train and save: any but an ensemble."""

    def save(self, folder: Path, provenance: Mapping[str, Any], others: Files) -> None: ...


def predict(
    network: nn.Module,
    pairs: Encoded,
    device: torch.device,
    batches: list[Ints] | None = None,
    mapper: Mapper = map,
) -> dict[str, NDArray[Any]]:
    """Run the network in batches of similar length, and return each output in the pairs' order.

    An output is an array with a row for each pair or, from a per-token head, for each token.
    A `mapper` may share the batches out among threads or processes.
    """

    @torch.inference_mode()
    def run(rows: Ints) -> Outputs:
        outputs = network(pairs.batch(rows).to(device))
        advance(len(rows))
        return outputs

    batches = batches or by_token_budget(*pairs.lengths, INFERENCE_TOKENS)
    outputs = list(mapper(run, batches))
    order = np.concatenate(batches)
    inverse, predictions = np.argsort(order), {}
    for name, output in concatenated(outputs).items():
        if name in HEADS and HEADS[name].per_token:
            by_pair = Ragged(output.cpu().numpy(), pairs.lengths[1][order])
            predictions[name] = by_pair.take(inverse).values
        else:
            predictions[name] = output.cpu().double().numpy()[inverse]
    return predictions

"""Pieces of flattened tensors: what one rank holds of the weights and the optimizer state."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from torch import Tensor, nn


class Piece(NamedTuple):
    """The elements of a flattened tensor from `start` on."""

    start: int
    values: Tensor

    @property
    def end(self) -> int:
        return self.start + len(self.values)

    def within(self, start: int, end: int) -> "Piece":
        """A view of its elements in this range. It is empty if there are none."""
        start, end = max(start, self.start), min(end, self.end)
        return Piece(start, self.values[start - self.start : max(start, end) - self.start])

    def fill(self, others: Iterable["Piece"]) -> None:
        """Copy in the elements that `others`, pieces of the same tensor, share with this one."""
        for other in others:
            common = other.within(self.start, self.end)
            self.within(common.start, common.end).values.copy_(common.values)


Pieces = dict[str, Piece]


def trainable_weights(model: nn.Module) -> dict[str, Tensor]:
    """The trainable weights. Checkpoints omit frozen ones, which the initial model supplies."""
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def as_pieces(tensors: Mapping[str, Tensor]) -> Pieces:
    """A piece for each tensor, which is a flat view of all of it."""
    return {name: Piece(0, tensor.detach().view(-1)) for name, tensor in tensors.items()}


def copied_to_cpu(pieces: Pieces) -> Pieces:
    return {name: Piece(start, one.to("cpu", copy=True)) for name, (start, one) in pieces.items()}

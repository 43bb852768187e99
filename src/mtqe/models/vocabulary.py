"""Work over the whole vocabulary, a few rows at a time, so that all logits never exist at once."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mtqe.models.layers import for_products

# Numbers of logits: enough to repay reading the weights, and few enough to stay in a CPU's cache.
CHUNK = 2**26
CACHED = 2**19

Differentiate = Callable[[Tensor, Tensor, float], Tensor]


def _slices(rows: int, logits: int, vocabulary: int, fewest: int = 1) -> Iterator[slice]:
    count = -(-rows // max(fewest, logits // vocabulary))
    return (slice(rows * n // count, rows * (n + 1) // count) for n in range(count))


def _differentiate(logits: Tensor, wanted: Tensor, smoothing: float) -> Tensor:
    """Give the summed loss, and overwrite the logits with its gradient."""
    wide, spread = logits.float(), smoothing / logits.shape[1]
    probabilities = wide.softmax(1)
    own = probabilities.gather(1, wanted)
    losses = -own.clamp(min=torch.finfo(own.dtype).tiny).log()
    if smoothing:
        losses += smoothing * (wide.gather(1, wanted) - wide.mean(1, keepdim=True))
        probabilities -= spread
    logits.copy_(probabilities).scatter_(1, wanted, (own + smoothing - spread - 1).to(logits.dtype))
    return losses.sum()


def _differentiate_in_cache(logits: Tensor, wanted: Tensor, smoothing: float) -> Tensor:
    parts = _slices(len(logits), CACHED if logits.is_cpu else CHUNK, logits.shape[1])
    return torch.stack([_differentiate(logits[at], wanted[at], smoothing) for at in parts]).sum()


@cache
def _differentiate_compiled() -> Differentiate:
    return torch.compile(_differentiate, dynamic=True)


class _CrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradients while its logits are at hand, so none is kept or made twice."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        differentiate: Differentiate,
    ) -> Tensor:
        d_states, d_weight, d_bias = map(torch.zeros_like, (states, weight, bias))
        states, weight, bias = map(for_products, (states, weight, bias))
        loss = states.new_zeros((), dtype=torch.float32)
        for rows in _slices(len(states), CHUNK, len(weight)):
            logits = F.linear(states[rows], weight, bias)
            loss += differentiate(logits, labels[rows, None], smoothing)
            d_states[rows] = logits @ weight
            d_weight += logits.T @ states[rows]
            d_bias += logits.sum(0, dtype=logits.dtype)  # Unasked, autocast would widen a copy.
        ctx.save_for_backward(d_states, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss for gradient in ctx.saved_tensors), None, None, None


def cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, compiled: bool
) -> Tensor:
    """The summed, label-smoothed cross-entropy of `linear(states, weight, bias)`."""
    differentiate = _differentiate_compiled() if compiled else _differentiate_in_cache
    return _CrossEntropy.apply(states, weight, bias, labels, smoothing, differentiate)


def mismatch(states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    """The four mismatch features of each token, [tokens, 4].

    They are its log-probability, the best log-probability, their difference, and whether the token
    is the best one.
    """
    features = []
    for rows in _slices(len(states), CACHED if states.is_cpu else CHUNK, len(weight), fewest=256):
        log_p = F.linear(states[rows], weight, bias).log_softmax(1, dtype=torch.float32)
        own, best = log_p.gather(1, labels[rows, None])[:, 0], log_p.amax(1)
        features.append(torch.stack([own, best, own - best, (own == best).float()], dim=1))
    return torch.cat(features)

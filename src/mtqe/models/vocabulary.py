"""Work over the whole vocabulary, a few rows at a time, so that all logits never exist at once."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# Logits in a chunk: what stays in a CPU's cache, and what keeps a GPU busy.
CPU_CHUNK = 2**20
GPU_CHUNK = 2**27


def _log_probabilities(
    states: Tensor, weight: Tensor, bias: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    size = max(128, (GPU_CHUNK if states.is_cuda else CPU_CHUNK) // len(weight))
    for start in range(0, len(states), size):
        rows = slice(start, start + size)
        yield rows, F.linear(states[rows], weight, bias).log_softmax(1, dtype=torch.float32)


class _CrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradients while its logits are at hand, so none is kept or made twice."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        device = states.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        d_states, d_weight, d_bias = map(torch.zeros_like, (states, weight, bias))
        states, weight, bias = (x.to(dtype or x.dtype) for x in (states, weight, bias))
        loss = states.new_zeros((), dtype=torch.float32)
        for rows, log_p in _log_probabilities(states, weight, bias):
            wanted = labels[rows, None]
            loss -= (1 - smoothing) * log_p.gather(1, wanted).sum()
            if smoothing:
                loss -= smoothing / len(weight) * log_p.sum()
            d_logits = log_p.exp_()
            if smoothing:
                d_logits -= smoothing / len(weight)
            d_logits.scatter_add_(1, wanted, d_logits.new_full(wanted.shape, smoothing - 1))
            d_bias += d_logits.sum(0)
            d_logits = d_logits.to(weight.dtype)
            d_states[rows] = d_logits @ weight
            d_weight += d_logits.T @ states[rows]
        ctx.save_for_backward(d_states, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss for gradient in ctx.saved_tensors), None, None


def cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float
) -> Tensor:
    """The summed, label-smoothed cross-entropy of `linear(states, weight, bias)`."""
    return _CrossEntropy.apply(states, weight, bias, labels, smoothing)


def mismatch(states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    """The four mismatch features of each token, [tokens, 4].

    They are its log-probability, the best log-probability, their difference, and whether the token
    is the best one.
    """
    features = []
    for rows, log_p in _log_probabilities(states, weight, bias):
        own, best = log_p.gather(1, labels[rows, None])[:, 0], log_p.amax(1)
        features.append(torch.stack([own, best, own - best, (own == best).float()], dim=1))
    return torch.cat(features)

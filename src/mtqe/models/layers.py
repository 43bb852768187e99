"""Pre-norm Transformer stacks over flat, unpadded batches."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtqe.data.batches import Layout
from mtqe.models.attention import attend


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Position encodings, [tokens, width]. They have no longest sentence."""
    steps = torch.arange(width // 2, device=positions.device)
    angles = positions[:, None] * torch.exp(steps * (-math.log(1000.0) / (width // 2)))
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def for_products(x: Tensor) -> Tensor:
    """In autocast's precision. It would otherwise convert `x`, and keep a copy, for each use."""
    device = x.device.type
    if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
        return x.to(torch.get_autocast_dtype(device))
    return x


class Dropout(nn.Dropout):
    """Dropout that takes four decisions from each random number on a CPU.

    torch's own draws one number for each, on one thread, and costs more than the layer it follows.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0 or x.device.type != "cpu":
            return super().forward(x)
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape)
        keep = draws.ge_(int(self.p * 2**16) - 2**15).to(x.dtype)
        return x * keep.mul_(1 / (1 - self.p))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(
        self, x: Tensor, layout: Layout, seen: Tensor, seen_layout: Layout, causal: bool = False
    ) -> Tensor:
        projected = self.query(x), self.key(seen), self.value(seen)
        return self.out(attend(*projected, self.heads, layout, seen_layout, causal=causal))


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, ff_width: int, dropout: float, cross: bool) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = Attention(width, heads)
        if cross:
            self.cross_norm = nn.LayerNorm(width)
            self.cross_attention = Attention(width, heads)
        self.ff_norm = nn.LayerNorm(width)
        self.ff_in = nn.Linear(width, ff_width, bias=False)
        self.ff_out = nn.Linear(ff_width, width, bias=False)
        self.dropout = Dropout(dropout)

    def forward(
        self, x: Tensor, layout: Layout, source: tuple[Tensor, Layout] | None, causal: bool
    ) -> Tensor:
        normed = for_products(self.self_norm(x))
        x = x + self.dropout(self.self_attention(normed, layout, normed, layout, causal))
        if source is not None:
            x = x + self.dropout(self.cross_attention(self.cross_norm(x), layout, *source))
        return x + self.dropout(self.ff_out(F.relu(self.ff_in(self.ff_norm(x)))))


class Stack(nn.Module):
    """An encoder or, with `cross`, a decoder that also attends to an encoded source."""

    def __init__(
        self,
        layers: int,
        width: int,
        heads: int,
        ff_width: int,
        dropout: float,
        *,
        cross: bool = False,
        causal: bool = False,
    ) -> None:
        super().__init__()
        self.causal = causal
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(
            Layer(width, heads, ff_width, dropout, cross) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(
        self, x: Tensor, layout: Layout, source: tuple[Tensor, Layout] | None = None
    ) -> Tensor:
        x = self.dropout(x)
        for layer in self.layers:
            x = layer(x, layout, source, self.causal)
        return self.norm(x)

"""Attention and pre-norm Transformer stacks over packed batches, which have no padding."""

import math
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtqe.models.batches import Layout

_CALL_COST = 1_000_000  # The multiplications that take a CPU as long as one more call of attention.


def _has_unpadded_kernel(query: Tensor) -> bool:
    return (
        query.is_cuda
        and query.dtype == torch.bfloat16
        and query.shape[2] % 8 == 0
        and torch.cuda.get_device_properties(query.device).major >= 8
    )


def _attend_unpadded(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, key_layout: Layout, causal: bool
) -> Tensor:
    """Attention on a GPU, by torch's memory-efficient kernel, which takes the sentences' offsets.

    FlashAttention works on tiles of 128 tokens, so it takes up to three times as long on sentences.
    """
    attended, *_ = torch.ops.aten._efficient_attention_forward(
        query[None],
        key[None],
        value[None],
        bias=None,
        cu_seqlens_q=layout.offsets,
        cu_seqlens_k=key_layout.offsets,
        max_seqlen_q=layout.real.shape[1],
        max_seqlen_k=key_layout.real.shape[1],
        dropout_p=0.0,
        custom_mask_type=1 if causal else 0,
        compute_log_sumexp=torch.is_grad_enabled(),
    )
    return attended[0].flatten(1)


def _padded_heads(flat: Tensor, layout: Layout) -> Tensor:
    """Pad [tokens, heads, head width] to [sentences, heads, longest, head width]."""
    return layout.pad(flat.flatten(1)).unflatten(2, flat.shape[1:]).transpose(1, 2)


def _unfused_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float
) -> Tensor:
    """Attention, causal if there is no mask. In bf16 on a CPU it trains 4x faster than torch's."""
    if mask is None:
        mask = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril()
    bias = torch.where(mask, 0, -torch.inf).to(query.dtype)
    scores = torch.add(bias, query @ key.mT, alpha=query.shape[3] ** -0.5)
    return F.dropout(scores.softmax(3), dropout) @ value


def _attend_singly(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, dropout: float
) -> Tensor:
    """Self-attention for one sentence at a time, in fp32, since bf16 compiles for each length."""
    lengths = layout.lengths.tolist()
    split = (x.float().split(lengths) for x in (query, key, value))
    sentences = ([x.transpose(0, 1)[None] for x in own] for own in zip(*split, strict=True))
    with torch.autocast("cpu", enabled=False):
        attended = [F.scaled_dot_product_attention(q, k, v, None, dropout) for q, k, v in sentences]
    return torch.cat([one[0].transpose(0, 1).flatten(1) for one in attended])


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    layout: Layout,
    key_layout: Layout,
    *,
    causal: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """Multi-head attention over [tokens, width] tensors. `layout` is that of the queries.

    The kernel that needs no padding has no dropout, and the speed is worth more.
    """
    query, key, value = (x.unflatten(1, (heads, -1)) for x in (query, key, value))
    is_eager_on_cpu = query.is_cpu and not torch.compiler.is_compiling()
    if is_eager_on_cpu and key_layout is layout and not causal:
        cells = layout.lengths.numpy() ** 2
        if (cells.max() - cells.mean()) * heads * query.shape[2] > _CALL_COST:
            return _attend_singly(query, key, value, layout, dropout)
    query, key, value = map(for_products, (query, key, value))
    if _has_unpadded_kernel(query):
        return _attend_unpadded(query, key, value, layout, key_layout, causal)
    # Padding comes after the tokens, so a causal mask hides it already.
    mask = None if causal else key_layout.real[:, None, None, :]
    padded = (
        _padded_heads(query, layout),
        _padded_heads(key, key_layout),
        _padded_heads(value, key_layout),
    )
    if query.is_cpu and query.dtype == torch.bfloat16:
        attended = _unfused_attention(*padded, mask, dropout)
    else:
        attended = F.scaled_dot_product_attention(*padded, mask, dropout, causal)
    return layout.unpad(attended.transpose(1, 2))


def attend_within(qkv: Tensor, heads: int, layout: Layout) -> Tensor:
    """Self-attention for inference. `qkv` holds the queries, keys and values side by side.

    Inference batches are sorted, so a CPU takes each run of equally long sentences without padding.
    """
    if not qkv.is_cpu:
        query, key, value = qkv.chunk(3, 1)
        return attend(query, key, value, heads, layout, layout)
    runs = [(len(list(run)), length) for length, run in groupby(layout.lengths.tolist())]
    attended = []
    for shape, run in zip(runs, qkv.split([n * length for n, length in runs]), strict=True):
        query, key, value = run.view(*shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
        if qkv.dtype == torch.bfloat16:
            grid = (query @ key.mT).mul_(query.shape[3] ** -0.5).softmax(3) @ value
        else:
            grid = F.scaled_dot_product_attention(query, key, value)
        attended.append(grid.transpose(1, 2).flatten(0, 1))
    return torch.cat(attended).flatten(1)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Sinusoidal position encodings, [tokens, width], for sentences of any length."""
    steps = torch.arange(width // 2, device=positions.device)
    angles = positions[:, None] * torch.exp(steps * (-math.log(1000.0) / (width // 2)))
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def for_products(x: Tensor) -> Tensor:
    """Cast `x` to autocast's dtype once. Autocast would cast it, and keep a copy, for each use."""
    device = x.device.type
    if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
        return x.to(torch.get_autocast_dtype(device))
    return x


class Dropout(nn.Dropout):
    """Dropout that, on a CPU, draws four elements of its mask from each random number.

    torch's draws a number for each element, on one thread, and costs more than the layer before it.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0 or x.device.type != "cpu":
            return super().forward(x)
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape)
        keep = draws.ge_(int(self.p * 2**16) - 2**15).to(x.dtype)
        return x * keep.mul_(1 / (1 - self.p))


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(
        self, x: Tensor, layout: Layout, memory: Tensor, memory_layout: Layout, causal: bool = False
    ) -> Tensor:
        projected = self.query(x), self.key(memory), self.value(memory)
        return self.out(attend(*projected, self.heads, layout, memory_layout, causal=causal))


class Layer(nn.Module):
    """A pre-norm Transformer layer. With `cross`, it also attends to an encoded source."""

    def __init__(self, width: int, heads: int, ff_width: int, dropout: float, cross: bool) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = _Attention(width, heads)
        if cross:
            self.cross_norm = nn.LayerNorm(width)
            self.cross_attention = _Attention(width, heads)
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

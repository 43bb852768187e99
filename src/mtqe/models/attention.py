"""Attention over flat batches: as they are on a GPU that can, and otherwise in a padded grid."""

from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from mtqe.data.batches import Layout


def _has_flash_kernel(query: Tensor) -> bool:
    head_width = query.shape[2]
    return (
        query.is_cuda
        and query.dtype == torch.bfloat16
        and head_width % 8 == 0
        and head_width <= 128
        and torch.cuda.get_device_properties(query.device).major >= 8
    )


def _flat(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, seen: Layout, causal: bool
) -> Tensor:
    extents = layout.offsets, seen.offsets, layout.real.shape[1], seen.real.shape[1]
    mixed = varlen_attn(query, key, value, *extents, window_size=(-1, 0 if causal else -1))
    assert isinstance(mixed, Tensor)
    return mixed.flatten(1)


def _grid(flat: Tensor, layout: Layout) -> Tensor:
    return layout.pad(flat.flatten(1)).unflatten(2, flat.shape[1:]).transpose(1, 2)


def _in_plain_products(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float
) -> Tensor:
    """In bf16 on a CPU, this trains four times as fast as torch's fused kernel."""
    if mask is None:
        mask = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril()
    bias = torch.where(mask, 0, -torch.inf).to(query.dtype)
    scores = torch.add(bias, query @ key.mT, alpha=query.shape[3] ** -0.5)
    return F.dropout(scores.softmax(3), dropout) @ value


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    layout: Layout,
    seen: Layout,
    *,
    causal: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """All are [tokens, width]. `layout` is that of the queries, and `seen` that of the others."""
    query, key, value = (x.unflatten(1, (heads, -1)) for x in (query, key, value))
    if not dropout and _has_flash_kernel(query):
        return _flat(query, key, value, layout, seen, causal)
    # Padding comes after the tokens, so a causal mask hides it already.
    mask = None if causal else seen.real[:, None, None, :]
    grids = _grid(query, layout), _grid(key, seen), _grid(value, seen)
    if query.is_cpu and query.dtype == torch.bfloat16:
        mixed = _in_plain_products(*grids, mask, dropout)
    else:
        mixed = F.scaled_dot_product_attention(*grids, mask, dropout, causal)
    return layout.unpad(mixed.transpose(1, 2))


def attend_within(joined: Tensor, heads: int, layout: Layout) -> Tensor:
    """Self-attention for scoring. `joined` holds the queries, keys and values side by side.

    A batch for scoring is sorted, and a run of sentences of one length is a grid as it lies.
    """
    if not joined.is_cpu:
        query, key, value = joined.chunk(3, 1)
        return attend(query, key, value, heads, layout, layout)
    runs = [(len(list(run)), length) for length, run in groupby(layout.lengths.tolist())]
    mixed = []
    for shape, run in zip(runs, joined.split([n * length for n, length in runs]), strict=True):
        query, key, value = run.view(*shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
        if joined.dtype == torch.bfloat16:
            grid = (query @ key.mT).mul_(query.shape[3] ** -0.5).softmax(3) @ value
        else:
            grid = F.scaled_dot_product_attention(query, key, value)
        mixed.append(grid.transpose(1, 2).flatten(0, 1))
    return torch.cat(mixed).flatten(1)

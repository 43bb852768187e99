"""Low-rank adapters (Hu et al. 2021): a frozen matrix learns a change of small rank."""

import torch
from torch import Tensor, nn


class Adapted(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


def _children(module: nn.Module, kind: type) -> list[tuple[nn.Module, str]]:
    return [
        (parent, name)
        for parent in module.modules()
        for name, child in parent.named_children()
        if isinstance(child, kind)
    ]


def adapt(module: nn.Module, rank: int) -> None:
    """Give every linear layer an adapter."""
    for parent, name in _children(module, nn.Linear):
        setattr(parent, name, Adapted(getattr(parent, name), rank))


def names(module: nn.Module) -> set[str]:
    """Of the adapters' weights."""
    adapted = (name for name, one in module.named_modules() if isinstance(one, Adapted))
    return {f"{name}.{part}.weight" for name in adapted for part in ("down", "up")}


def merge(module: nn.Module) -> None:
    """Fold the adapters into their matrices, after which they cost nothing."""
    for parent, name in _children(module, Adapted):
        adapted = getattr(parent, name)
        with torch.no_grad():
            merged = torch.addmm(adapted.base.weight, adapted.up.weight, adapted.down.weight)
        adapted.base.weight = nn.Parameter(merged)
        setattr(parent, name, adapted.base)

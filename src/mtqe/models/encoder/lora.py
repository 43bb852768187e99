"""Low-rank adapters (Hu et al. 2022) on an encoder's linear layers."""

import torch
from torch import Tensor, nn

from mtqe.models.encoder.regressors import Regressor


class LoRALinear(nn.Module):
    """A frozen linear layer, plus a trained product of two thin matrices that starts at zero."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))

    def merged_weight(self) -> Tensor:
        return torch.addmm(self.base.weight, self.up.weight, self.down.weight)

    @torch.no_grad()
    def widened(self, rank: int) -> "LoRALinear":
        """An adapter of a higher rank that computes the same as this one."""
        wider, own = LoRALinear(self.base, rank), self.down.out_features
        wider.down.weight[:own], wider.up.weight[:, :own] = self.down.weight, self.up.weight
        return wider


def add_adapters(network: Regressor, rank: int, frozen_layers: int) -> None:
    """Freeze the encoders, and give the layers above `frozen_layers` adapters of this rank.

    Adapters that are there already are widened to it, and keep what they have learnt.
    """

    def adapt(module: nn.Module) -> None:
        for name, child in module.named_children():
            if isinstance(child, LoRALinear):
                setattr(module, name, child.widened(rank))
            elif isinstance(child, nn.Linear):
                setattr(module, name, LoRALinear(child, rank))
            else:
                adapt(child)

    for encoder in network.encoders:
        encoder.requires_grad_(False)
        for layer in encoder.layers[frozen_layers:]:
            adapt(layer)


@torch.no_grad()
def merge_adapters(module: nn.Module) -> None:
    """Merge each adapter into its base layer's weight, so that it costs nothing at inference."""
    for name, child in module.named_children():
        if isinstance(child, LoRALinear):
            child.base.weight = nn.Parameter(child.merged_weight())
            setattr(module, name, child.base)
        else:
            merge_adapters(child)

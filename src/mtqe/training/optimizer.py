"""Fused AdamW, with Muon for the hidden matrices if asked, exact under every ZeRO stage.

It updates pieces of flattened weights: whole ones in a single process, and a rank's share of them
under ZeRO. Muon needs whole matrices, so a rank has the whole gradient and momentum of each matrix
that it has a piece of, or else the engine gathers them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mtqe.config import Settings
from mtqe.models.heads import Head
from mtqe.training.pieces import Piece, Pieces, trainable_weights

_MUON_MOMENTUM = 0.95

# Stacks whole matrices of one shape, given this rank's part of each.
Gather = Callable[[list[Tensor], torch.Size], Tensor]


class OptimizerSettings(Settings):
    name: Literal["adamw", "muon"] = "adamw"
    lr: PositiveFloat = 1e-3
    warmup: float = Field(default=0.05, ge=0)  # Below 1, a share of the run; otherwise, steps.
    weight_decay: float = Field(default=0.01, ge=0)
    clip: PositiveFloat = 1.0

    def warmup_steps(self, steps: int) -> float:
        return max(1.0, self.warmup * steps if self.warmup < 1 else self.warmup)

    def lr_at(self, step: int, steps: int) -> float:
        """The learning rate: linear warm-up, then linear decay to zero. Steps count from 1."""
        warmup = self.warmup_steps(steps)
        if step <= warmup:
            return self.lr * step / warmup
        return self.lr * (steps + 1 - step) / (steps + 1 - warmup)


def _orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values of each matrix in a stack near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT, dtype).mT
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.float()


class _Group(NamedTuple):
    """What some weights have in common, so that they are updated together."""

    muon_shape: torch.Size | None
    weight_decay: float
    lr_scale: float


def _groups(
    model: nn.Module, settings: OptimizerSettings, lr_scales: Mapping[Tensor, float]
) -> dict[_Group, list[str]]:
    """The names of the trainable weights in each group."""
    # Muon does not suit a head: it would move its outputs equally, however rare each is.
    linears = (m for m in model.modules() if isinstance(m, nn.Linear) and not isinstance(m, Head))
    hidden = {m.weight for m in linears if settings.name == "muon" and m.out_features != 1}
    groups = defaultdict(list)
    for name, weight in trainable_weights(model).items():
        decay = settings.weight_decay if weight.ndim > 1 else 0.0
        shape = weight.shape if weight in hidden else None
        groups[_Group(shape, decay, lr_scales.get(weight, 1.0))].append(name)
    return groups


def _own_part(piece: Piece, own: Piece) -> Tensor:
    """The values of `piece` at the positions of `own`, which lies within it."""
    same = len(piece.values) == len(own.values)
    return piece.values if same else piece.within(own.start, own.end).values


class Optimizer:
    """AdamW or Muon, by group of weights. Call `hold` before the first step."""

    def __init__(
        self,
        model: nn.Module,
        settings: OptimizerSettings,
        lr_scales: Mapping[Tensor, float],
        dtype: torch.dtype,
    ) -> None:
        self._groups = _groups(model, settings, lr_scales)
        self._clip, self._dtype = settings.clip, dtype
        self.shapes = {name: weight.shape for name, weight in trainable_weights(model).items()}
        self.weights: Pieces = {}
        self.state: Pieces = {}  # By the keys that checkpoints have.
        self._steps: dict[str, Tensor] = {}

    def hold(self, weights: Pieces, gather: Gather | None = None) -> None:
        """Take the pieces to update. Without `gather`, Muon will be given whole gradients."""
        self.weights, self._gather = weights, gather
        for group, names in self._groups.items():
            for name in filter(weights.__contains__, names):
                start, values = weights[name]
                if group.muon_shape and not gather:
                    start, values = 0, values.new_empty(group.muon_shape.numel())
                for moment in ("exp_avg",) if group.muon_shape else ("exp_avg", "exp_avg_sq"):
                    self.state[f"{name}/{moment}"] = Piece(start, torch.zeros_like(values))
                self._steps[name] = values.new_zeros(())

    def set_step(self, step: int) -> None:
        for steps in self._steps.values():
            steps.fill_(step)

    @torch.no_grad()
    def step(
        self,
        gradients: Pieces,
        lr: float,
        weight: float,
        add_over_ranks: Callable[[Tensor], object] | None = None,
    ) -> Tensor:
        """Divide the gradients by the ranks' total `weight`, clip them, and return their norm.

        The weights are updated if the norm is finite. All that is decided on the device.
        """
        own = {name: _own_part(gradients[name], self.weights[name]) for name in gradients}
        squares = torch.stack(torch._foreach_norm(list(own.values()))).square().sum()
        totals = torch.stack([squares, squares.new_full((), weight)])
        if add_over_ranks:
            add_over_ranks(totals)
        norm = totals[0].sqrt() / totals[1]
        scale = (self._clip / (norm + 1e-6)).clamp(max=1) / totals[1]
        skip = ~norm.isfinite()
        for group, names in self._groups.items():
            if not (names := [name for name in names if name in gradients]):
                continue
            used = [gradients[name].values if group.muon_shape else own[name] for name in names]
            torch._foreach_mul_(used, scale)
            update = self._muon if group.muon_shape else self._adamw
            update(group, names, used, lr * group.lr_scale, skip)
        return norm

    def _adamw(
        self, group: _Group, names: list[str], gradients: list[Tensor], lr: float, skip: Tensor
    ) -> None:
        adamw(
            [self.weights[name].values for name in names],
            gradients,
            [self.state[f"{name}/exp_avg"].values for name in names],
            [self.state[f"{name}/exp_avg_sq"].values for name in names],
            [],
            [self._steps[name] for name in names],
            fused=True,
            found_inf=skip.float(),
            amsgrad=False,
            beta1=0.9,
            beta2=0.98,
            lr=lr,
            weight_decay=group.weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _muon(
        self, group: _Group, names: list[str], gradients: list[Tensor], lr: float, skip: Tensor
    ) -> None:
        shape = group.muon_shape
        assert shape
        momenta = [self.state[f"{name}/exp_avg"].values for name in names]
        for gradient, momentum in zip(gradients, momenta, strict=True):
            # In a skipped step, this leaves the momentum as it is.
            torch.where(skip, momentum, gradient, out=gradient)
        torch._foreach_lerp_(momenta, gradients, 1 - _MUON_MOMENTUM)
        parts = list(torch._foreach_lerp(gradients, momenta, _MUON_MOMENTUM))
        matrices = (
            self._gather(parts, shape) if self._gather else torch.stack(parts).view(-1, *shape)
        )
        rate = lr * ~skip  # An `if` would wait for the device.
        # Scaled to the size of a typical AdamW update, so that one learning rate serves both.
        size = rate * 0.2 * max(shape) ** 0.5
        updates = _orthogonalize(matrices, self._dtype).flatten(1) * size
        pieces = [self.weights[name] for name in names]
        weights = [piece.values for piece in pieces]
        torch._foreach_mul_(weights, 1 - rate * group.weight_decay)
        own = [_own_part(Piece(0, whole), one) for whole, one in zip(updates, pieces, strict=True)]
        torch._foreach_sub_(weights, own)

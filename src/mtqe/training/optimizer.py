"""The optimizer: fused AdamW and, optionally, Muon for the hidden layers' weight matrices.

It works on pieces: a `Piece` is a contiguous slice of a flattened tensor, with its offset. In a
single process a piece is a whole parameter; under ZeRO it is this rank's partition of one. The
update is the same under every ZeRO stage.

Muon orthogonalizes whole matrices. In a single process and under ZeRO stages 1 and 2, a rank has
the whole gradient and momentum of each matrix that it has a piece of. Under stage 3 it has only its
partition, and the matrices are gathered from all ranks.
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

# A function that takes this rank's partitions of some matrices and their common shape, and returns
# the whole matrices, stacked.
Gather = Callable[[list[Tensor], torch.Size], Tensor]


class OptimizerSettings(Settings):
    name: Literal["adamw", "muon"] = "adamw"
    lr: PositiveFloat = 1e-3
    warmup: float = Field(default=0.05, ge=0)  # Below 1, a share of the run; otherwise, steps.
    weight_decay: float = Field(default=0.01, ge=0)
    clip: PositiveFloat = 1.0  # The gradients are clipped to this global L2 norm.

    def warmup_steps(self, steps: int) -> float:
        """Return the number of warm-up steps, at least 1, in a run of `steps` steps."""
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
    """The hyperparameters of a parameter group. `muon_shape` is None if AdamW updates it."""

    muon_shape: torch.Size | None
    weight_decay: float
    lr_scale: float


def _groups(
    model: nn.Module, settings: OptimizerSettings, lr_scales: Mapping[Tensor, float]
) -> dict[_Group, list[str]]:
    """The names of the trainable parameters, in groups that can be updated together."""
    # Classification heads are left to AdamW: Muon would give each output an update of the same
    # size, however rare that output's label is.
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
    """AdamW or Muon, by group of weights. Call `set_weights` before the first step."""

    def __init__(
        self,
        model: nn.Module,
        settings: OptimizerSettings,
        lr_scales: Mapping[Tensor, float],
        dtype: torch.dtype,
    ) -> None:
        """`lr_scales` multiply some weights' learning rate. Muon orthogonalizes in `dtype`."""
        self._groups = _groups(model, settings, lr_scales)
        self._clip, self._dtype = settings.clip, dtype
        self.shapes = {name: weight.shape for name, weight in trainable_weights(model).items()}
        self.weights: Pieces = {}
        self.state: Pieces = {}  # The moments, as "<name>/exp_avg" and "<name>/exp_avg_sq".
        self._steps: dict[str, Tensor] = {}

    def set_weights(self, weights: Pieces, gather: Gather | None = None) -> None:
        """Register the weights that this rank updates, and allocate their moments as zeros.

        Without `gather`, `step` needs the whole gradient of each matrix that Muon updates.
        """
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
        """Set the number of updates made so far, for AdamW's bias correction in a resumed run."""
        for steps in self._steps.values():
            steps.fill_(step)

    @torch.no_grad()
    def step(
        self,
        gradients: Pieces,
        lr: float,
        loss_terms: float,
        add_over_ranks: Callable[[Tensor], object] | None = None,
    ) -> Tensor:
        """Update the weights by the mean gradient, clipped, and return its norm before clipping.

        `gradients` are sums over `loss_terms` terms, and are overwritten. `add_over_ranks` is an
        all-reduce. The update is skipped if the norm is not finite, which is tested on the device.
        """
        own_gradients = {name: _own_part(gradients[name], self.weights[name]) for name in gradients}
        squares = torch.stack(torch._foreach_norm(list(own_gradients.values()))).square().sum()
        totals = torch.stack([squares, squares.new_full((), loss_terms)])
        if add_over_ranks:
            add_over_ranks(totals)
        norm = totals[0].sqrt() / totals[1]
        scale = (self._clip / (norm + 1e-6)).clamp(max=1) / totals[1]
        skip = ~norm.isfinite()
        for group, names in self._groups.items():
            if not (names := [name for name in names if name in gradients]):
                continue
            used = [
                gradients[name].values if group.muon_shape else own_gradients[name]
                for name in names
            ]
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
        """Update a group's matrices by their orthogonalized Nesterov momentum, unless `skip`."""
        shape = group.muon_shape
        assert shape
        momenta = [self.state[f"{name}/exp_avg"].values for name in names]
        for gradient, momentum in zip(gradients, momenta, strict=True):
            # In a skipped step, this leaves the momentum as it is.
            torch.where(skip, momentum, gradient, out=gradient)
        torch._foreach_lerp_(momenta, gradients, 1 - _MUON_MOMENTUM)
        nesterov = list(torch._foreach_lerp(gradients, momenta, _MUON_MOMENTUM))
        matrices = (
            self._gather(nesterov, shape)
            if self._gather
            else torch.stack(nesterov).view(-1, *shape)
        )
        rate = lr * ~skip  # Zero in a skipped step. An `if` would make the CPU wait for the GPU.
        # Scaled to the size of a typical AdamW update, so that one learning rate serves both.
        step_size = rate * 0.2 * max(shape) ** 0.5
        updates = _orthogonalize(matrices, self._dtype).flatten(1) * step_size
        pieces = [self.weights[name] for name in names]
        weights = [piece.values for piece in pieces]
        torch._foreach_mul_(weights, 1 - rate * group.weight_decay)
        own = [_own_part(Piece(0, whole), one) for whole, one in zip(updates, pieces, strict=True)]
        torch._foreach_sub_(weights, own)

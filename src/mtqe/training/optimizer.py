"""Fused AdamW, with Muon for the hidden matrices if asked, exact under every ZeRO stage.

ZeRO hands an optimizer flat slices, and Muon needs whole matrices. So each Muon group holds
matrices of one shape: the engine can then put its slices back together as a stack, in whatever
order ZeRO laid them out, and the momentum stays sharded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mtqe.config import Settings
from mtqe.models.heads import Head

_MUON_MOMENTUM = 0.95

# Applies a function of stacked matrices to this rank's part of a group, given the matrices' shape.
OnMatrices = Callable[[Callable[[Tensor], Tensor], list[Tensor], torch.Size], list[Tensor]]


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


def _on_whole_matrices(
    function: Callable[[Tensor], Tensor], local: list[Tensor], shape: torch.Size
) -> list[Tensor]:
    return list(function(torch.stack(local)))


def _groups(
    model: nn.Module, settings: OptimizerSettings, lr_scales: Mapping[Tensor, float]
) -> list[dict[str, Any]]:
    # Muon does not suit a head: it would move its outputs equally, however rare each is.
    linears = (m for m in model.modules() if isinstance(m, nn.Linear) and not isinstance(m, Head))
    hidden = {m.weight for m in linears if settings.name == "muon" and m.out_features != 1}
    groups = defaultdict(list)
    for parameter in model.parameters():
        if parameter.requires_grad:
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0
            shape = parameter.shape if parameter in hidden else None
            groups[shape, decay, lr_scales.get(parameter, 1.0)].append(parameter)
    return [
        {"params": parameters, "muon_shape": shape, "weight_decay": decay, "lr_scale": scale}
        for (shape, decay, scale), parameters in groups.items()
    ]


def _state_names(group: dict[str, Any]) -> tuple[str, ...]:
    return ("exp_avg",) if group["muon_shape"] else ("exp_avg", "exp_avg_sq")


class Optimizer(torch.optim.Optimizer):
    """AdamW or Muon, by parameter group. Call `init_state` before the first step."""

    def __init__(
        self,
        model: nn.Module,
        settings: OptimizerSettings,
        lr_scales: Mapping[Tensor, float],
        dtype: torch.dtype,
        on_matrices: OnMatrices = _on_whole_matrices,
    ) -> None:
        super().__init__(_groups(model, settings, lr_scales), {"lr": settings.lr})
        names = {parameter: name for name, parameter in model.named_parameters()}
        # Maps each checkpoint key to its parameter and state, before ZeRO replaces the parameters.
        self.state_keys = {
            f"{names[parameter]}/{state_name}": (parameter, state_name)
            for group in self.param_groups
            for parameter in group["params"]
            for state_name in _state_names(group)
        }
        self._orthogonalize = partial(_orthogonalize, dtype=dtype)
        self._on_matrices = on_matrices

    def set_lr(self, lr: float) -> None:
        for group in self.param_groups:
            group["lr"] = lr * group["lr_scale"]

    def init_state(self, local: Iterable[Iterable[Tensor]]) -> None:
        """Create the state for this rank's part of each group: its parameters, or a ZeRO shard."""
        for group, parameters in zip(self.param_groups, local, strict=True):
            for parameter in parameters:
                state = {name: torch.zeros_like(parameter) for name in _state_names(group)}
                self.state[parameter] = state | {"step": torch.zeros((), device=parameter.device)}

    def set_step(self, step: int) -> None:
        for state in self.state.values():
            state["step"].fill_(step)

    @torch.no_grad()
    def step(self, skip: Tensor | None = None) -> None:  # type: ignore[override]
        """Update unless `skip`, a tensor so that no step waits for it. ZeRO skips by itself."""
        for group in self.param_groups:
            # ZeRO steps one group at a time, and empties the others.
            if parameters := [p for p in group["params"] if p.grad is not None]:
                (self._muon if group["muon_shape"] else self._adamw)(group, parameters, skip)

    def _adamw(self, group: dict[str, Any], parameters: list[Any], skip: Tensor | None) -> None:
        states = [self.state[parameter] for parameter in parameters]
        adamw(
            parameters,
            [parameter.grad for parameter in parameters],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [state["step"] for state in states],
            fused=True,
            found_inf=None if skip is None else skip.float(),
            amsgrad=False,
            beta1=0.9,
            beta2=0.98,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, group: dict[str, Any], parameters: list[Any], skip: Tensor | None) -> None:
        gradients = [parameter.grad for parameter in parameters]
        momenta = [self.state[parameter]["exp_avg"] for parameter in parameters]
        if skip is not None:  # A gradient that equals the momentum leaves it as it is.
            for gradient, momentum in zip(gradients, momenta, strict=True):
                torch.where(skip, momentum, gradient, out=gradient)
        torch._foreach_lerp_(momenta, gradients, 1 - _MUON_MOMENTUM)
        nesterov = list(torch._foreach_lerp(gradients, momenta, _MUON_MOMENTUM))
        updates = self._on_matrices(self._orthogonalize, nesterov, group["muon_shape"])
        # Scaled to the size of a typical AdamW update, so that one learning rate serves both.
        scale = 0.2 * max(group["muon_shape"]) ** 0.5
        lr = group["lr"] if skip is None else group["lr"] * ~skip
        torch._foreach_mul_(parameters, 1 - lr * group["weight_decay"])
        torch._foreach_mul_(updates, lr * scale)
        torch._foreach_sub_(parameters, updates)

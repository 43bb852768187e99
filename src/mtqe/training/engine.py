"""The `Engine` interface, and its implementation in plain torch for a single process."""

from typing import Protocol

import torch
from torch import Tensor, nn

from mtqe.training.optimizer import Optimizer, OptimizerSettings
from mtqe.training.task import Microbatch, Task, Weights, trainable_weights


class Engine(Protocol):
    """Turns micro-batches into weight updates."""

    def backward(self, batch: Microbatch, total_weight: float, last: bool) -> Tensor:
        """Accumulate a micro-batch's gradient of the step's mean loss; return its summed loss."""

    def step(self, lr: float) -> Tensor:
        """Return the gradient's norm before clipping, and update the weights if it is finite."""

    def weights(self) -> Weights:
        """Copy the trained weights, unsharded, to the first rank's CPU. All ranks must call it."""

    def optimizer_state(self) -> Weights:
        """Copy the optimizer state in the same way as `weights`."""

    def load_optimizer_state(self, optimizer_state: Weights, step: int) -> None: ...


class Autocast(nn.Module):
    """Runs a model under autocast. Weights, gradients and optimizer state stay in fp32."""

    def __init__(self, model: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        self.model, self.device, self.dtype = model.to(device).train(), device, dtype

    def forward(self, batch: Microbatch) -> Tensor:
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.model(batch.to(self.device))


def copy_to_cpu(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True)


class TorchEngine:
    def __init__(
        self, task: Task, settings: OptimizerSettings, device: torch.device, dtype: torch.dtype
    ) -> None:
        self._model = task.model
        self._loss = Autocast(task.model, device, dtype)
        self._optimizer = Optimizer(task.model, settings, task.lr_scales, dtype)
        self._optimizer.init_state(group["params"] for group in self._optimizer.param_groups)
        self._clip = settings.clip

    def backward(self, batch: Microbatch, total_weight: float, last: bool) -> Tensor:
        loss = self._loss(batch)
        (loss / total_weight).backward()
        return loss.detach()

    def step(self, lr: float) -> Tensor:
        norm = nn.utils.clip_grad_norm_(self._model.parameters(), self._clip, foreach=True)
        self._optimizer.set_lr(lr)
        self._optimizer.step(skip=~norm.isfinite())
        self._optimizer.zero_grad()
        return norm

    def weights(self) -> Weights:
        return {name: copy_to_cpu(value) for name, value in trainable_weights(self._model).items()}

    def optimizer_state(self) -> Weights:
        return {
            key: copy_to_cpu(self._optimizer.state[parameter][state_name])
            for key, (parameter, state_name) in self._optimizer.state_keys.items()
        }

    def load_optimizer_state(self, optimizer_state: Weights, step: int) -> None:
        self._optimizer.set_step(step)
        for key, (parameter, state_name) in self._optimizer.state_keys.items():
            self._optimizer.state[parameter][state_name].copy_(optimizer_state[key])

"""The DeepSpeed engine: ZeRO 1, 2 or 3, on GPUs over NCCL or on CPUs over gloo.

It relies on a few of DeepSpeed's internals, so pyproject.toml bounds its version, and the tests
compare every stage with a single process.
"""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from mtqe.training.distributed import Ranks
from mtqe.training.engine import Autocast, copy_to_cpu
from mtqe.training.optimizer import Optimizer, OptimizerSettings
from mtqe.training.task import Microbatch, Task, Weights, trainable_weights

_BUCKET = 25_000_000  # Elements. DeepSpeed's default allocates gigabytes for the smallest model.


def _import_deepspeed(device: torch.device) -> Any:
    os.environ["DS_ACCELERATOR"] = device.type
    warnings.filterwarnings("ignore", ".*(reduce_scatter|all_gather_into)_tensor", FutureWarning)
    import deepspeed

    # Otherwise it spends a minute compiling an operation that training does not use.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    deepspeed.init_distributed(dist.get_backend(), auto_mpi_discovery=False)
    return deepspeed


def _config(stage: int, clip: float, parameters: int) -> dict[str, Any]:
    bucket = min(_BUCKET, 2 * parameters)
    return {
        # The stream makes the batches, and `backward` says which one ends a step.
        "train_micro_batch_size_per_gpu": 1,
        "gradient_clipping": clip,
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {
            "stage": stage,
            "reduce_bucket_size": bucket,
            "allgather_bucket_size": bucket,
            "sub_group_size": 10**12,  # One flat slice for each group, as Muon expects.
        },
    }


def _on_sharded_matrices(
    function: Callable[[Tensor], Tensor],
    local: list[Tensor],
    shape: torch.Size,
    *,
    stage: int,
    ranks: Ranks,
) -> list[Tensor]:
    """Gather a group's shards, apply `function` to its matrices, and return this rank's shard."""
    (shard,) = local
    slices = shard.new_empty(ranks.count, len(shard))
    dist.all_gather(list(slices), shard)
    size = shape.numel()
    if stage == 3:
        # Each matrix is padded and cut up by itself, and a rank has one part of every matrix.
        part = -(-size // ranks.count)
        matrices = slices.view(ranks.count, -1, part).transpose(0, 1).flatten(1)
        matrices[:, :size] = function(matrices[:, :size].unflatten(1, shape)).flatten(1)
        return [matrices.unflatten(1, (ranks.count, part))[:, ranks.index].flatten()]
    # The matrices lie end to end, with padding after the last. Only those that reach into this
    # rank's shard are computed.
    flat = slices.view(-1)
    matrices = flat[: len(flat) // size * size].view(-1, *shape)
    start = ranks.index * len(shard)
    touched = matrices[start // size : -(-(start + len(shard)) // size)]
    touched.copy_(function(touched))
    return [slices[ranks.index]]


class ZeroEngine:
    """An `Engine` that shards the optimizer state, and by stage the gradients and the weights."""

    def __init__(
        self, task: Task, settings: OptimizerSettings, stage: int, ranks: Ranks, dtype: torch.dtype
    ) -> None:
        self._deepspeed = _import_deepspeed(ranks.device)
        self._model, self._stage, self._ranks = task.model, stage, ranks
        loss = Autocast(task.model, ranks.device, dtype)
        on_matrices = partial(_on_sharded_matrices, stage=stage, ranks=ranks)
        self._optimizer = Optimizer(task.model, settings, task.lr_scales, dtype, on_matrices)
        parameters = sum(p.numel() for p in trainable_weights(loss).values())
        self._engine, zero, *_ = self._deepspeed.initialize(
            model=loss, optimizer=self._optimizer, config=_config(stage, settings.clip, parameters)
        )
        if stage == 3:
            self._optimizer.init_state([shard] for shard in zero.fp32_partitioned_groups_flat)
        else:
            self._optimizer.init_state([shard] for shard in zero.single_partition_of_fp32_groups)
            zero._lazy_init_hp_params_optimizer_state()

    def backward(self, batch: Microbatch, total_weight: float, last: bool) -> Tensor:
        self._engine.set_gradient_accumulation_boundary(last)
        loss = self._engine(batch)
        # DeepSpeed averages the ranks' gradients, where their sum is wanted.
        self._engine.backward(loss * (self._ranks.count / total_weight), scale_wrt_gas=False)
        if not last:
            self._engine.step()  # Before the boundary, this only counts the micro-batch.
        return loss.detach()

    def step(self, lr: float) -> Tensor:
        self._optimizer.set_lr(lr)
        self._engine.step()
        return torch.as_tensor(self._engine.get_global_grad_norm())

    def _copy_to_first_rank(self, gathered: Iterable[tuple[str, Tensor]]) -> Weights:
        return {key: copy_to_cpu(value) for key, value in gathered if self._ranks.first}

    def weights(self) -> Weights:
        gather = self._deepspeed.utils.safe_get_full_fp32_param
        return self._copy_to_first_rank(
            (name, gather(parameter) if self._stage == 3 else parameter)
            for name, parameter in trainable_weights(self._model).items()
        )

    def optimizer_state(self) -> Weights:
        gather = self._deepspeed.utils.safe_get_full_optimizer_state
        return self._copy_to_first_rank(
            (key, gather(*entry)) for key, entry in self._optimizer.state_keys.items()
        )

    def load_optimizer_state(self, optimizer_state: Weights, step: int) -> None:
        utils = self._deepspeed.utils
        self._optimizer.set_step(step)
        for key, (parameter, state_name) in self._optimizer.state_keys.items():
            if self._stage < 3:
                utils.safe_set_full_optimizer_state(parameter, optimizer_state[key], state_name)
            else:
                # The setter for whole tensors fails where the ranks do not divide their size.
                flat = optimizer_state[key].flatten()
                padded = F.pad(flat, (0, -flat.numel() % self._ranks.count))
                part = padded.chunk(self._ranks.count)[self._ranks.index]
                utils.safe_set_local_optimizer_state(parameter, part, state_name)

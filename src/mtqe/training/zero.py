"""The DeepSpeed engine: ZeRO 1, 2 or 3, on GPUs over NCCL or on CPUs over gloo.

DeepSpeed shards all trained weights as one flat group, reduces their gradients and gathers them
again. Our optimizer clips and updates this rank's pieces of that group, so ZeRO-1 makes four
collectives a step: two buckets of gradients, their norm, and the weights.

This relies on a few of DeepSpeed's internals, so pyproject.toml bounds its version, and the tests
compare every stage with a single process.
"""

import math
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from mtqe.training.distributed import Ranks
from mtqe.training.engine import Autocast
from mtqe.training.optimizer import Optimizer, OptimizerSettings
from mtqe.training.pieces import Piece, Pieces, trainable_weights
from mtqe.training.task import Microbatch, Task

# Elements. Stages 2 and 3 are chosen to save memory, and DeepSpeed's defaults take gigabytes.
SMALL_BUCKET = 25_000_000


def _import_deepspeed(device: torch.device) -> Any:
    os.environ["DS_ACCELERATOR"] = device.type
    warnings.filterwarnings("ignore", ".*(reduce_scatter|all_gather_into)_tensor", FutureWarning)
    # Its autotuner, which is not used, would import MLflow: a second's work on every rank.
    sys.modules.setdefault("mlflow", None)  # type: ignore[arg-type]
    try:
        import deepspeed
    finally:
        if sys.modules["mlflow"] is None:
            del sys.modules["mlflow"]

    # Otherwise it spends a minute compiling an operation that training does not use.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    # Its own Muon, which is not used either, would import all of torch's compiler.
    deepspeed.runtime.compiler.compile = lambda: deepspeed.runtime.compiler.dummy_decorator
    deepspeed.init_distributed(dist.get_backend(), auto_mpi_discovery=False)
    return deepspeed


def bucket_size(stage: int, sizes: Sequence[int]) -> int:
    """The elements in a bucket of gradients, for a ZeRO `stage` and weights of these `sizes`.

    At stage 1, two buckets hold all gradients, since the largest, the embedding's, comes last.
    """
    *_, second, largest = sorted([0, *sizes])
    halves = max(largest, (sum(sizes) + second + 1) // 2)
    return halves if stage == 1 else min(halves, SMALL_BUCKET)


def _config(stage: int, sizes: Sequence[int], dtype: torch.dtype) -> dict[str, Any]:
    zero = {"stage": stage, "reduce_bucket_size": bucket_size(stage, sizes), "overlap_comm": True}
    if stage == 3:
        zero |= {
            "sub_group_size": 10**12,  # One flat slice.
            # By default, all weights stay gathered from the forward pass to the backward pass.
            "stage3_max_reuse_distance": 0,
            "stage3_max_live_parameters": 2 * SMALL_BUCKET,
            "stage3_prefetch_bucket_size": SMALL_BUCKET,
        }
    else:
        # An all-reduce leaves each rank whole gradients, which Muon needs.
        zero |= {"reduce_scatter": False, "compute_grad_norm": False}
    return {
        # The stream makes the batches, and `backward` says which one ends a step.
        "train_micro_batch_size_per_gpu": 1,
        "communication_data_type": "bf16" if dtype == torch.bfloat16 else "fp32",
        "gradient_clipping": 0,
        "timers": {"throughput": {"enabled": False}},  # It waits for the device.
        "zero_allow_untested_optimizer": True,
        "zero_optimization": zero,
    }


class _FlatGroup(torch.optim.Optimizer):
    """The optimizer that DeepSpeed is given. Its step calls `update`, which the engine sets."""

    update: Callable[[], None]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add the weights without torch's checks, which would import its compiler."""
        self.param_groups.append(self.defaults | param_group)

    def step(self) -> None:  # type: ignore[override]
        self.update()


def _gather_weights(
    dtype: torch.dtype, groups_flat: list[Tensor], partitioned_param_groups: Any, **_: Any
) -> None:
    """Replaces DeepSpeed's gathering of the updated weights, to send them in `dtype`.

    Each rank keeps its own pieces in fp32, and those are what is updated, evaluated and saved.
    """
    (flat,), own = groups_flat, partitioned_param_groups[0][dist.get_rank()]
    received = flat.data if dtype == flat.dtype else torch.empty_like(flat, dtype=dtype)
    dist.all_gather_into_tensor(received, own.to(dtype))
    flat.data.copy_(received)


def _gather_matrices(parts: list[Tensor], shape: torch.Size) -> Tensor:
    """Stack whole matrices of one `shape`, given this rank's part of each under ZeRO-3."""
    ranks, size = dist.get_world_size(), math.ceil(shape.numel() / dist.get_world_size())
    own = torch.stack([F.pad(part, (0, size - len(part))) for part in parts])
    gathered = own.new_empty(ranks * len(parts), size)
    dist.all_gather_into_tensor(gathered, own)
    rows = gathered.view(ranks, -1, size).transpose(0, 1).flatten(1)
    return rows[:, : shape.numel()].unflatten(1, shape)


class ZeroEngine:
    """An `Engine` that shards the optimizer state, and by stage the gradients and the weights."""

    def __init__(
        self, task: Task, settings: OptimizerSettings, stage: int, ranks: Ranks, dtype: torch.dtype
    ) -> None:
        deepspeed = _import_deepspeed(ranks.device)
        self._stage, self._ranks = stage, ranks
        loss = Autocast(task.model, ranks.device, dtype)
        self.optimizer = Optimizer(task.model, settings, task.lr_scales, dtype)
        self._names = {weight: name for name, weight in trainable_weights(task.model).items()}
        self._sizes = [weight.numel() for weight in self._names]
        self._group = _FlatGroup(list(self._names), {"lr": settings.lr})
        self._engine, self._zero, *_ = deepspeed.initialize(
            model=loss, optimizer=self._group, config=_config(stage, self._sizes, dtype)
        )
        zero = self._zero
        if stage == 3:
            pieces = self._stage_3_pieces(zero.fp32_partitioned_groups_flat[0])
            self.optimizer.set_weights(pieces, _gather_matrices)
            return
        pieces = self._stage_1_and_2_pieces(zero.single_partition_of_fp32_groups[0])
        self.optimizer.set_weights(pieces)
        gather = partial(_gather_weights, dtype)
        deepspeed.runtime.zero.stage_1_and_2.all_gather_dp_groups = gather
        # Gather once now, so that a resumed run's weights are rounded as an unbroken run's are.
        gather(zero.bit16_groups_flat, zero.parallel_partitioned_bit16_groups)

    def _stage_3_pieces(self, flat: Tensor) -> Pieces:
        """A rank's pieces at stage 3, where `flat` has an equal, padded part of each weight."""
        parts = flat.detach().split([math.ceil(size / self._ranks.count) for size in self._sizes])
        return {
            name: Piece(len(part) * self._ranks.index, part).within(0, size)
            for name, size, part in zip(self._names.values(), self._sizes, parts, strict=True)
        }

    def _stage_1_and_2_pieces(self, flat: Tensor) -> Pieces:
        """A rank's pieces at stages 1 and 2, where `flat` is a slice of all weights end to end."""
        own, pieces = Piece(self._ranks.index * len(flat), flat.detach()), {}
        offsets = self._zero.round_robin_bit16_offsets[0]
        for name, offset, size in zip(self._names.values(), offsets, self._sizes, strict=True):
            if len((piece := own.within(offset, offset + size)).values):
                pieces[name] = Piece(piece.start - offset, piece.values)
        return pieces

    def backward(self, batch: Microbatch, last: bool) -> Tensor:
        self._engine.set_gradient_accumulation_boundary(last)
        loss = self._engine(batch)
        self._engine.backward(loss, scale_wrt_gas=False)
        if not last:
            self._engine.step()  # Before the boundary, this only counts the micro-batch.
        return loss.detach()

    def step(self, lr: float, loss_terms: float) -> Tensor:
        # ZeRO-3 skips a step whose gradient is not finite, and then never calls `update`.
        zero, norms, gradients = self._zero, [torch.tensor(math.nan)], {}
        if self._stage < 3:
            whole = zip(zero.params_in_partition[0], zero.all_grad_tensors[0], strict=True)
            gradients = {self._names[own]: Piece(0, one.view(-1)) for own, one in whole}

        def update() -> None:
            if self._stage == 3:
                gradients.update(self._stage_3_pieces(zero.fp32_partitioned_groups_flat[0].grad))
            # DeepSpeed has averaged the ranks' gradients, so their loss terms are averaged too.
            share = loss_terms / self._ranks.count
            norms.append(self.optimizer.step(gradients, lr, share, dist.all_reduce))
            gradients.clear()

        self._group.update = update
        self._engine.step()
        return norms[-1].to(self._ranks.device)

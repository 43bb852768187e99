"""What a run will cost, calculated before it starts: memory, traffic, disk space and time."""

import math
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, Self

from torch import nn

from mtqe.console import table
from mtqe.models.source.predictor import Predictor
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.zero import SMALL_BUCKET

# What the times assume. docs/benchmarks.md says where each is from.
GPU_FLOPS = 0.35 * 989e12  # An H100 in bf16, at 35% of its peak.
CORE_FLOPS = 40e9
NETWORK_BYTES, NVLINK_BYTES, LOOPBACK_BYTES = 100e9 / 8, 200e9, 1e9  # In a second.
HOST_SECONDS = 0.4e-3  # For each linear layer and its surroundings, in each micro-batch.
_ACTIVATION_BYTES = 2.5  # Kept in bf16 training, for each input and output of a linear layer.


class Workload(NamedTuple):
    """A network and its batches. Tokens are those that the network reads."""

    weights: int
    trained: int
    largest: int  # The size of the largest weight, which ZeRO-3 gathers whole.
    linears: int
    token_flops: float
    token_bytes: float  # Of the activations that are kept for the backward pass.
    step_tokens: float
    micro_batches: int  # In a step, over all ranks.
    steps: int | None  # None if that depends on text which is not here yet.

    @classmethod
    def of(
        cls, network: nn.Module, step_tokens: float, micro_batches: int, steps: int | None
    ) -> Self:
        """Count a network's weights, and its operations and activations for each token.

        Modules are taken to run in order. Those below all trained ones run only forwards.
        """
        flops, activations, linears, backwards = 0.0, 0.0, 0, False
        for module in network.modules():
            own = list(module.parameters(recurse=False))
            is_trained = any(weight.requires_grad for weight in own)
            backwards = backwards or is_trained
            if isinstance(module, nn.Linear | nn.LSTM):
                matrices = [weight for weight in own if weight.ndim == 2]
                products = 1 + backwards + is_trained  # For the output, and for each gradient.
                flops += 2 * products * sum(matrix.numel() for matrix in matrices)
                if backwards:
                    activations += _ACTIVATION_BYTES * sum(sum(m.shape) for m in matrices)
                linears += 1
        if isinstance(network, Predictor):  # A token is in the source or in the target.
            output = 6 * network.embedding.numel() * network.settings.predictions_per_token
            flops, activations = (flops + output) / 2, activations / 2
        sizes = [weight.numel() for weight in network.parameters()]
        trained = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
        counts = sum(sizes), trained, max(sizes), linears
        return cls(*counts, flops, activations, step_tokens, micro_batches, steps)

    @property
    def disk_bytes(self) -> int:
        """Room for the model and three checkpoints, each with four fp32 values for a weight."""
        return 3 * 16 * self.trained + 4 * self.weights


class DryRun(NamedTuple):
    """What a stage's `dry_check` returns. It has written nothing."""

    recipe: TrainingRecipe
    data_fingerprint: str
    missing: Path | None  # The folder of inputs that are still to be prepared.
    work: Workload


@dataclass(frozen=True)
class Plan:
    """The costs of a workload on `ranks` GPUs or, if `cores` is set, on that many CPU cores."""

    work: Workload
    ranks: int
    hosts: int
    zero_stage: int
    in_bf16: bool
    cores: int = 0
    splits_batches: bool = False  # Whether every rank has a part of every micro-batch.

    @property
    def passes(self) -> int:
        """The micro-batches that each rank runs in a step."""
        teams = 1 if self.splits_batches else math.gcd(self.ranks, self.work.micro_batches)
        return self.work.micro_batches // teams

    @property
    def memory_bytes(self) -> float:
        """The memory that each rank's tensors take."""
        weights, trained, ranks = self.work.weights, self.work.trained, self.ranks
        tokens = self.work.step_tokens / ranks / self.passes
        activations = tokens * self.work.token_bytes * (1 if self.in_bf16 else 2)
        if ranks == 1:
            return 4 * weights + 12 * trained + activations
        shard, buckets = 20 * trained / ranks, 8 * min(SMALL_BUCKET, trained / 2)
        held = {
            1: 4 * weights + 8 * trained,  # Gradients, and the two buckets that they pass through.
            2: 4 * weights + buckets,
            3: 4 * (weights / ranks + self.work.largest) + 2 * buckets,
        }
        return held[self.zero_stage] + shard + activations

    @property
    def sent_bytes(self) -> float:
        """What each rank sends in a step. In a ring, that is also what crosses each node's link."""
        once = self.work.trained * (2 if self.in_bf16 else 4)
        sent = {
            1: 3 * once,  # An all-reduce of the gradients counts twice, and the weights once.
            2: (2 * self.passes + 1) * once,
            3: self.passes * (once + 2 * 4 * self.work.weights),
        }
        return sent[self.zero_stage] * (1 - 1 / self.ranks)

    @property
    def compute_seconds(self) -> float:
        flops = self.work.step_tokens * self.work.token_flops
        return flops / (self.cores * CORE_FLOPS or self.ranks * GPU_FLOPS)

    @property
    def step_seconds(self) -> float:
        """A step's time: the longer of the device's and the host's work, plus the traffic's."""
        within_host = LOOPBACK_BYTES if self.cores else NVLINK_BYTES
        link = NETWORK_BYTES if self.hosts > 1 else within_host
        host = self.passes * self.work.linears * HOST_SECONDS
        return max(self.compute_seconds, host) + self.sent_bytes / link

    def __str__(self) -> str:
        work, device = self.work, "CPU rank" if self.cores else "GPU"
        ranks = f"1 {device}" if self.ranks == 1 else f"{self.ranks} {device}s"
        hardware = f"{self.cores} cores" if self.cores else "H100s"
        if self.hosts > 1:
            ranks += f" on {self.hosts} hosts"
            hardware += " and 100 Gbit/s"
        if self.ranks > 1:
            ranks += f", ZeRO-{self.zero_stage}"
        time = f"{self.step_seconds:,.3f} s a step"
        if work.steps:
            time += f", {timedelta(seconds=round(work.steps * self.step_seconds))} in all"
        lines = {
            "Ranks": ranks,
            "Weights": f"{work.weights / 1e6:,.1f}M, with {work.trained / 1e6:,.1f}M trained",
            "Batch": f"{work.step_tokens:,.0f} tokens read; passes on each rank: {self.passes}",
            "Steps": f"{work.steps:,}" if work.steps else "not known until the text is here",
            "Memory": f"about {self.memory_bytes / 1e9:.1f} GB for each {device}'s tensors",
            "Traffic": f"{self.sent_bytes / 1e6:,.0f} MB from each rank in a step",
            "Disk": f"up to {work.disk_bytes / 1e9:.1f} GB for the run",
            "Time": f"roughly {time}, on {hardware}",
        }
        return table(list(lines.items()))

"""Measure a rank's memory and traffic at each ZeRO stage, and extrapolate to 1 to 32 GPUs.

python benchmarks/cluster_sizing.py RECIPE [KEY=VALUE ...]

Linux only. Traffic is counted on the loopback interface, so nothing else may use it. Each rank
trains on one small micro-batch, whose size affects only the activations. Those are counted
separately, which takes several minutes on a CPU without bf16.
"""

import argparse
import json
import sys

import psutil
import torch
from common import hardware, peak_memory, print_table, run_child
from flops import step_flops

from mtqe.config import load_recipe
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.task import build, check
from mtqe.training.distributed import join_ranks, launched_ranks
from mtqe.training.engine import Autocast
from mtqe.training.zero import ZeroEngine

SMALL_BATCH = 128
STEPS = 2
GPUS = 1, 2, 4, 8, 16, 32


def with_batch(recipe: PretrainRecipe, tokens: int, lanes: int) -> PretrainRecipe:
    train = recipe.train.model_copy(update={"batch_tokens": tokens * lanes, "lanes": lanes})
    return recipe.model_copy(update={"train": train, "device": "cpu"})


def measure_rank(recipe: PretrainRecipe) -> None:
    import deepspeed  # noqa: F401  Its own memory is not the model's.

    with join_ranks(recipe) as ranks:
        before = psutil.Process().memory_info().rss
        task, stream = build(recipe, ranks.device)
        engine = ZeroEngine(task, recipe.optimizer, recipe.train.zero_stage, ranks, torch.float32)
        batches, counts = stream.batches(ranks.index, ranks.count, 0), []
        for _ in range(STEPS + 1):
            (batch,) = next(batches)
            engine.backward(batch, batch.weight, last=True)
            held = psutil.Process().memory_info().rss - before
            engine.step(1e-4)
            ranks.sum([0])
            counts.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)
        peak = peak_memory() - before
        sent = (counts[-1] - counts[0]) / STEPS / ranks.count
        if ranks.first:
            print(json.dumps({"held": held, "peak": peak, "sent": sent}))


def measure(stage: int, ranks: int) -> dict[str, float]:
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", *sys.argv, f"train.zero_stage={stage}"]
    # With this threshold, a freed tensor's memory goes back at once.
    return run_child(*command, GLOO_SOCKET_IFNAME="lo", MALLOC_MMAP_THRESHOLD_="65536")


def per_token(recipe: PretrainRecipe) -> tuple[float, float]:
    """A token's bytes of bf16 activations saved for the backward pass, and its FLOPs."""
    device, samples = torch.device("cpu"), []
    for tokens in (1024, 4096):  # The difference leaves out the saved weights.
        task, stream = build(with_batch(recipe, tokens, 1), device)
        (batch,) = next(stream.batches(0, 1, 0))
        kept: dict[int, int] = {}

        def keep(tensor: torch.Tensor, kept: dict = kept) -> torch.Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            Autocast(task.model, device, torch.bfloat16)(batch)
        samples.append((batch.tokens, sum(kept.values())))
    (fewer, less), (more, most) = samples
    lengths = (layout.lengths.numpy() for layout in batch.pairs.layouts)
    flops = step_flops(recipe.model, len(task.model.predictor.embedding), *lengths)
    print(f"{sum(p.numel() for p in task.model.parameters()) / 1e6:.1f}M parameters")
    return (most - less) / (more - fewer), flops / more


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    recipe = load_recipe(PretrainRecipe, "pretrain", arguments.recipe, arguments.overrides)
    recipe, _ = check(recipe, 1)
    if ranks := launched_ranks():
        measure_rank(with_batch(recipe, SMALL_BATCH, ranks))
        return
    print(hardware())
    activations, flops = per_token(recipe)
    print(f"For each token: {activations / 1e3:.0f} kB of activations, {flops / 1e6:.0f} MFLOP")
    found = {(stage, ranks): measure(stage, ranks) for stage in (1, 2, 3) for ranks in (1, 2, 4)}
    print("Measured, in MB per rank")
    rows = [[*key, *(f"{size / 1e6:.0f}" for size in one.values())] for key, one in found.items()]
    print_table(["stage", "ranks", "after backward", "peak", "sent per step"], rows)

    stage, rows = recipe.train.zero_stage, []
    for gpus in GPUS:
        tokens = recipe.train.batch_tokens / gpus
        peak = found[stage, min(gpus, 4)]["peak"] + activations * tokens
        sent = found[stage, 4]["sent"] * (1 - 1 / gpus) / (1 - 1 / 4)  # As in a ring all-reduce.
        cells = f"{peak / 1e9:.1f}", f"{flops * tokens / 1e12:.1f}", f"{sent / 1e6:.0f}"
        rows.append([gpus, f"{tokens:,.0f}", *cells])
    print(f"Calculated per GPU and step, at stage {stage} with one lane per GPU")
    print_table(["GPUs", "tokens", "memory, GB", "TFLOP", "sent, MB"], rows)


if __name__ == "__main__":
    main()

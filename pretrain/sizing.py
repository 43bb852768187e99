"""What a rank holds and sends at each ZeRO stage, and from that, what 1 to 32 GPUs would.

python pretrain/sizing.py RECIPE [KEY=VALUE ...]

Linux only. Bytes are counted on loopback, so nothing else may use it. The measured steps are of
one small micro-batch for each rank: neither figure depends on its size, but activations do.
Counting those takes several minutes on a CPU without bf16.
"""

import argparse
import json
import os
import resource
import subprocess
import sys

import psutil
import torch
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
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
        sent = (counts[-1] - counts[0]) / STEPS / ranks.count
        if ranks.first:
            print(json.dumps({"held": held, "peak": peak, "sent": sent}))


def measure(stage: int, ranks: int) -> dict[str, float]:
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", *sys.argv, f"train.zero_stage={stage}"]
    # With this threshold, a freed tensor's memory goes back at once.
    environment = {"GLOO_SOCKET_IFNAME": "lo", "MALLOC_MMAP_THRESHOLD_": "65536"}
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def per_token(recipe: PretrainRecipe) -> tuple[float, float]:
    """The bytes that bf16 keeps for the backward pass, and the useful FLOPs."""
    device, figures = torch.device("cpu"), []
    for tokens in (1024, 4096):  # The difference leaves out what is kept of the weights.
        task, stream = build(with_batch(recipe, tokens, 1), device)
        (batch,), kept = next(stream.batches(0, 1, 0)), {}

        def keep(tensor: torch.Tensor, kept: dict = kept) -> torch.Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            Autocast(task.model, device, torch.bfloat16)(batch)
        figures.append((batch.tokens, sum(kept.values())))
    (fewer, less), (more, most) = figures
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
    activations, flops = per_token(recipe)
    print(f"For each token: {activations / 1e3:.0f} kB of activations, {flops / 1e6:.0f} MFLOP")
    print("Measured, in MB for each rank\nstage\tranks\theld\tpeak\tsent in a step")
    found = {}
    for stage in (1, 2, 3):
        for ranks in (1, 2, 4):
            found[stage, ranks] = one = measure(stage, ranks)
            print(stage, ranks, *(f"{value / 1e6:.0f}" for value in one.values()), sep="\t")

    train = recipe.train
    four = found[train.zero_stage, 4]
    print(f"Calculated, for each GPU, at stage {train.zero_stage} with a lane for each")
    print("GPUs\ttokens\tGB\tTFLOP in a step\tMB sent in a step")
    for gpus in GPUS:
        tokens = train.batch_tokens / gpus
        peak = found[train.zero_stage, min(gpus, 4)]["peak"] + activations * tokens
        sent = four["sent"] * (1 - 1 / gpus) / (1 - 1 / 4)  # As on a ring.
        work = f"{peak / 1e9:.1f}\t{flops * tokens / 1e12:.1f}\t{sent / 1e6:.0f}"
        print(f"{gpus}\t{tokens:,.0f}\t{work}")


if __name__ == "__main__":
    main()

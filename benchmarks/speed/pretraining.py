"""Measure pretraining FLOP/s against plain torch and eole, on an idle machine.

python -m benchmarks.speed.pretraining RECIPE [KEY=VALUE ...] [--steps 12] [--eole VENV/bin/eole]

Only non-padding tokens count, and the first quarter of the steps is warm-up. Utilisation is the
share of a large matrix product's FLOP/s. The baselines use AdamW, whatever the recipe says.
eole 0.6.4 needs a separate environment, with aiohttp.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import torch
from torch.nn import Module

from benchmarks.common import hardware, matmul_rate, now, print_table
from benchmarks.speed.eole_baseline import time_eole
from benchmarks.speed.flops import step_flops
from benchmarks.speed.torch_baseline import PlainTransformer
from mtqe.config import load_recipe
from mtqe.models.source.tokenizer import Tokenizer
from mtqe.pretrain import predictor
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.task import build, check
from mtqe.shards import Shards
from mtqe.training import distributed
from mtqe.training.distributed import Ranks, join_ranks
from mtqe.training.engine import TorchEngine
from mtqe.training.loop import Loop
from mtqe.training.reporters import Row


class Stopwatch:
    """A reporter that ends the run after the timed steps."""

    class Done(Exception):
        pass

    def __init__(self, steps: range) -> None:
        self.steps, self.last, self.seconds, self.waited = steps, 0.0, 0.0, 0.0

    def report(self, row: Row) -> None:
        elapsed, self.last = time.perf_counter() - self.last, time.perf_counter()
        if row["step"] > self.steps.start:
            self.seconds += elapsed
            self.waited += elapsed * row["data_wait_share"]
        if row["step"] == self.steps.stop:
            raise self.Done


def time_mtqe(recipe: PretrainRecipe, ranks: Ranks, dtype: torch.dtype, steps: range) -> Stopwatch:
    endless = {"steps": 10**6, "eval_every": None, "checkpoint_every": None}
    train = recipe.train.model_copy(update=endless | {"log_every": steps.start})
    recipe = recipe.model_copy(update={"train": train})
    task, stream = build(recipe, ranks.device)
    engine, watch = TorchEngine(task, recipe.optimizer, ranks.device, dtype), Stopwatch(steps)
    with suppress(Stopwatch.Done):
        Loop(recipe, task, stream, engine, ranks, [watch], Path(), lambda: False).run()
    return watch


def time_baseline(
    model: Module, data: list, device: torch.device, dtype: torch.dtype
) -> list[float]:
    """The time at which each step ended."""
    optimizer, ends = torch.optim.AdamW(model.to(device).parameters(), 1e-4, fused=True), []
    for batches in data:
        for batch in batches:
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                loss = model(batch.pairs.to(device))
            (loss / batch.weight).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        ends.append(now(device))
    return ends


def compare(recipe: PretrainRecipe, ranks: Ranks, steps: range, eole: str | None) -> Iterator[list]:
    device, shards = ranks.device, Shards(str(recipe.data.shards))
    dtype = distributed.compute_dtype(recipe, device)
    vocabulary = len(Tokenizer(shards.tokenizer_file()))
    data = list(islice(predictor.stream(shards, recipe).batches(0, 1, 0), steps.stop))
    timed = [batch.pairs for batches in data[steps.start :] for batch in batches]
    lengths = [(one.source_layout.lengths, one.target_layout.lengths) for one in timed]
    flops = sum(step_flops(recipe.model, vocabulary, s.numpy(), t.numpy()) for s, t in lengths)
    tokens, peak = sum(pairs.tokens for pairs in timed), matmul_rate(device, dtype)
    print(f"{vocabulary:,} tokens in the vocabulary, {dtype}. Matmul: {peak / 1e9:,.0f} GFLOP/s")

    watch = time_mtqe(recipe, ranks, dtype, steps)
    ours = flops / watch.seconds
    print(f"mtqe waits for data {watch.waited / watch.seconds:.2%} of the time")

    def row(name: str, flops: float, tokens: float, seconds: float) -> list[str]:
        rate = flops / seconds
        cells = f"{tokens / seconds:,.0f}", f"{rate / 1e9:,.0f}", f"{rate / peak:.1%}"
        return [name, *cells, f"{ours / rate:.2f}"]

    yield row("mtqe", flops, tokens, watch.seconds)
    baseline = PlainTransformer(recipe.model, vocabulary, recipe.train.label_smoothing)
    ends = time_baseline(baseline, data, device, dtype)
    yield row("plain torch", flops, tokens, ends[-1] - ends[steps.start - 1])
    if eole:
        precision = "bf16" if dtype == torch.bfloat16 else "fp32"
        yield row("eole", *time_eole(eole, recipe, shards, precision, device.type == "cuda", steps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--eole", help="The eole executable, in a separate environment.")
    arguments = parser.parse_intermixed_args()
    recipe = load_recipe(PretrainRecipe, "pretrain", arguments.recipe, arguments.overrides)
    if recipe.model.objective != "source":
        parser.error("The FLOP count is that of model.objective=source.")
    recipe, _, _ = check(recipe, 1)
    distributed.configure_process()  # For the plain-torch baseline too.
    print(hardware())
    quarter = max(1, arguments.steps // 4)
    with join_ranks(recipe) as ranks:
        rows = compare(recipe, ranks, range(quarter, 4 * quarter), arguments.eole)
        print_table(["system", "tokens/s", "GFLOP/s", "utilisation", "mtqe's lead"], rows)


if __name__ == "__main__":
    main()

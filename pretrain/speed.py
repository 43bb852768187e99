"""Pretraining's useful FLOP/s, beside the machine's, stock torch's and eole's. Run it when idle.

python pretrain/speed.py RECIPE [KEY=VALUE ...] [--steps 12] [--eole VENV/bin/eole]

The first quarter of the steps is not timed. The others train with AdamW, whatever the recipe says.
eole 0.6.4 needs an environment of its own, with aiohttp.
"""

import argparse
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import torch
from eole_peer import time_eole
from flops import step_flops
from stock import Stock

from mtqe.config import load_recipe
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.stream import LaneStream
from mtqe.pretrain.task import build, check
from mtqe.shards import Shards
from mtqe.training import distributed
from mtqe.training.distributed import Ranks, join_ranks
from mtqe.training.engine import TorchEngine
from mtqe.training.loop import Loop

PRODUCTS = {
    "cpu": [(2048, 768, 3072), (4096, 512, 2048), (4096, 4096, 4096)],
    "cuda": [(8192, 8192, 8192)],
}


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """The FLOP/s of the fastest of some large products, each repeated for two seconds."""
    rates = []
    for rows, inner, columns in PRODUCTS[device.type]:
        left, right = (torch.randn(n, inner, device=device, dtype=dtype) for n in (rows, columns))
        out, count, started = left @ right.T, 0, now(device)
        while now(device) < started + 2:
            torch.mm(left, right.T, out=out)
            count += 1
        rates.append(2 * rows * inner * columns * count / (now(device) - started))
    return max(rates)


class Stopwatch:
    """A reporter that ends the run after the timed steps."""

    class Done(Exception):
        pass

    def __init__(self, steps: range) -> None:
        self.steps, self.last, self.seconds, self.waited = steps, 0.0, 0.0, 0.0

    def report(self, row: dict[str, float]) -> None:
        elapsed, self.last = time.perf_counter() - self.last, time.perf_counter()
        if row["step"] > self.steps.start:
            self.seconds += elapsed
            self.waited += elapsed * row["data_wait_share"]
        if row["step"] == self.steps.stop:
            raise self.Done


def time_ours(recipe: PretrainRecipe, ranks: Ranks, dtype: torch.dtype, steps: range) -> Stopwatch:
    endless = {"steps": 10**6, "eval_every": None, "checkpoint_every": None}
    train = recipe.train.model_copy(update=endless | {"log_every": steps.start})
    recipe = recipe.model_copy(update={"train": train})
    task, stream = build(recipe, ranks.device)
    engine, watch = TorchEngine(task, recipe.optimizer, ranks.device, dtype), Stopwatch(steps)
    with suppress(Stopwatch.Done):
        Loop(recipe, task, stream, engine, ranks, [watch], Path(), lambda: False).run()
    return watch


def time_stock(model: Stock, data: list, device: torch.device, dtype: torch.dtype) -> list[float]:
    """When each step ended."""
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


def compare(recipe: PretrainRecipe, ranks: Ranks, steps: range, eole: str | None) -> None:
    device, shards = ranks.device, Shards(recipe.data.shards)
    dtype, vocabulary = distributed.compute_dtype(recipe, device), len(shards.tokenizer())
    data = list(islice(LaneStream(shards, recipe).batches(0, 1, 0), steps.stop))
    timed = [batch.pairs for batches in data[steps.start :] for batch in batches]
    lengths = [(one.source_layout.lengths, one.target_layout.lengths) for one in timed]
    flops = sum(step_flops(recipe.model, vocabulary, s.numpy(), t.numpy()) for s, t in lengths)
    tokens, peak = sum(pairs.tokens for pairs in timed), matrix_rate(device, dtype)
    print(f"{vocabulary:,} pieces, {dtype}. Matrix rate: {peak / 1e9:,.0f} GFLOP/s")

    watch = time_ours(recipe, ranks, dtype, steps)
    ours = flops / watch.seconds
    print(f"mtqe waits for data {watch.waited / watch.seconds:.2%} of the time")
    print("system\ttokens/s\tuseful GFLOP/s\tof the matrix rate\tmtqe's lead")

    def show(name: str, flops: float, tokens: float, seconds: float) -> None:
        rate = flops / seconds
        figures = f"{tokens / seconds:,.0f}\t{rate / 1e9:,.0f}\t{rate / peak:.1%}"
        print(f"{name}\t{figures}\t{ours / rate:.2f}", flush=True)

    show("mtqe", flops, tokens, watch.seconds)
    stock = Stock(recipe.model, vocabulary, recipe.train.label_smoothing)
    ends = time_stock(stock, data, device, dtype)
    show("stock torch", flops, tokens, ends[-1] - ends[steps.start - 1])
    if eole:
        precision = "bf16" if dtype == torch.bfloat16 else "fp32"
        show("eole", *time_eole(eole, recipe, shards, precision, device.type == "cuda", steps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--eole", help="Its command, in an environment of its own.")
    arguments = parser.parse_intermixed_args()
    recipe = load_recipe(PretrainRecipe, "pretrain", arguments.recipe, arguments.overrides)
    if recipe.model.objective != "source":
        parser.error("The FLOP count is that of model.objective=source.")
    recipe, _ = check(recipe, 1)
    distributed.configure_process()  # For the stock model too.
    quarter = max(1, arguments.steps // 4)
    with join_ranks(recipe) as ranks:
        compare(recipe, ranks, range(quarter, 4 * quarter), arguments.eole)


if __name__ == "__main__":
    main()

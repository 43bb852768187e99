"""Measure error pretraining's stream and its FLOP/s, on an idle machine.

python -m benchmarks.speed.error_pretraining RECIPE [KEY=VALUE ...] [--steps 12] [--streamed 200000]

The stream runs on one thread, and each pair that it reads becomes two rows. Its rate is measured in
batches of 8,192 tokens a lane, as a GPU would ask for, and twice: while the tokenizer's cache of
words fills, and after. Training runs in the recipe's own batches. Only non-padding tokens count,
and a frozen layer only forwards. Utilisation is the share of a large matrix product's FLOP/s.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice

import psutil
import torch

from benchmarks.common import hardware, print_table
from benchmarks.speed.flops import encoder_flops
from benchmarks.speed.pretraining import matmul_rate, time_mtqe
from mtqe.config import load_recipe
from mtqe.pretrain.encoder import load_model
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.task import build, check
from mtqe.training import distributed

STREAMED_TOKENS = 8192


def streaming(recipe: PretrainRecipe, count: int) -> Iterator[tuple[str, str]]:
    train = recipe.train.model_copy(update={"batch_tokens": STREAMED_TOKENS, "lanes": 1})
    _, stream = build(recipe.model_copy(update={"train": train}), torch.device("cpu"))
    batches = (batch for step in stream.batches(0, 1, 0) for batch in step)
    for half in ("first", "second"):
        pairs, tokens, started = 0, 0, time.perf_counter()
        while pairs < count / 2:
            batch = next(batches)
            pairs, tokens = pairs + batch.weight, tokens + batch.tokens
        seconds = time.perf_counter() - started
        yield f"{half} half: pairs/s", f"{pairs / seconds:,.0f}"
        yield "  tokens/s", f"{tokens / seconds:,.0f}"
        yield "  memory, GB", f"{psutil.Process().memory_info().rss / 1e9:.2f}"


def training(recipe: PretrainRecipe, steps: range) -> Iterator[tuple[str, str]]:
    with distributed.join_ranks(recipe) as ranks:
        dtype = distributed.compute_dtype(recipe, ranks.device)
        config = load_model(recipe)[0].architecture.encoder
        timed = islice(build(recipe, ranks.device)[1].batches(0, 1, steps.start), len(steps))
        lengths = torch.cat([batch.parts[0].layouts[0].lengths for step in timed for batch in step])
        frozen = recipe.encoder.frozen_layers * recipe.encoder.frozen_embeddings
        flops, peak = (
            encoder_flops(config, frozen, lengths.numpy()),
            matmul_rate(ranks.device, dtype),
        )
        seconds = time_mtqe(recipe, ranks, dtype, steps).seconds
    yield "training: tokens/s", f"{int(lengths.sum()) / seconds:,.0f}"
    yield "  GFLOP/s", f"{flops / seconds / 1e9:,.0f}"
    yield "  a large matrix product's", f"{peak / 1e9:,.0f}"
    yield "  utilisation", f"{flops / seconds / peak:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--steps", type=int, default=12, help="0 leaves training out.")
    parser.add_argument("--streamed", type=int, default=200_000, help="0 leaves the stream out.")
    arguments = parser.parse_intermixed_args()
    recipe, _, _ = check(
        load_recipe(PretrainRecipe, "pretrain", arguments.recipe, arguments.overrides), 1
    )
    distributed.configure_process()
    print(hardware())
    if arguments.streamed:
        print_table(["stream", "value"], streaming(recipe, arguments.streamed))
    if quarter := arguments.steps // 4:
        print_table(["training", "value"], training(recipe, range(quarter, 4 * quarter)))


if __name__ == "__main__":
    main()

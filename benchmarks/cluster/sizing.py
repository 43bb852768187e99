"""Measure what `--dry-run` calculates, on CPU ranks, and tabulate its plans for 1, 8 and 32 GPUs.

python -m benchmarks.cluster.sizing plans RECIPE
python -m benchmarks.cluster.sizing host RECIPE [KEY=VALUE ...]
python -m benchmarks.cluster.sizing memory RECIPE [KEY=VALUE ...] [--ranks 2 4] [--stages 1 2 3]
python -m benchmarks.cluster.sizing links RECIPE [KEY=VALUE ...] [--ranks 4] [--megabits 200 400]

`host` is the time of a ZeRO-1 step on one rank. Give it a narrow model and a tiny batch, so that
nearly all of it is the host's. `memory` is the peak of a rank's allocations in a step. `links` puts
each rank in a network namespace behind a throttled link, and needs root. All need Linux and glibc.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psutil
import torch

from benchmarks.common import OFFLINE, hardware, print_table
from mtqe.config import load_recipe
from mtqe.launch.node import free_port
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.task import build, check, workload
from mtqe.training.distributed import compute_dtype, exit_rank, join_ranks, launched_ranks
from mtqe.training.plan import Plan
from mtqe.training.zero import ZeroEngine

CPU = torch.device("cpu")


class Mallinfo(ctypes.Structure):
    _fields_ = [(f"field{number}", ctypes.c_size_t) for number in range(10)]


def allocated() -> int:
    """The bytes that malloc has handed out, from its heaps and from mappings of their own."""
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Mallinfo
    info = libc.mallinfo2()
    return info.field4 + info.field7


def measure_rank(recipe: PretrainRecipe, steps: int, watches_memory: bool) -> None:
    import deepspeed  # noqa: F401  Its own memory is not the model's.

    samples, seconds, sent = [0], [], []

    def watch() -> None:
        while watches_memory:
            samples.append(allocated())
            time.sleep(0.02)

    with join_ranks(recipe) as ranks:
        task, stream = build(recipe, CPU)
        # Weights that are mapped from a file are not counted until they are copied.
        for weight in task.model.parameters():
            weight.data = weight.data.clone()
        before = allocated() - sum(weight.nbytes for weight in task.model.parameters())
        dtype = compute_dtype(recipe, CPU)
        engine = ZeroEngine(task, recipe.optimizer, recipe.train.zero_stage, ranks, dtype)
        threading.Thread(target=watch, daemon=True).start()
        for _, batches in zip(
            range(steps), stream.batches(ranks.index, ranks.count, 0), strict=False
        ):
            started = time.perf_counter()
            for batch in batches:
                engine.backward(batch, batch is batches[-1])
            engine.step(1e-5, sum(batch.weight for batch in batches))
            seconds.append(time.perf_counter() - started)
            ranks.sum([0])
            sent.append(psutil.net_io_counters(pernic=True)[os.environ["GLOO_SOCKET_IFNAME"]][0])
        peak = max(ranks.map(lambda _: max(samples) - before, range(ranks.count)))
        result = {"seconds": statistics.median(seconds[1:]), "peak": peak}
        print(json.dumps(result | {"sent": (sent[-1] - sent[0]) / (steps - 1)}))
    exit_rank()


def run_ranks(prefixes: list[list[str]], address: str, interface: str, *settings: str) -> dict:
    """Start this script as a rank after each prefix, and return the first one's result."""
    variables = {"MASTER_ADDR": address, "MASTER_PORT": free_port(), "WORLD_SIZE": len(prefixes)}
    variables |= {"GLOO_SOCKET_IFNAME": interface, "LOCAL_RANK": 0, "OMP_NUM_THREADS": 1}
    environment = os.environ | OFFLINE | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:3], *settings, *sys.argv[3:]]
    children = [
        subprocess.Popen(
            [*prefix, *command], env=environment | {"RANK": str(rank)}, stdout=subprocess.PIPE
        )
        for rank, prefix in enumerate(prefixes)
    ]
    outputs = [child.communicate()[0] for child in children]
    return json.loads(outputs[0].splitlines()[-1])


@contextmanager
def namespaces(count: int, megabits: int | None) -> Iterator[list[list[str]]]:
    """Namespaces on a bridge of their own, with no route elsewhere. Yields what enters each."""

    def run(command: str) -> None:
        subprocess.run(command.split(), check=True)

    hub, *names = (f"mtqe-{os.getpid()}-{number}" for number in range(count + 1))
    with ExitStack() as stack:
        for name in (hub, *names):
            run(f"ip netns add {name}")
            stack.callback(run, f"ip netns delete {name}")
        run(f"ip -n {hub} link add bridge0 up type bridge")
        for number, name in enumerate(names, 1):
            run(f"ip -n {hub} link add port{number} type veth peer name eth0 netns {name}")
            run(f"ip -n {hub} link set port{number} master bridge0 up")
            run(f"ip -n {name} address add 192.0.2.{number}/24 dev eth0")
            for link in ("lo", "eth0"):
                run(f"ip -n {name} link set {link} up")
            if megabits:
                limit = f"tbf rate {megabits}mbit burst 256k latency 1s"
                run(f"tc -n {name} qdisc add dev eth0 root {limit}")
        yield [["ip", "netns", "exec", name] for name in names]


def plan_of(recipe: PretrainRecipe, ranks: int, stage: int) -> Plan:
    in_bf16 = compute_dtype(recipe, CPU) == torch.bfloat16
    return Plan(workload(recipe), ranks, 1, stage, in_bf16)


def memory(recipe: PretrainRecipe, arguments: argparse.Namespace) -> Iterator[list]:
    for ranks in arguments.ranks:
        for stage in arguments.stages:
            found = run_ranks([[]] * ranks, "127.0.0.1", "lo", f"train.zero_stage={stage}")
            sizes = found["peak"], plan_of(recipe, ranks, stage).memory_bytes
            yield [ranks, stage, *(f"{size / 1e9:.2f}" for size in sizes)]


def links(recipe: PretrainRecipe, arguments: argparse.Namespace) -> Iterator[list]:
    """The plan adds the time of its traffic to that of a step on links with no limit."""
    ranks, unlimited = arguments.ranks[-1], 0.0
    planned = plan_of(recipe, ranks, recipe.train.zero_stage).sent_bytes
    for megabits in (None, *arguments.megabits):
        with namespaces(ranks, megabits) as prefixes:
            found = run_ranks(prefixes, "192.0.2.1", "eth0")
        unlimited = unlimited or found["seconds"]
        seconds = found["seconds"], unlimited + (planned * 8e-6 / megabits if megabits else 0)
        sizes = (f"{size / 1e6:.1f}" for size in (found["sent"], planned))
        yield [megabits or "no limit", *sizes, *(f"{one:.2f}" for one in seconds)]


def plans(name: str) -> Iterator[list]:
    base = load_recipe(PretrainRecipe, "pretrain", name)
    for gpus in (1, 8, 32):
        recipe = load_recipe(PretrainRecipe, "pretrain", name, base.overrides_for(gpus))
        plan = Plan(workload(recipe), gpus, -(-gpus // 8), recipe.train.zero_stage, in_bf16=True)
        yield [
            gpus,
            f"{recipe.train.batch_tokens:,}",
            recipe.optimizer.lr,
            f"{plan.memory_bytes / 1e9:.0f}",
            f"{plan.sent_bytes / 1e6:,.0f}",
            f"{1000 * plan.step_seconds:.0f}",
            f"{plan.compute_seconds / plan.step_seconds:.0%}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["plans", "host", "memory", "links"])
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--stages", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--megabits", type=int, nargs="+", default=[200, 400])
    arguments = parser.parse_args()
    if arguments.what == "plans":
        header = ["GPUs", "tokens", "LR", "memory, GB", "sent, MB", "step, ms", "efficiency"]
        return print_table(header, plans(arguments.recipe))
    settings = [*arguments.overrides, "device=cpu"]
    recipe, _, _ = check(load_recipe(PretrainRecipe, "pretrain", arguments.recipe, settings), 1)
    if launched_ranks():
        steps = {"host": 100, "memory": 2, "links": 4}[arguments.what]
        return measure_rank(recipe, steps, arguments.what == "memory")
    print(hardware())
    if arguments.what == "host":
        seconds, linears = run_ranks([[]], "127.0.0.1", "lo")["seconds"], workload(recipe).linears
        print(f"{1000 * seconds:.1f} ms a step, with {linears} linear layers")
    elif arguments.what == "memory":
        print_table(["ranks", "stage", "peak, GB", "planned"], memory(recipe, arguments))
    else:
        header = ["Mbit/s", "sent, MB", "planned", "seconds a step", "planned"]
        print_table(header, links(recipe, arguments))


if __name__ == "__main__":
    main()

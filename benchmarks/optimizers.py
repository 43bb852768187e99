"""Compare the dev loss of AdamW and Muon after equal pretraining time, on an idle machine.

python benchmarks/optimizers.py RECIPE --seconds 120 --adamw 0.002 0.004 --muon 0.006 0.012

A short run measures each optimizer's step time. Each learning rate then gets a full schedule, of
as many steps as fit in --seconds.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import hardware, pretrain, print_table, steps_in


def measure(recipe: str, budget: float, rates: dict[str, list[float]]) -> Iterator[list]:
    for optimizer in rates:
        settings = f"optimizer.name={optimizer}", "optimizer.warmup=0.1"
        steps = steps_in(budget, recipe, *settings)
        for rate in rates[optimizer]:
            with tempfile.TemporaryDirectory() as out:
                seconds, dev = pretrain(recipe, Path(out), steps, f"optimizer.lr={rate}", *settings)
            taken = statistics.mean(seconds) * steps
            yield [optimizer, rate, steps, f"{taken:.0f}", f"{dev['dev_loss']:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--seconds", type=float, required=True)
    for name in ("adamw", "muon"):
        parser.add_argument(f"--{name}", type=float, nargs="+", required=True, metavar="RATE")
    arguments = parser.parse_args()
    print(hardware())
    rates = {"adamw": arguments.adamw, "muon": arguments.muon}
    rows = measure(arguments.recipe, arguments.seconds, rates)
    print_table(["optimizer", "learning rate", "steps", "seconds", "dev loss"], rows)


if __name__ == "__main__":
    main()

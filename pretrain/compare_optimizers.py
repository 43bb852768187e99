"""Which optimiser reaches the lower dev loss in equal time? Run it on an idle machine.

python pretrain/compare_optimizers.py RECIPE --seconds 120 --adamw 0.002 0.004 --muon 0.006 0.012

A short run measures each optimiser's time for a step. Each rate then gets a whole schedule, of as
many steps as fit in the time.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from budget import pretrain, steps_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--seconds", type=float, required=True)
    for name in ("adamw", "muon"):
        parser.add_argument(f"--{name}", type=float, nargs="+", required=True, metavar="RATE")
    arguments = parser.parse_args()
    print("optimizer\trate\tsteps\tseconds\tdev loss", flush=True)
    for optimizer in ("adamw", "muon"):
        settings = f"optimizer.name={optimizer}", "optimizer.warmup=0.1"
        steps = steps_in(arguments.seconds, arguments.recipe, *settings)
        for rate in getattr(arguments, optimizer):
            with tempfile.TemporaryDirectory() as out:
                run = arguments.recipe, Path(out), steps, f"optimizer.lr={rate}"
                seconds, last = pretrain(*run, *settings)
            taken = statistics.mean(seconds) * steps
            print(f"{optimizer}\t{rate}\t{steps}\t{taken:.0f}\t{last['dev_loss']:.3f}", flush=True)


if __name__ == "__main__":
    main()

"""Which optimiser reaches the lower dev loss in equal time? Run it on an idle machine.

python pretrain/compare_optimizers.py RECIPE --seconds 120 --adamw 0.002 0.004 --muon 0.006 0.012

A short run measures each optimiser's time for a step. Each rate then gets a whole schedule, of as
many steps as fit in the time.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TIMING_STEPS = 30


def train(recipe: str, optimizer: str, rate: float, steps: int) -> tuple[list[float], float]:
    """The seconds that each step took, and the last dev loss."""
    settings = f"optimizer.name={optimizer} optimizer.lr={rate} optimizer.warmup=0.1"
    settings += f" train.steps={steps} train.eval_every={steps} train.log_every=1"
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "mtqe", "pretrain", recipe, "--out", out]
        subprocess.run([*command, *settings.split()], check=True)
        *rows, last = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
    seconds = [row["seconds_left"] / (steps - row["step"]) for row in rows[:-1]]
    return seconds, last["dev_loss"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--seconds", type=float, required=True)
    for name in ("adamw", "muon"):
        parser.add_argument(f"--{name}", type=float, nargs="+", required=True, metavar="RATE")
    arguments = parser.parse_args()
    print("optimizer\trate\tsteps\tseconds\tdev loss", flush=True)
    for optimizer in ("adamw", "muon"):
        rates = getattr(arguments, optimizer)
        seconds, _ = train(arguments.recipe, optimizer, rates[0], TIMING_STEPS)
        steps = round(arguments.seconds / statistics.median(seconds))
        for rate in rates:
            seconds, loss = train(arguments.recipe, optimizer, rate, steps)
            taken = statistics.mean(seconds) * steps
            print(f"{optimizer}\t{rate}\t{steps}\t{taken:.0f}\t{loss:.3f}", flush=True)


if __name__ == "__main__":
    main()

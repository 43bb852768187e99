"""Measure the time from `mtqe score` to its first score, against importing torch.

python -m benchmarks.speed.startup MODEL...

Each runs once to fill the caches, and then in turn with the others. The fastest round counts.
"""

import argparse
import subprocess
import sys
import time
from functools import partial

from benchmarks.common import MTQE, in_turn, print_table

TABLE = "src\tmt\nPodul este închis.\tThe bridge is closed.\n"


def until_output(*command: str) -> dict:
    """The seconds until the command has printed a line, or has ended."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(TABLE.encode())
        child.stdin.close()
        if not child.stdout.readline():
            child.wait()
        seconds = time.perf_counter() - started
        child.stdout.read()
    assert not child.returncode, command
    return {"seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    jobs = {"import torch": partial(until_output, sys.executable, "-c", "import torch")}
    for model in arguments.models:
        jobs[model] = partial(until_output, *MTQE, "score", "--lang-pair", "ro-en", "-m", model)
    results = in_turn(jobs, arguments.rounds + 1)
    best = {name: min(run["seconds"] for run in runs[1:]) for name, runs in results.items()}
    rows = ([name, f"{s:.2f}", f"{s / best['import torch']:.2f}"] for name, s in best.items())
    print_table(["command", "seconds", "ratio"], rows)


if __name__ == "__main__":
    main()

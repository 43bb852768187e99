"""Measure `mtqe check`: its start, the rules on whole projects, and a model's second run.

python -m benchmarks.speed.check PATH... [--model MODEL --model-on FILE]

The rules run once to fill the caches, and then in turn on each path. The fastest round counts.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import MTQE, in_turn, print_table

EXAMPLE = str(Path(__file__).parents[2] / "docs" / "example")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def check(*arguments: str) -> dict:
    """The number of rows that a check looked at, and its seconds by the clock and on the CPUs."""
    started, cpu_before = time.perf_counter(), cpu_seconds()
    result = subprocess.run([*MTQE, "check", *arguments], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    assert result.returncode in (0, 1), result.stderr
    rows = int(re.search(r" in ([\d,]+) rows? of ", result.stderr)[1].replace(",", ""))
    return {"rows": rows, "seconds": seconds, "cpu": cpu_seconds() - cpu_before}


def with_model(model: str, path: str) -> dict[str, dict]:
    """A first and a second run, in a cache of their own that has the model but no estimates."""
    with TemporaryDirectory() as cache:
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = cache
        check(EXAMPLE, "-m", model)
        shutil.rmtree(Path(cache, "mtqe", "estimates"))
        return {f"{path}, {model}, {run} run": check(path, "-m", model) for run in ("1st", "2nd")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--model-on", default=EXAMPLE)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    rules = "--flags-only", "--unfinished"
    jobs = {path: partial(check, path, *rules) for path in [EXAMPLE, *arguments.paths]}
    check(EXAMPLE, *rules)
    results = in_turn(jobs, arguments.rounds)
    best = {name: min(runs, key=lambda run: run["seconds"]) for name, runs in results.items()}
    if arguments.model:
        best |= with_model(arguments.model, arguments.model_on)
    rows = (
        [name, f"{run['rows']:,}", f"{run['seconds']:.1f}", f"{run['cpu']:.1f}"]
        for name, run in best.items()
    )
    print_table(["check", "rows", "seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    main()

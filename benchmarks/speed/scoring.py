"""Measure scoring throughput against COMET and TransQuest, on an idle machine.

python -m benchmarks.speed.scoring MODEL... [--precisions auto fp32] [--comet PYTHON]
    [--transquest PYTHON] [--device cuda]

The systems run in turn for --rounds rounds, and the fastest round counts. The peers run --encoder
with untrained heads, at their default settings. On a GPU, COMET also runs in fp16 with large
batches. Each PYTHON is a separate environment, with torch and one of:

    unbabel-comet==2.2.7 'setuptools<80'
    transquest==1.1.1 transformers==4.30.2 'tokenizers<0.14'
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import hardware, in_turn, print_table, run_child
from mtqe.labels.labelled import LabelledPairs
from mtqe.models import hub

CHILD = Path(__file__).with_name("scoring_child.py").absolute()


def measure(rows: LabelledPairs, python: str, *system: object) -> dict:
    """One round of one system, in a folder of its own, where the peers leave their logs."""
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "pairs.json")
        table.write_text(json.dumps(rows.pairs))
        return run_child(Path(python).absolute(), CHILD, table, *system, cwd=scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--precisions", nargs="+", default=["auto"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--encoder", default="hf:FacebookAI/xlm-roberta-large")
    parser.add_argument("--data", default="mlqe-da/ro-en/dev")
    parser.add_argument("--rows", type=int, help="Take only the first so many.")
    parser.add_argument("--rounds", type=int, default=3)
    for flag in ("--comet", "--transquest"):
        parser.add_argument(flag, metavar="PYTHON")
    arguments = parser.parse_args()
    rows = LabelledPairs.read([arguments.data], None)
    rows = rows.take(np.arange(len(rows))[: arguments.rows])
    print(hardware())
    pythons = {"comet": arguments.comet, "transquest": arguments.transquest}
    device, jobs = arguments.device, {}
    for name, python in pythons.items():
        if python:
            encoder = hub.locate(arguments.encoder).absolute()
            jobs[name] = partial(measure, rows, python, name, device, encoder)
    if arguments.comet and device == "cuda":
        jobs["comet, fp16, batches of 128"] = partial(jobs["comet"], "fp16", 128)
    peers = set(jobs)
    for model, precision in product(arguments.models, arguments.precisions):
        found = Path(model).absolute() if Path(model).exists() else model
        ours = partial(measure, rows, sys.executable, "mtqe", device, found, precision)
        jobs[f"{model}, {precision}"] = ours

    results, table = in_turn(jobs, arguments.rounds), []
    first = min(run["seconds"] for run in next(iter(results.values())))
    for name, runs in results.items():
        times = sorted(run["seconds"] for run in runs)
        row = [f"{len(rows) / times[at]:.1f}" for at in (0, -1)] + [f"{first / times[0]:.2f}"]
        pearson = np.corrcoef(runs[0]["scores"], rows.labels)[0, 1]
        table.append([name, *row, "" if name in peers else f"{pearson:.4f}"])
    print_table(["system", "pairs/s", "slowest round", "ratio", "Pearson"], table)


if __name__ == "__main__":
    main()

"""Measure the peak memory of a command on N distinct rows, and the time to its first output.

python -m benchmarks.speed.scoring_memory MODEL [--rows 100000 1000000] [--command score]

To measure filtering, give for example `--command 'filter --dedupe --best-share 0.5'`.
"""

import argparse
import shlex
import subprocess
import tempfile
import time
from itertools import islice, product
from pathlib import Path

from benchmarks.common import MTQE, hardware, peak_memory, print_table
from mtqe.labels.labelled import LabelledPairs


def measure(command: list[str], count: int) -> list[str]:
    sample = LabelledPairs.read(["sample/train"], None)
    pairs = product(dict.fromkeys(sample.sources), dict.fromkeys(sample.translations))
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "rows.tsv")
        with table.open("w", encoding="utf-8") as file:
            file.write("src\tmt\n")
            file.writelines(f"{s}\t{t}\n" for s, t in islice(pairs, count))
        started = time.perf_counter()
        child = subprocess.Popen([*MTQE, *command, table], stdout=subprocess.PIPE)
        assert child.stdout
        child.stdout.readline()
        first = time.perf_counter()
        rows = sum(1 for _ in child.stdout)
        peak, rate = peak_memory(child), count / (time.perf_counter() - started)
    return [
        f"{count:,}",
        f"{rows:,}",
        f"{peak / 1e6:.0f}",
        f"{first - started:.1f}",
        f"{rate:,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--command", default="score")
    arguments = parser.parse_args()
    command = [*shlex.split(arguments.command), "-m", arguments.model]
    header = ["rows", "written", "peak MB", "seconds to first row", "rows/s"]
    print_table(header, (measure(command, count) for count in arguments.rows))
    print(hardware())  # Last, because it imports torch.


if __name__ == "__main__":
    main()

"""The peak memory of `mtqe score` on ever more rows, all distinct, and when its first comes out.

python score/memory.py MODEL [--rows 100000 1000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path

from mtqe.data.labels import LabelledPairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    sample = LabelledPairs.read(["sample/train"], None)
    sides = dict.fromkeys(sample.sources), dict.fromkeys(sample.translations)
    print("rows\tpeak MB\tseconds to the first\trows/s after it")
    for count in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "rows.tsv")
            with table.open("w", encoding="utf-8") as file:
                file.write("src\tmt\n")
                file.writelines(f"{s}\t{t}\n" for s, t in islice(product(*sides), count))
            command = [sys.executable, "-m", "mtqe", "score", table, "-m", arguments.model]
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.PIPE)
            process.stdout.readline()
            first = time.perf_counter()
            rows = sum(1 for _ in process.stdout)
            peak, rate = os.wait4(process.pid, 0)[2].ru_maxrss, rows / (time.perf_counter() - first)
            print(
                f"{rows:,}\t{peak * 1024 / 1e6:.0f}\t{first - started:.1f}\t{rate:,.0f}", flush=True
            )


if __name__ == "__main__":
    main()

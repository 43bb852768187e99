"""Count what `mtqe check` finds in real projects, and draw a sample of each rule to be read.

python -m benchmarks.quality.finding_samples PATH... [--model MODEL] [--sample N] [--seed N]

A rule's precision is the share of its sample that a reader takes for real errors. Without
`--model` only the rules run, and with it `major_error` is sampled too.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from random import Random

from benchmarks.common import MTQE, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--sample", type=int, default=30, help="For each rule and level.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    options = ["--model", arguments.model] if arguments.model else ["--flags-only"]
    command = *MTQE, "check", *arguments.paths, "--format", "json", *options
    result = subprocess.run(command, capture_output=True, text=True)
    summary = re.search(r"in ([\d,]+) rows? of", result.stderr)
    if not summary:
        raise SystemExit(result.stderr)
    rows = int(summary[1].replace(",", ""))
    by_kind = defaultdict(list)
    for finding in json.loads(result.stdout):
        if finding["rule"] != "not_checked":
            by_kind[finding["level"], finding["rule"]].append(finding)
    table = []
    for (level, rule), findings in sorted(by_kind.items()):
        sample = Random(arguments.seed).sample(findings, min(arguments.sample, len(findings)))
        for number, finding in enumerate(sample, 1):
            print(f"{level} {rule} {number}, {finding['language']}: {finding['message']}")
            print(f"    {finding['source']!r}\n    {finding['translation']!r}")
        table.append([f"{level}: {rule}", len(findings), f"{10_000 * len(findings) / rows:.1f}"])
    print_table([f"{rows:,} shipped strings", "findings", "in 10,000"], table)


if __name__ == "__main__":
    main()

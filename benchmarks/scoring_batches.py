"""Measure the largest change in a score from batching, and from fp32, in each precision.

python benchmarks/scoring_batches.py MODEL [--data mlqe-da/ro-en/dev] [--rows 100]
"""

import argparse

import numpy as np
from common import hardware, print_table, scores_of

import mtqe
from mtqe.data.labels import LabelledPairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", default="mlqe-da/ro-en/dev")
    parser.add_argument("--rows", type=int, default=100)
    arguments = parser.parse_args()
    rows = LabelledPairs.read([arguments.data], None).take(np.arange(arguments.rows))
    print(hardware())
    print(f"The labels' standard deviation is {rows.labels.std():.2f}. The largest differences:")
    batched, table = {}, []
    for precision in ("fp32", "bf16", "int8"):
        model = mtqe.load(arguments.model, precision=precision)
        pairs = zip(rows.sources, rows.translations, strict=True)
        alone = [model.score([source], [translation])[0].score for source, translation in pairs]
        batched[precision] = scores = scores_of(model.score(rows.sources, rows.translations))
        gaps = (f"{abs(scores - other).max():.1e}" for other in (alone, batched["fp32"]))
        table.append([precision, *gaps])
    print_table(["precision", "alone against in a batch", "against fp32"], table)


if __name__ == "__main__":
    main()

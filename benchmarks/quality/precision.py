"""Measure how far batching and each precision move scores, and how many decisions they change.

python -m benchmarks.quality.precision MODEL [--data 'mlqe/*/dev'] [--rows 1000]

The rows are spread evenly over the data. The first few of them are also scored one at a time.
"""

import argparse

import numpy as np

import mtqe
from benchmarks.common import hardware, print_table, scores_of
from mtqe.labels.labelled import LabelledPairs

ALONE = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", default="mlqe/*/dev")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--precisions", nargs="+", default=["bf16", "int8"])
    arguments = parser.parse_args()
    rows = LabelledPairs.read([arguments.data], None)
    rows = rows.take(np.linspace(0, len(rows) - 1, arguments.rows).astype(int))
    print(f"{hardware()}\nThe labels' standard deviation is {rows.labels.std():.2f}.")
    scores, decisions, table = {}, {}, []
    for precision in ("fp32", *arguments.precisions):
        model = mtqe.load(arguments.model, precision=precision)
        alone = [model.score([source], [text])[0].score for source, text in rows.pairs[:ALONE]]
        estimates = model.score(rows.sources, rows.translations, lang_pair=rows.lang_pairs)
        scores[precision] = own = scores_of(estimates)
        decisions[precision] = np.array([one.decision for one in estimates])
        moved, changed = abs(own - scores["fp32"]), decisions[precision] != decisions["fp32"]
        gaps = abs(own[:ALONE] - alone).max(), moved.mean(), moved.max()
        table.append([precision, *(f"{gap:.2g}" for gap in gaps), f"{changed.mean():.1%}"])
    header = ["precision", "most by batching", "mean from fp32", "most", "decisions changed"]
    print_table(header, table)


if __name__ == "__main__":
    main()

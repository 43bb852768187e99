"""How far a score moves with its batch, and from its fp32 value, in each precision.

python score/batching.py MODEL [--data mlqe-da/ro-en/dev] [--rows 100]
"""

import argparse

import numpy as np

import mtqe
from mtqe.data.labels import LabelledPairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", default="mlqe-da/ro-en/dev")
    parser.add_argument("--rows", type=int, default=100)
    arguments = parser.parse_args()
    rows = LabelledPairs.read([arguments.data], None).take(np.arange(arguments.rows))
    print(f"The labels' deviation is {rows.labels.std():.2f}. The largest differences:")
    print("precision\talone against together\tfrom fp32")
    found = {}
    for precision in ("fp32", "bf16", "int8"):
        model = mtqe.load(arguments.model, precision=precision)
        pairs = zip(rows.sources, rows.translations, strict=True)
        alone = [model.score([source], [translation])[0].score for source, translation in pairs]
        together = np.array([one.score for one in model.score(rows.sources, rows.translations)])
        found[precision] = together
        gaps = (f"{abs(together - other).max():.1e}" for other in (alone, found["fp32"]))
        print(precision, *gaps, sep="\t", flush=True)


if __name__ == "__main__":
    main()

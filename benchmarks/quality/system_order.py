"""Measure how often `mtqe compare` orders two systems as WMT24's human ratings do.

python -m benchmarks.quality.system_order CACHE MODEL... [--split dev]

Both orders are by the mean over the sources that every system has. The raters separate two systems
if a paired t-test of their ratings gives p below 0.05. CACHE is as for default_model.py.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.common import print_table
from benchmarks.quality.estimates import Remembering
from mtqe.evaluation.comparison import SIGNIFICANCE, Comparison, read_table
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.labels.labelled import LabelledPairs
from mtqe.scoring.scorer import Scorer


def verdicts(model: Scorer, data: str) -> Iterator[tuple[str, bool, bool]]:
    """For each two systems: the language pair, if the orders agree, and if the raters' is clear."""
    rows, ratings = LabelledPairs.read([data], None), defaultdict(list)
    for *key, label in zip(rows.lang_pairs, rows.systems, rows.sources, rows.labels, strict=True):
        ratings[tuple(key)].append(label)
    for outputs in read_table(data, None, DEFAULT_OPTIONS):
        pair, sources = outputs.lang_pair, list(dict.fromkeys(outputs.sources))
        ours = {one["system"]: one["score"] for one in Comparison(outputs, model, 1).systems()}
        theirs = {name: [np.mean(ratings[pair, name, text]) for text in sources] for name in ours}
        for first, second in combinations(ours, 2):
            test = stats.ttest_rel(theirs[first], theirs[second])
            yield (
                pair,
                test.statistic * (ours[first] - ours[second]) > 0,
                test.pvalue < SIGNIFICANCE,
            )


def lines(name: str, model: Scorer, data: str) -> Iterator[list[object]]:
    pairs, agree, clear = map(np.array, zip(*verdicts(model, data), strict=True))
    for pair in [*dict.fromkeys(pairs), "all"]:
        own = (pairs == pair) | (pair == "all")
        parts = agree[own], agree[own & clear]
        yield [f"{name}, {pair}", *(cell for p in parts for cell in (len(p), f"{p.mean():.1%}"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("models", nargs="+", help="Models whose higher scores are better.")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    arguments = parser.parse_args()
    data, header = f"wmt24-esa/*/{arguments.split}", ["", "pairs of systems", "agree"]
    models = (
        (name, Scorer(Remembering(name, arguments.cache, "auto"))) for name in arguments.models
    )
    table = (line for name, model in models for line in lines(name, model, data))
    print_table([*header, "that raters separate", "agree"], table)


if __name__ == "__main__":
    main()

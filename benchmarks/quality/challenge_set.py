"""Measure how well a model tells a right translation from a fluent one with an error of meaning.

python -m benchmarks.quality.challenge_set MODEL [--split dev]

The rows are in the folder `challenge` beside this script. They are model-labelled: a language model
wrote them, and no person has checked them. "Wins" is the share of rows whose right translation
outscores the wrong one. The AUC compares each right translation with every wrong one, so it also
asks that scores be comparable across sentences. A tie counts as half in both. Intervals resample
whole rows.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import mtqe
from benchmarks.common import print_table, scores_of
from mtqe.metrics import MEASURES, Floats, Gold, Predictions
from mtqe.metrics.significance import confidence_interval, resampled
from mtqe.scoring.scorer import Scorer

FOLDER = Path(__file__).parent / "challenge"
HEADER = ["rows", "count", "wins", "95% interval", "AUC", "95% interval"]

Columns = dict[str, tuple[str, ...]]


def contrasts(right: Floats, wrong: Floats) -> tuple[Predictions, Gold]:
    """The scores of some rows' right and wrong translations, as the metrics take them."""
    rows = list(map(str, range(len(right))))
    gold = Gold.of(np.repeat([1.0, 0.0], len(rows)), rows + rows)
    return Predictions(np.concatenate([right, wrong])), gold


def table_row(name: str, right: Floats, wrong: Floats) -> list[object]:
    cells, measured = [name, len(right)], contrasts(right, wrong)
    for metric in ("wins", "auc"):
        interval = confidence_interval(resampled(metric, *measured))
        cells += [f"{MEASURES[metric](*measured):.3f}", "{:.3f} to {:.3f}".format(*interval)]
    return cells


def read(name: str) -> Columns:
    """The columns of one table in the folder, such as `dev`."""
    with (FOLDER / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def scores(model: Scorer, columns: Columns) -> np.ndarray:
    """The scores of the right translations and of the wrong ones, where higher is better."""
    sign = -1 if model.higher_is_better is False else 1
    estimates = (
        model.score(columns["src"], columns[side], lang_pair=columns["lang_pair"])
        for side in ("right", "wrong")
    )
    return sign * np.array(list(map(scores_of, estimates)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    arguments = parser.parse_args()
    columns = read(arguments.split)
    right, wrong = scores(mtqe.load(arguments.model), columns)
    groups = {"all": np.ones(len(right), bool)}
    for column in columns["error"], columns["lang_pair"]:
        groups |= {name: np.array(column) == name for name in column}
    print_table(HEADER, (table_row(name, right[of], wrong[of]) for name, of in groups.items()))


if __name__ == "__main__":
    main()

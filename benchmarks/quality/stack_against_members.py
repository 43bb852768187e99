"""Compare a sweep's ensemble with its best trial and the mean of its top trials, on test data.

mtqe tune wmt19-en-de --out runs/sweep keep_weights=true
python -m benchmarks.quality.stack_against_members runs/sweep wmt19/en-de/test

All finished trials are ranked by dev Pearson. The mean takes as many as the ensemble has members.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import mtqe
from benchmarks.common import print_table, scores_of
from mtqe.labels.labelled import LabelledPairs
from mtqe.metrics import Predictions, sentence_metrics
from mtqe.metrics.significance import gain_interval
from mtqe.models.folder import read_verified
from mtqe.tune.recipe import PREDICTORS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("data")
    arguments = parser.parse_args()
    ensemble = arguments.sweep / "model"
    description = read_verified(ensemble)
    rows = LabelledPairs.read([arguments.data], description.label.name)

    def scores(model: Path) -> np.ndarray:
        return scores_of(mtqe.load(model).score(rows.sources, rows.translations))

    trials = json.loads((arguments.sweep / "sweep.json").read_text())["trials"]
    members = [one for one in trials if one["status"] == "finished" and one["search"] != PREDICTORS]
    members.sort(key=lambda one: -one["figures"]["dev_pearson"])
    size = len(description.architecture["members"])
    top = [scores(arguments.sweep / "trials" / one["name"] / "model") for one in members[:size]]
    ours, groups = scores(ensemble), {"all": np.arange(len(rows))}
    table = [["ensemble", f"{sentence_metrics(ours, rows.labels)['pearson']:.4f}"]]
    for name, theirs in {"best member": top[0], f"mean of the top {size}": np.mean(top, 0)}.items():
        low, high = gain_interval(
            "pearson", Predictions(ours), Predictions(theirs), rows.gold, groups
        )
        pearson = sentence_metrics(theirs, rows.labels)["pearson"]
        table.append([name, f"{pearson:.4f}", f"{low:+.4f} to {high:+.4f}"])
    print_table(["system", "Pearson", "ensemble's lead, 95% interval"], table)


if __name__ == "__main__":
    main()

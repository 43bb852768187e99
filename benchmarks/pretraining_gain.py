"""Measure what error pretraining adds to the small encoder, once both are fine-tuned alike.

python benchmarks/pretraining_gain.py OUT PRETRAINED [--only RUN ...]

Every run of a size has the same rated rows: half are MLQE-PE's direct assessments, and half are
the WMT22 task's MQM ratings, from MTQE_DATA. Two controls start from the bare encoder: one with the
same fine-tuning, and a longer one, which with 8,000 labels spends the pretraining's tokens on more
epochs. Each run keeps the best of its checkpoints on dev. A gain is over the better control. Its
interval is a paired bootstrap over the dev rows, and excludes the variance between seeds.
"""

import argparse
import csv
import gzip
import os
from collections import defaultdict
from pathlib import Path

import challenge_set
import numpy as np
from common import print_table, run_mtqe, scores_of

import mtqe
from mtqe import formats, metrics
from mtqe.labels.labelled import LabelledPairs

RECIPE = "mono-small-cpu"
DA_PAIRS = "en-de", "en-zh", "et-en", "ne-en", "ro-en", "ru-en", "si-en"
STARTS = "control", "longer", "pretrained"
# Each run's number of labels, its epochs, and the made errors that it mixes in for each label.
RUNS = {
    "control-8000": (8000, 1, 0),
    "longer-8000": (8000, 4, 0),
    "pretrained-8000": (8000, 1, 0),
    "control-mixed": (8000, 1, 0.2),
    "pretrained-mixed": (8000, 1, 0.2),
    "control-500": (500, 2, 0),
    "longer-500": (500, 6, 0),
    "pretrained-500": (500, 2, 0),
}
DA_DEV_ROWS = 500  # Of each language pair.
SELECTION_ROWS, SELECTION_ROUNDS = 600, 4
LOWEST_Z = -3  # A few MQM z-scores reach -10, and would make up most of a squared error.

Ratings = dict[str, list[tuple[str, str, float]]]  # Source, translation and z-score, by pair.


def direct_assessments(split: str) -> Ratings:
    sets = {pair: LabelledPairs.read([f"mlqe-da/{pair}/{split}"], None) for pair in DA_PAIRS}
    return {
        pair: list(zip(rows.sources, rows.translations, rows.labels.tolist(), strict=True))
        for pair, rows in sets.items()
    }


def mqm_ratings(split: str) -> Ratings:
    folder = Path(os.environ["MTQE_DATA"], "wmt-qe-2022/train-dev_data/task1_mqm", split)
    ratings = defaultdict(list)
    for path in sorted(folder.glob("*/*.csv.gz")):
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                z_score = float(row.get("zscore") or row["z_score"])
                ratings[path.parent.name].append((row["src"], row["mt"], z_score))
    return ratings


def sample(ratings: Ratings, rows_a_pair: int) -> Ratings:
    rng = np.random.default_rng(0)
    return {
        pair: [rows[number] for number in rng.permutation(len(rows))[:rows_a_pair]]
        for pair, rows in ratings.items()
    }


def write_table(path: Path, split: str, count: int) -> Path:
    rows = [
        {"lang_pair": pair, "src": source, "mt": text, "z_mean": str(max(z_score, LOWEST_Z))}
        for ratings in (direct_assessments(split), mqm_ratings(split))
        for pair, rated in sample(ratings, round(count / 2 / len(ratings))).items()
        for source, text, z_score in rated
    ]
    with path.open("wb") as file:
        formats.write_table(rows, file, "jsonl")
    return path


def finetune(name: str, out: Path, pretrained: str) -> None:
    labels, epochs, errors = RUNS[name]
    train = write_table(out / f"{name}-train.jsonl", "train", labels)
    dev = write_table(out / f"{name}-dev.jsonl", "dev", SELECTION_ROWS)
    every = -(-epochs * round(labels * (1 + errors)) // (16 * SELECTION_ROUNDS))
    words = ["--train", train, "--dev", dev, f"train.epochs={epochs}", f"train.eval_every={every}"]
    if errors:
        words += [f"artificial.damaged.share={errors}", "artificial.damaged.weight=1"]
    init = ["--init", pretrained] if name.startswith("pretrained") else []
    run_mtqe("finetune", RECIPE, "--out", out / name, *init, *words, "train.checkpoint_every=100")


def measure(model_name: str, cache: Path) -> dict[str, tuple[float, np.ndarray]]:
    """Each metric, with its bootstrap resamples. The scores are kept in `cache`."""
    sets = {
        "MQM Spearman": (mqm_ratings("dev"), "spearman"),
        "MLQE-PE Pearson": (sample(direct_assessments("dev"), DA_DEV_ROWS), "pearson"),
    }
    if not cache.exists():
        model = mtqe.load(model_name)
        scores = {
            f"{name} {pair}": scores_of(model.score(*list(zip(*rows, strict=True))[:2]))
            for name, (ratings, _) in sets.items()
            for pair, rows in ratings.items()
        }
        np.savez(cache, challenge=challenge_set.scores(model, challenge_set.read("dev")), **scores)
    scores = np.load(cache)
    aucs = challenge_set.resampled(*scores["challenge"])[1]
    results = {"challenge AUC": (challenge_set.wins_and_auc(*scores["challenge"])[1], aucs)}
    for name, (ratings, metric) in sets.items():
        values, resamples = [], []
        for seed, (pair, rows) in enumerate(ratings.items()):
            predicted, gold = scores[f"{name} {pair}"], np.array([row[2] for row in rows])
            values.append(metrics.sentence_metrics(predicted, gold)[metric])
            resamples.append(metrics.bootstrap(predicted, gold, seed)[metric])
        results[name] = np.mean(values), np.mean(resamples, 0)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("pretrained", help="The run of `mtqe pretrain encoder-cpu`.")
    parser.add_argument("--only", nargs="+", choices=RUNS, help="Make these runs, and no table.")
    arguments = parser.parse_args()
    out, results = arguments.out, {}
    out.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or RUNS:
        finetune(name, out, arguments.pretrained)
        results[name] = measure(str(out / name), out / f"{name}.npz")
    if arguments.only:
        return
    rows = []
    for data in dict.fromkeys(name.partition("-")[2] for name in RUNS):
        runs = [results.get(f"{start}-{data}", {}) for start in STARTS]
        for name in runs[0]:
            *controls, (value, paired) = (run[name] for run in runs if run)
            without, resamples = max(controls, key=lambda control: control[0])
            gain = "{:+.3f} to {:+.3f}".format(*metrics.confidence_interval(paired - resamples))
            figures = (f"{run[name][0]:.3f}" if run else "" for run in runs)
            rows.append([name, data, *figures, f"{value - without:+.3f}", gain])
    print_table(["dev metric", "labels", *STARTS, "gain", "95% interval"], rows)


if __name__ == "__main__":
    main()

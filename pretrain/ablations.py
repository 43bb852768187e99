"""What each part of SOURCE adds on WMT19 English-German dev, in equal time. Run it when idle.

python pretrain/ablations.py OUT --round-trip TABLE [--minutes 10] [--seeds 0 1]

A system's Pearson is the mean over its seeds. Intervals resample the dev rows, alike for every
system, and leave out the chance of the seeds. The same command again resumes.
"""

import argparse
import statistics
from pathlib import Path

import numpy as np
from budget import mtqe, pretrain, steps_in

from mtqe import load, metrics
from mtqe.config import as_override
from mtqe.data.labels import Labelled

RECIPE, DEV = "source-en-de-cpu", "wmt19/en-de/dev"
PRETRAINING = {
    "source": [],
    "expert": ["model.objective=expert"],
    "masked": ["model.objective=masked"],
    "no-pretraining": ["optimizer.lr=1e-12"],
    "no-post-edits": ["data.post_edits=[]"],
}


def budgeted_steps(name: str, out: Path, minutes: float) -> int:
    if name == "no-pretraining":
        return 3
    memo = out / f"{name}.steps"
    if not memo.exists():
        memo.write_text(str(steps_in(60 * minutes, RECIPE, *PRETRAINING[name])))
    return int(memo.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--round-trip", required=True, help="From `mtqe data synthesize`.")
    parser.add_argument("--round-trip-rows", type=int, default=4000)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    out, dev = arguments.out, Labelled.read([DEV], None)
    out.mkdir(parents=True, exist_ok=True)
    artificial = {"data": arguments.round_trip, "count": arguments.round_trip_rows}
    systems = {name: (name, []) for name in PRETRAINING}
    systems["round-trip"] = "source", [as_override("artificial.synthesized", artificial)]

    print("system\tsteps\tminutes\taccuracy\tPearson by seed\tmean\t95%\tbeside source", flush=True)
    resampled = {}
    for name, (predictor, settings) in systems.items():
        steps, runs = budgeted_steps(predictor, out, arguments.minutes), []
        for seed in arguments.seeds:
            first, second = out / f"{predictor}-{seed}", out / f"{name}-{seed}-estimator"
            seconds, last = pretrain(RECIPE, first, steps, f"seed={seed}", *PRETRAINING[predictor])
            own = f"seed={seed}", "train.word_weight=0", *settings
            mtqe("finetune", RECIPE, "--init", first, "--out", second, *own)
            estimates = load(second).score(dev.sources, dev.translations)
            scores = np.array([one.score for one in estimates])
            runs.append((statistics.mean(seconds) * steps / 60, last["dev_accuracy"], scores))
        minutes, accuracies, predictions = zip(*runs, strict=True)
        each = [metrics.agreement(one, dev.labels)["pearson"] for one in predictions]
        draws = [metrics.resampled(one, dev.labels)["pearson"] for one in predictions]
        resampled[name] = np.mean(draws, 0)
        cells = [
            f"{steps}\t{np.mean(minutes):.1f}\t{np.mean(accuracies):.3f}",
            " ".join(f"{one:.3f}" for one in each),
            f"{np.mean(each):.3f}",
            "{:.3f} to {:.3f}".format(*metrics.interval(resampled[name])),
            "{:+.3f} to {:+.3f}".format(*metrics.interval(resampled[name] - resampled["source"])),
        ]
        print(name, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()

"""What each part of SOURCE adds on WMT19 English-German dev, with equal budgets.

python pretrain/ablations.py OUT [--minutes 10] [--steps N N N]

Each objective gets the steps that fit in --minutes on this CPU, so start it when idle. The counts
are kept in OUT/*.steps. --steps gives them instead, to repeat another machine's budget. The runs
use a GPU if there is one, which --jobs of them can share.

A system's Pearson is the mean over its seeds. Intervals resample the dev rows, alike for every
system, and leave out the chance of the seeds. The same command again resumes.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from budget import mtqe, pretrain, steps_in

from mtqe import load, metrics
from mtqe.data.labels import LabelledPairs

RECIPE, DEV = "source-en-de-cpu", "wmt19/en-de/dev"
OBJECTIVES = "source", "expert", "masked"
# Each predictor's objective, and its other settings.
PREDICTORS = {
    "source": ("source", []),
    "expert": ("expert", []),
    "masked": ("masked", []),
    "no-pretraining": ("source", ["optimizer.lr=1e-12"]),
    "no-post-edits": ("source", ["data.post_edits=[]"]),
}


def budgeted_steps(objective: str, out: Path, minutes: float) -> int:
    memo = out / f"{objective}.steps"
    if not memo.exists():
        settings = "device=cpu", "precision=fp32", f"model.objective={objective}"
        memo.write_text(str(steps_in(60 * minutes, RECIPE, *settings)))
    return int(memo.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--steps", type=int, nargs=3, metavar=OBJECTIVES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    out, seeds, dev = arguments.out, arguments.seeds, LabelledPairs.read([DEV], None)
    out.mkdir(parents=True, exist_ok=True)
    counts = arguments.steps or [budgeted_steps(one, out, arguments.minutes) for one in OBJECTIVES]
    steps = {name: counts[OBJECTIVES.index(one)] for name, (one, _) in PREDICTORS.items()}
    steps["no-pretraining"] = 3

    def token_accuracy(name: str, seed: int) -> float:
        objective, settings = PREDICTORS[name]
        own = f"seed={seed}", f"model.objective={objective}", "train.compile=false", *settings
        return pretrain(RECIPE, out / f"{name}-{seed}", steps[name], *own)[1]["dev_accuracy"]

    def run(name: str, seed: int) -> tuple[float, np.ndarray]:
        accuracy, init = accuracies[name, seed].result(), out / f"{name}-{seed}"
        folder, own = out / f"{name}-{seed}-estimator", (f"seed={seed}", "train.word_weight=0")
        mtqe("finetune", RECIPE, "--init", init, "--out", folder, *own)
        estimates = load(folder, device="cpu", precision="fp32").score(
            dev.sources, dev.translations
        )
        return accuracy, np.array([one.score for one in estimates])

    with ThreadPoolExecutor(arguments.jobs) as pool:
        accuracies = {(n, s): pool.submit(token_accuracy, n, s) for n in PREDICTORS for s in seeds}
        runs = {name: [pool.submit(run, name, seed) for seed in seeds] for name in PREDICTORS}

    print("system\tsteps\taccuracy\tPearson by seed\tmean\t95%\tbeside source")
    resampled = {}
    for name in PREDICTORS:
        accuracy, predictions = zip(*(one.result() for one in runs[name]), strict=True)
        each = [metrics.sentence_metrics(one, dev.labels)["pearson"] for one in predictions]
        draws = [metrics.bootstrap(one, dev.labels)["pearson"] for one in predictions]
        resampled[name] = np.mean(draws, 0)
        cells = [
            f"{steps[name]}\t{np.mean(accuracy):.3f}",
            " ".join(f"{one:.3f}" for one in each),
            f"{np.mean(each):.3f}",
            "{:.3f} to {:.3f}".format(*metrics.confidence_interval(resampled[name])),
            "{:+.3f} to {:+.3f}".format(
                *metrics.confidence_interval(resampled[name] - resampled["source"])
            ),
        ]
        print(name, *cells, sep="\t")


if __name__ == "__main__":
    main()

"""Ablate SOURCE's pretraining on WMT19 English-German dev, with equal time budgets.

python benchmarks/ablations.py OUT [--minutes 10] [--steps N N N]

Each objective gets the steps that fit in --minutes on this CPU, so start it on an idle machine.
The counts are cached in OUT/*.steps. --steps sets them instead, to repeat another machine's budget.
The runs use a GPU if there is one, which --jobs of them can share. The same command again resumes.

A system's Pearson is the mean over its seeds. Intervals are a paired bootstrap over the dev rows,
and exclude the variance between seeds.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import pretrain, print_table, run_mtqe, scores_of, steps_in

from mtqe import load, metrics
from mtqe.labels.labelled import LabelledPairs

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
    cache = out / f"{objective}.steps"
    if not cache.exists():
        settings = "device=cpu", "precision=fp32", f"model.objective={objective}"
        cache.write_text(str(steps_in(60 * minutes, RECIPE, *settings)))
    return int(cache.read_text())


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
        run_mtqe("finetune", RECIPE, "--init", init, "--out", folder, *own)
        model = load(folder, device="cpu", precision="fp32")
        return accuracy, scores_of(model.score(dev.sources, dev.translations))

    with ThreadPoolExecutor(arguments.jobs) as pool:
        accuracies = {(n, s): pool.submit(token_accuracy, n, s) for n in PREDICTORS for s in seeds}
        runs = {name: [pool.submit(run, name, seed) for seed in seeds] for name in PREDICTORS}

    resampled, table = {}, []
    for name in PREDICTORS:
        accuracy, predictions = zip(*(one.result() for one in runs[name]), strict=True)
        each = [metrics.sentence_metrics(one, dev.labels)["pearson"] for one in predictions]
        draws = [metrics.bootstrap(one, dev.labels)["pearson"] for one in predictions]
        resampled[name] = np.mean(draws, 0)
        interval = metrics.confidence_interval(resampled[name])
        difference = metrics.confidence_interval(resampled[name] - resampled["source"])
        row = [name, steps[name], f"{np.mean(accuracy):.3f}"]
        row += " ".join(f"{one:.3f}" for one in each), f"{np.mean(each):.3f}"
        row += "{:.3f} to {:.3f}".format(*interval), "{:+.3f} to {:+.3f}".format(*difference)
        table.append(row)
    header = ["system", "steps", "token accuracy", "Pearson by seed", "mean", "95% interval"]
    print_table([*header, "difference from source"], table)


if __name__ == "__main__":
    main()

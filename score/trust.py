"""On MLQE-PE: a model's Pearson, whether it sees gross damage, and whether calibration holds.

python score/trust.py MODEL [--split dev] [--worse-than -1]

Damage is done to each pair's 100 best translations. Calibration is fitted on a random half of the
rows and checked on the other, 200 times. The last three columns use the model's own.
"""

import argparse

import numpy as np

import mtqe
from mtqe import calibration, metrics
from mtqe.data import catalog, spans
from mtqe.data.labels import LabelledPairs

GOOD_ROWS, SPLITS = 100, 200
COVERAGE, RISK, CONFIDENCE = 0.9, 0.05, 0.9


def scores(estimates: list[mtqe.Estimate]) -> np.ndarray:
    return np.array([one.score for one in estimates])


def damaged(rows: LabelledPairs) -> dict[str, list[str]]:
    return {
        "empty": [""] * len(rows),
        "copied": rows.sources,
        "unrelated": [*rows.translations[1:], rows.translations[0]],
        "half": [text[: len(text) // 2] for text in rows.translations],
    }


def calibrated(scores: np.ndarray, gold: np.ndarray, worse_than: float) -> np.ndarray:
    """The mean coverage, the share of splits that keep the promise, and the share accepted."""
    rng, found = np.random.default_rng(0), []
    errors, bad = scores - gold, gold < worse_than
    for _ in range(SPLITS):
        fit, check = np.array_split(rng.permutation(len(gold)), 2)
        covered = abs(errors[check]) <= calibration.conformal_margin(errors[fit], COVERAGE)
        threshold = calibration.risk_threshold(scores[fit], bad[fit], RISK, CONFIDENCE)
        accepted = scores[check] > (np.inf if threshold is None else threshold)
        kept = bad[check][accepted].sum() <= RISK * accepted.sum()
        found.append([covered.mean(), kept, accepted.mean()])
    return np.mean(found, axis=0)


def as_stored(estimates: list[mtqe.Estimate], gold: np.ndarray, worse_than: float) -> list[float]:
    """The coverage, the share accepted, and the share of those that are bad."""
    low, high = np.transpose([one.interval or (np.nan, np.nan) for one in estimates])
    accepted = np.array([one.decision == "accept" for one in estimates])
    bad = (accepted & (gold < worse_than)).sum() / max(1, accepted.sum())
    return [((low <= gold) & (gold <= high)).mean(), accepted.mean(), bad]


def word_mcc(estimates: list[mtqe.Estimate], rows: LabelledPairs) -> float:
    found, true = [], []
    for estimate, text, wrong in zip(estimates, rows.translations, rows.spans, strict=True):
        found += spans.to_marks(spans.words(text), estimate.spans or ())[1::2]
        true += spans.to_marks(spans.words(text), wrong)[1::2]
    return metrics.word_metrics(found, true)["mcc"]


def show(name: str, pearsons: np.ndarray, figures: list[float]) -> None:
    first, *others = (f"{value:.3f}" for value in figures)
    low, high = metrics.confidence_interval(pearsons)
    print(name, first, f"{low:.3f} to {high:.3f}", *others, sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="One for which higher is better.")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--worse-than", type=float, default=-1)
    arguments = parser.parse_args()
    model, worse_than, table, resampled = mtqe.load(arguments.model), arguments.worse_than, [], []
    print(
        "pair\tpearson\t95%\tword mcc\tempty\tcopied\tunrelated\thalf",
        "covered\tpromise kept\taccepted\tcovered\taccepted\tbad of those",
        sep="\t",
    )
    for name in catalog.names():
        if name.startswith("mlqe/") and name.endswith(arguments.split):
            rows, pair = LabelledPairs.read([name], None), catalog.lang_pair(name)
            estimates = model.score(rows.sources, rows.translations, lang_pair=pair)
            found, best = scores(estimates), np.argsort(-rows.labels)[:GOOD_ROWS]
            good = rows.take(best)
            wins = [
                (found[best] > scores(model.score(good.sources, texts, lang_pair=pair))).mean()
                for texts in damaged(good).values()
            ]
            quality = np.corrcoef(found, rows.labels)[0, 1], word_mcc(estimates, rows), *wins
            again = calibrated(found, rows.labels, worse_than)
            table.append([*quality, *again, *as_stored(estimates, rows.labels, worse_than)])
            resampled.append(metrics.bootstrap(found, rows.labels, seed=len(table))["pearson"])
            show(pair, resampled[-1], table[-1])
    show("mean", np.mean(resampled, axis=0), np.mean(table, axis=0))


if __name__ == "__main__":
    main()

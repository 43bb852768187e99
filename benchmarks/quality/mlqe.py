"""Measure a model's Pearson, word MCC, sensitivity to damage and calibration on MLQE-PE.

python -m benchmarks.quality.mlqe MODEL [--split dev] [--worse-than -1]

The damage columns give the share of each language pair's 100 best translations that outscore a
damaged copy. Calibration is fitted on a random half of the rows and checked on the other, 200
times. The last three columns check the calibration that the model ships with.
"""

import argparse
from collections.abc import Iterator

import numpy as np

import mtqe
from benchmarks.common import print_table, scores_of
from mtqe.calibration import guarantees
from mtqe.datasets import catalog
from mtqe.labels.labelled import LabelledPairs
from mtqe.metrics import significance
from mtqe.metrics.words import word_metrics
from mtqe.scoring.scorer import Scorer
from mtqe.texts import spans

GOOD_ROWS, SPLITS = 100, 200
COVERAGE, RISK, CONFIDENCE = 0.9, 0.05, 0.9
HEADER = ["pair", "Pearson", "95% interval", "word MCC", "empty", "copied", "unrelated", "half"]
HEADER += ["coverage", "guarantee met", "accepted", "shipped: coverage", "accepted", "of those bad"]


def damaged(rows: LabelledPairs) -> dict[str, list[str]]:
    return {
        "empty": [""] * len(rows),
        "copied": rows.sources,
        "unrelated": [*rows.translations[1:], rows.translations[0]],
        "half": [text[: len(text) // 2] for text in rows.translations],
    }


def recalibrated(scores: np.ndarray, gold: np.ndarray, worse_than: float) -> np.ndarray:
    """The mean coverage, the share of splits that meet the guarantee, and the share accepted."""
    rng, found = np.random.default_rng(0), []
    errors, bad = scores - gold, gold < worse_than
    for _ in range(SPLITS):
        fit, check = np.array_split(rng.permutation(len(gold)), 2)
        covered = abs(errors[check]) <= guarantees.conformal_margin(errors[fit], COVERAGE)
        threshold = guarantees.risk_threshold(scores[fit], bad[fit], RISK, CONFIDENCE)
        accepted = scores[check] > (np.inf if threshold is None else threshold)
        met = bad[check][accepted].sum() <= RISK * accepted.sum()
        found.append([covered.mean(), met, accepted.mean()])
    return np.mean(found, axis=0)


def as_shipped(estimates: list[mtqe.Estimate], gold: np.ndarray, worse_than: float) -> list[float]:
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
    return word_metrics(found, true)["mcc"]


def table_row(name: str, pearsons: np.ndarray, values: list[float]) -> list[str]:
    first, *others = (f"{value:.3f}" for value in values)
    return [
        name,
        first,
        "{:.3f} to {:.3f}".format(*significance.confidence_interval(pearsons)),
        *others,
    ]


def measure(model: Scorer, split: str, worse_than: float) -> Iterator[list[str]]:
    table, resampled = [], []
    for name in catalog.names():
        if name.startswith("mlqe/") and name.endswith(split):
            rows, pair = LabelledPairs.read([name], None), catalog.lang_pair(name)
            estimates = model.score(rows.sources, rows.translations, lang_pair=pair)
            scores, best = scores_of(estimates), np.argsort(-rows.labels)[:GOOD_ROWS]
            good = rows.take(best)
            wins = [
                (scores[best] > scores_of(model.score(good.sources, texts, lang_pair=pair))).mean()
                for texts in damaged(good).values()
            ]
            quality = np.corrcoef(scores, rows.labels)[0, 1], word_mcc(estimates, rows), *wins
            refitted = recalibrated(scores, rows.labels, worse_than)
            table.append([*quality, *refitted, *as_shipped(estimates, rows.labels, worse_than)])
            resampled.append(
                significance.bootstrap(scores, rows.labels, seed=len(table))["pearson"]
            )
            yield table_row(str(pair), resampled[-1], table[-1])
    yield table_row("mean", np.mean(resampled, axis=0), np.mean(table, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A model whose higher scores are better.")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--worse-than", type=float, default=-1)
    arguments = parser.parse_args()
    print_table(HEADER, measure(mtqe.load(arguments.model), arguments.split, arguments.worse_than))


if __name__ == "__main__":
    main()

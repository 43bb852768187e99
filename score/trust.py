"""On MLQE-PE: a model's Pearson, whether it sees gross damage, and whether calibration holds.

python score/trust.py MODEL [--split dev] [--worse-than -1]

Damage is done to each pair's 100 best translations. Calibration is fitted on a random half of the
rows and checked on the other, 200 times.
"""

import argparse

import numpy as np

import mtqe
from mtqe import guarantees
from mtqe.data import catalog
from mtqe.data.labels import Labelled

GOOD_ROWS, SPLITS = 100, 200
COVERAGE, RISK, CONFIDENCE = 0.9, 0.05, 0.9


def damaged(rows: Labelled) -> dict[str, list[str]]:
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
        covered = abs(errors[check]) <= guarantees.margin(errors[fit], COVERAGE)
        threshold = guarantees.threshold(scores[fit], bad[fit], RISK, CONFIDENCE)
        accepted = scores[check] > (np.inf if threshold is None else threshold)
        kept = bad[check][accepted].sum() <= RISK * accepted.sum()
        found.append([covered.mean(), kept, accepted.mean()])
    return np.mean(found, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="One for which higher is better.")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--worse-than", type=float, default=-1)
    arguments = parser.parse_args()
    model, table = mtqe.load(arguments.model), []

    def scores(rows: Labelled, translations: list[str]) -> np.ndarray:
        return np.array(
            [one.score for one in model.score(rows.sources, translations, lang_pair=rows.groups[0])]
        )

    print("pair\tpearson\tempty\tcopied\tunrelated\thalf\tcovered\tpromise kept\taccepted")
    for name in catalog.names():
        if name.startswith("mlqe/") and name.endswith(arguments.split):
            rows = Labelled.read([name], None)
            found, best = scores(rows, rows.translations), np.argsort(-rows.labels)[:GOOD_ROWS]
            good = rows.take(best)
            wins = [(found[best] > scores(good, texts)).mean() for texts in damaged(good).values()]
            pearson = np.corrcoef(found, rows.labels)[0, 1]
            table.append([pearson, *wins, *calibrated(found, rows.labels, arguments.worse_than)])
            print(catalog.lang_pair(name), *(f"{x:.3f}" for x in table[-1]), sep="\t", flush=True)
    print("mean", *(f"{x:.3f}" for x in np.mean(table, axis=0)), sep="\t")


if __name__ == "__main__":
    main()

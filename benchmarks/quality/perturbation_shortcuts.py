"""How far the broad mix's errors give themselves away to a classifier that cannot compare sides.

    python -m benchmarks.quality.perturbation_shortcuts

For each kind, it prints the AUC with which bad rows are told from their good pairs: by the
character n-grams of the translation, by those of the source, and by the two sides' lengths.
"""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from mtqe.finetune.synthetic import PerturbedRows
from mtqe.perturbation import lexicon
from mtqe.perturbation.perturbed import Perturbed
from mtqe.perturbation.perturber import perturb_pairs
from mtqe.texts.segment import Segment

CORPORA = ["tatoeba/*/train", "ntrex/*/all", "godot/*/train", "tico-19/*/train"]
SHARES = {"in_source": 0.35, "several": 0.05, "paragraphs": 0.12, "backwards": 0.4}
ROWS_OF_A_CORPUS = 500
FEWEST_OF_A_KIND, MOST_OF_A_KIND, MOST_OF_ALL = 100, 700, 8000
TRAINED_SHARE = 0.7


def contrasts() -> list[Perturbed]:
    settings = PerturbedRows.model_validate({"mix": "broad", "data": CORPORA, **SHARES})
    corpora = [[Segment(*pair) for pair in corpus.pairs()] for corpus in settings.data]
    stated = (corpus.stated_pair for corpus in settings.data)
    lexicons = list(map(lexicon.of_corpus, corpora, stated))
    rng, made = Random(0), []
    for pairs, own in zip(corpora, lexicons, strict=True):
        rows = set(rng.sample(range(len(pairs)), ROWS_OF_A_CORPUS))
        made += perturb_pairs(pairs, own, rng, settings.kinds, settings, rows, lexicons)
    rng.shuffle(made)
    return made


def held_out_auc(classifier: Any, features: Any) -> float:
    """The rows of `features` alternate between a good pair and its perturbed copy."""
    count = features.shape[0] // 2
    is_bad, cut = np.tile([0, 1], count), 2 * int(TRAINED_SHARE * count)
    classifier.fit(features[:cut], is_bad[:cut])
    return float(roc_auc_score(is_bad[cut:], classifier.predict_proba(features[cut:])[:, 1]))


def aucs(made: Sequence[Perturbed]) -> list[float]:
    """The AUCs by the translation, by the source and by the lengths."""
    pairs = [pair for one in made for pair in (one.good, one.bad)]
    ngrams = HashingVectorizer(
        analyzer="char", ngram_range=(2, 4), lowercase=False, alternate_sign=False, binary=True
    )
    linear = LogisticRegression(solver="liblinear", C=10, dual=True, max_iter=1000, random_state=0)
    sides = [pair.translation for pair in pairs], [pair.source for pair in pairs]
    by_text = [held_out_auc(linear, ngrams.transform(f"^{t}$" for t in side)) for side in sides]
    lengths = np.array([[len(text) + 1 for text in pair.texts] for pair in pairs])
    features = np.column_stack([lengths, lengths[:, 1] / lengths[:, 0]])
    tree = DecisionTreeClassifier(min_samples_leaf=max(20, len(made) // 40), random_state=0)
    return [*by_text, held_out_auc(tree, features)]


def main() -> None:
    made, by_kind = contrasts(), defaultdict(list)
    for one in made:
        if len(one.kinds) == 1:
            by_kind[one.kinds[0]].append(one)
    print("kind              share  translation  source  lengths")
    for kind, own in {"all": made, **dict(sorted(by_kind.items()))}.items():
        if len(own) >= FEWEST_OF_A_KIND:
            translation, source, lengths = aucs(
                own[: MOST_OF_ALL if own is made else MOST_OF_A_KIND]
            )
            share = len(own) / len(made)
            print(f"{kind:16} {share:6.1%} {translation:12.2f} {source:7.2f} {lengths:8.2f}")


if __name__ == "__main__":
    main()

"""The models that could be members: their features on dev, and what each adds to the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mtqe.console import advance
from mtqe.devices import choose_device
from mtqe.labels.labelled import LabelledPairs, evaluated_groups
from mtqe.metric_names import Metric
from mtqe.metrics import LEAST_SPREAD, Floats, Predictions, dev_metrics
from mtqe.models.ensemble import Ensemble, LangPairWeights, Weights, sharing
from mtqe.models.folder import ModelFolder
from mtqe.models.model import predict
from mtqe.models.paragraphs import Parts
from mtqe.stacking.weights import Fit, out_of_fold, ridge
from mtqe.texts.segment import Segment

Features = Mapping[str, Floats]  # Each model's [rows, 2]: its score, and its share of bad words.


def features_of(members: Mapping[str, ModelFolder], segments: Sequence[Segment]) -> Features:
    """Run each model on these rows, with one predictor or encoder in memory at a time."""
    names, folders, device = [*members], [*members.values()], choose_device()
    found: dict[str, Floats] = {}
    for indices in sharing(folders):
        group = Ensemble.of([(folders[index], Weights(1)) for index in indices], None)
        parts = Parts(group, segments)
        outputs = predict(group.network.to(device), parts.encoded, device)
        by_member = group.features([(parts, outputs)]).swapaxes(0, 1)
        found.update(zip((names[index] for index in indices), by_member, strict=True))
        advance(len(segments) * (len(indices) - 1))  # `predict` has counted one member.
        del group
    return {name: found[name] for name in names}


def why_unusable(features: Floats, gold: Floats) -> str | None:
    """The reason why a model with these features cannot be a member, or None if it can."""
    if not np.isfinite(features).all():
        return "some of its scores are not numbers"
    # The labels' spread is capped at 1, since a TransQuest model may score on a smaller scale.
    if features[:, 0].std() < LEAST_SPREAD * min(gold.std(), 1):
        return "it gives every dev row nearly the same score"
    return None


class Column(NamedTuple):
    """A model's scores or its shares of bad words. `slope` and `offset` scale those to scores."""

    model: str
    is_score: bool
    slope: float = 1
    offset: float = 0


@dataclass(frozen=True)
class Candidates:
    """The inputs of the stack's regression. The models' scores are the first columns, in order."""

    columns: list[Column]
    predictions: Floats  # [rows, columns]

    @classmethod
    def of(cls, features: Features, bad_words: bool = True) -> Self:
        """A column for each model's scores and, with `bad_words`, for each share that varies."""
        columns = [Column(name, is_score=True) for name in features]
        for name, own in features.items():
            scores, shares = own.T
            if bad_words and shares.std() > LEAST_SPREAD * shares.mean():
                slope = np.sign(np.cov(scores, shares)[0, 1]) * scores.std() / shares.std()
                columns.append(Column(name, False, slope, scores.mean() - slope * shares.mean()))
        values = [
            one.offset + one.slope * features[one.model][:, 0 if one.is_score else 1]
            for one in columns
        ]
        return cls(columns, np.column_stack(values))

    def models(self, columns: Sequence[int]) -> list[str]:
        """The models that these columns come from, each named once."""
        return list(dict.fromkeys(self.columns[column].model for column in columns))

    def ensemble(self, fit: Fit) -> tuple[dict[str, Weights], float]:
        """Convert a fit of the columns to weights of the members' raw features and an intercept."""
        weights, intercept = dict.fromkeys(self.models(fit.columns), Weights(0)), fit.intercept
        for number, weight in zip(fit.columns, fit.weights.tolist(), strict=True):
            name, is_score, slope, offset = self.columns[number]
            feature = "score" if is_score else "bad_words"
            weights[name] = weights[name]._replace(**{feature: float(weight * slope)})
            intercept += weight * offset
        return weights, float(intercept)

    def lang_pair_weights(self, fit: Fit) -> dict[str, LangPairWeights]:
        """The same for each language pair's own fit, with the members in the order of `fit`'s."""
        by_lang_pair, names = {}, self.models(fit.columns)
        for pair, own in fit.by_lang_pair.items():
            weights, intercept = self.ensemble(own)
            listed = [weights.get(name, Weights(0)) for name in names]
            by_lang_pair[pair] = LangPairWeights(weights=listed, intercept=intercept)
        return by_lang_pair


class Gains:
    """What models add to a ridge stack of the others, out of fold."""

    def __init__(self, features: Features, dev: LabelledPairs, metric: Metric = "pearson") -> None:
        usable = (name for name in features if not why_unusable(features[name], dev.labels))
        self._features, self._dev = {name: features[name] for name in usable}, dev
        self._key, self._groups, self._gold = f"dev_{metric}", evaluated_groups(dev, []), dev.gold
        self._metric_of_all = self._metric_without(())

    def _metric_without(self, names: Collection[str]) -> float:
        if not (rest := {name: own for name, own in self._features.items() if name not in names}):
            return 0
        predictions = Candidates.of(rest).predictions
        scores = out_of_fold(ridge, predictions, self._dev.labels, self._dev.sources)
        return dev_metrics(Predictions(scores), self._gold, self._groups)[self._key]

    def of(self, *names: str) -> float:
        """How much the stack's metric would fall without these models."""
        return self._metric_of_all - self._metric_without(names)

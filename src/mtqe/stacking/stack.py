"""Make an ensemble of several models, with weights that are fitted on dev."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mtqe import migration
from mtqe.console import Progress, say
from mtqe.datasets.reader import all_files
from mtqe.devices import choose_device
from mtqe.errors import UserError
from mtqe.files import fingerprint, locked, require_writable
from mtqe.formats.options import DEFAULT_OPTIONS, ReadOptions
from mtqe.formats.outputs import require_outputs
from mtqe.labels.labelled import LabelledPairs, evaluated_groups, short_name
from mtqe.labels.scale import HIGHER_IS_BETTER, Label
from mtqe.metrics import Floats, Predictions, dev_metrics
from mtqe.metrics.significance import gain_interval
from mtqe.models import ensemble, importers
from mtqe.models.folder import ModelFolder, read_verified, reporting_damage
from mtqe.models.heads import HEADS
from mtqe.models.model import predict
from mtqe.models.paragraphs import Parts
from mtqe.models.seen import SeenSources
from mtqe.opening import open_model
from mtqe.redaction import redacted
from mtqe.stacking import report
from mtqe.stacking.candidates import Candidates, Features, Gains, features_of, why_unusable
from mtqe.stacking.costs import Costs
from mtqe.stacking.report import Baseline, MemberResult, StackResult
from mtqe.stacking.weights import (
    FOLDS,
    Budget,
    Fit,
    LangPairs,
    Method,
    StackSettings,
    fitted,
    mean_of_top,
    method_for,
    out_of_fold,
)
from mtqe.tracking.runs import code_version, publishable


def _open_members(models: Sequence[str]) -> dict[str, ModelFolder]:
    """Open the models by name, expanding any ensemble into its members."""
    members: dict[str, ModelFolder] = {}
    for number, name in enumerate(models):
        if name in models[:number]:
            raise UserError(f"{name} is given twice.")
        stored = open_model(name)
        if not stored.description.label:
            raise UserError(f"{name} has no estimator, so it gives no scores to stack.")
        if stored.description.kind == "ensemble":
            with reporting_damage(stored.folder):
                inside = enumerate(ensemble.weighted_members(stored), 1)
                members |= {f"{name} #{position}": member for position, (member, _) in inside}
        else:
            members[name] = stored
    return members


def common_label(members: Mapping[str, ModelFolder], rescaled: bool) -> Label:
    """The label that all members predict, with a range that covers each member's.

    TransQuest models name no label. If the fit `rescaled` their scores, they may join any.
    """
    labels = {name: m.description.label for name, m in members.items() if m.description.label}
    if rescaled:
        labels = {
            name: label for name, label in labels.items() if label != importers.TRANSQUEST_LABEL
        } or labels
    (first_name, first), *others = labels.items()
    for name, label in others:
        if label.meaning.lower() != first.meaning.lower():
            raise UserError(
                f"The members of an ensemble must predict the same label, unlike {first_name} "
                f"({first.meaning}) and {name} ({label.meaning})."
            )
    lows = [label.lowest for label in labels.values() if label.lowest is not None]
    highs = [label.highest for label in labels.values() if label.highest is not None]
    bounds = {"lowest": min(lows, default=None), "highest": max(highs, default=None)}
    good = next((label.good for label in labels.values() if label.good is not None), None)
    return first.model_copy(update={"offset": 0, "scale": 1, "good": good} | bounds)


_FEWEST_SOURCES = 2 * FOLDS
_METRICS_FILE = "metrics.jsonl"
_ROUNDING = 1e-6  # Two correlations that differ by less are equal.


def require_stackable(dev: LabelledPairs) -> None:
    if len(set(dev.sources)) < _FEWEST_SOURCES or not np.ptp(dev.labels):
        raise UserError(
            f"Stacking needs a dev set with at least {_FEWEST_SOURCES} different sources, and "
            f"labels that vary. This one has {len(set(dev.sources))} and {len(set(dev.labels))}."
        )


def drop_trained_sources(dev: LabelledPairs, members: Mapping[str, ModelFolder]) -> LabelledPairs:
    """Drop the dev rows whose source a member was trained on, which would inflate its weight."""
    notes: list[str] = []
    dev = SeenSources.of_models(members.values()).drop_trained(dev, notes)
    for note in notes:
        say(note)
    require_stackable(dev)
    return dev


class _Combination(NamedTuple):
    """One way to combine the members: its fit on all of dev, and its scores out of fold."""

    fit: Fit
    scores: Floats
    pearson: float


@dataclass(frozen=True)
class Stack:
    """Fits the weights of an ensemble of `members` on dev, and saves the ensemble."""

    members: Mapping[str, ModelFolder]
    label: Label
    dev: LabelledPairs
    settings: StackSettings
    weights: Sequence[float] = ()  # The user's weights, if they are not to be fitted.
    dev_names: Sequence[str] = ()  # Empty if the dev rows were held out of the training data.

    @property
    def inputs(self) -> str:
        """A fingerprint of the members, dev and settings, by which a finished stack is known."""
        files = [member.description.files for member in self.members.values()]
        settings = migration.stack_settings(self.settings.model_dump())
        return fingerprint([files, self.dev.fingerprint, settings, self.weights])

    def _usable(self, features: Features) -> tuple[Features, dict[str, str]]:
        """The features of the models that can be members, and why each other model cannot."""
        problems = {name: why_unusable(own, self.dev.labels) for name, own in features.items()}
        unusable = {name: problem for name, problem in problems.items() if problem}
        if len(unusable) == len(problems) or (unusable and self.weights):
            name, problem = next(iter(unusable.items()))
            raise UserError(f"{name} cannot be a member: {problem}.")
        return {name: own for name, own in features.items() if name not in unusable}, unusable

    def _budget(self, candidates: Candidates, costs: Costs) -> Budget:
        """The settings' limits on the number of members and on their time."""
        most = self.settings.max_members or np.inf
        longest = self.settings.max_milliseconds or np.inf
        if (least := min(costs.of([column.model]) for column in candidates.columns)) > longest:
            raise UserError(
                f"No member scores a row within {longest:g} ms. The fastest takes {least:.3g} ms."
            )

        def cost(columns: Sequence[int]) -> float:
            return costs.of(candidates.models(columns))

        def allows(columns: Sequence[int]) -> bool:
            return len(candidates.models(columns)) <= most and cost(columns) <= longest

        return Budget(cost, allows)

    def _combination(
        self, method: Method, predictions: Floats, lang_pairs: LangPairs = None
    ) -> _Combination:
        gold, sources = self.dev.labels, self.dev.sources
        scores = self.label.to_score(out_of_fold(method, predictions, gold, sources, lang_pairs))
        fit = fitted(method, predictions, gold, lang_pairs)
        return _Combination(fit, scores, self.metrics(scores)["dev_pearson"])

    def _baseline_means(self, scores: Floats, size: int) -> dict[str, _Combination]:
        """The best member, the mean of the `size` best, and the mean of all."""
        names = {size: f"Mean of top {size}"}
        names |= {scores.shape[1]: f"Mean of all {scores.shape[1]}", 1: "Best member"}
        return {names[top]: self._combination(mean_of_top(top), scores) for top in sorted(names)}

    def fit(self, features: Features, costs: Costs) -> StackResult:
        """Fit the weights. Those by language pair, or a plain mean, replace ridge if better."""
        features, unusable = self._usable(features)
        scores, gold = Candidates.of(features, bad_words=False).predictions, self.dev.labels
        self.label.require_same_scale(self.dev, self.label.to_score(scores.mean(1)))
        is_ridge = self.settings.method == "ridge" and not self.weights
        candidates = Candidates.of(features, is_ridge)
        budget = self._budget(candidates, costs)
        name = "Ridge" if is_ridge else "Weighted mean"
        method = method_for(self.settings, self.weights, budget)
        tried = {name: self._combination(method, candidates.predictions)}
        means = self._baseline_means(scores, len(candidates.models(tried[name].fit.columns)))
        lang_pairs = np.array(self.dev.lang_pairs)
        if is_ridge and len(set(lang_pairs)) > 1:
            by_pair = self._combination(method, candidates.predictions, lang_pairs)
            if by_pair.fit.by_lang_pair:
                tried["Ridge by language pair"] = by_pair
        tried |= means
        too_large = [key for key, mean in means.items() if not budget.allows(mean.fit.columns)]
        for key, other in tried.items():
            is_better = other.pearson > tried[name].pearson + _ROUNDING
            if is_ridge and is_better and key not in too_large:
                name = key
        chosen = tried.pop(name)
        weights, intercept = candidates.ensemble(chosen.fit)
        gains = Gains(features, self.dev)
        members = {
            member: MemberResult(
                pearson=self.metrics(own[:, 0])["dev_pearson"],
                gain=gains.of(member),
                milliseconds=costs.of([member]),
                errors=own[:, 0] - gold,
            )
            for member, own in features.items()
        }
        baselines = [
            Baseline(key, other.pearson, self._lead_interval(chosen, other), key in too_large)
            for key, other in tried.items()
        ]
        in_sample = chosen.fit.predict(candidates.predictions, lang_pairs)
        names = ", ".join(redacted(short_name(one, self.dev_names)) for one in self.dev_names)
        return StackResult(
            dev=f"{names or 'held out of the training data'} ({len(self.dev):,} rows)",
            members=members,
            method=name,
            weights=weights,
            intercept=intercept,
            by_lang_pair=candidates.lang_pair_weights(chosen.fit),
            strength=chosen.fit.strength,
            milliseconds=costs.of(weights),
            metrics=self.metrics(chosen.scores),
            in_sample=self.metrics(self.label.to_score(in_sample)),
            baselines=baselines,
            unusable=unusable,
        )

    def metrics(self, scores: Floats) -> dict[str, float]:
        return dev_metrics(Predictions(scores), self.dev.gold, evaluated_groups(self.dev, []))

    def measure(self, model: ModelFolder) -> tuple[float, float]:
        """Another model's Pearson on the stack's dev set, and its milliseconds for a row."""
        scores = features_of({"model": model}, self.dev.segments)["model"][:, 0]
        costs = Costs.measured({"model": model}, self.dev.segments)
        return self.metrics(scores)["dev_pearson"], costs.of(["model"])

    def _head_metrics(self, weighted: ensemble.Weighted, label: Label) -> dict[str, float]:
        """The metrics of the ensemble's risk and spans, if it has any that dev can measure."""
        heads = {
            key for one, _ in weighted for key in HEADS if one.description.architecture.get(key)
        }
        has_majors = not np.isnan(self.dev.major_errors).all()
        if not (("words" in heads and self.dev.has_spans) or ("risk" in heads and has_majors)):
            return {}
        model, device = ensemble.Ensemble.of(weighted, label), choose_device()
        parts = Parts(model.readings[0], self.dev.segments)
        with Progress("Scoring dev with the ensemble", len(parts)):
            outputs = predict(model.network.to(device), parts.encoded, device)
        predicted = parts.predictions(self.dev.labels, outputs, self.dev)  # No score is measured.
        measured = dev_metrics(predicted, self.dev.gold, evaluated_groups(self.dev, []))
        return {key: measured[key] for key in ("dev_risk_auc", "dev_span_f1") if key in measured}

    def _lead_interval(self, ours: _Combination, theirs: _Combination) -> tuple[float, float]:
        """The 95% interval of the difference between two combinations' Pearson."""
        systems = Predictions(ours.scores), Predictions(theirs.scores)
        return gain_interval("pearson", *systems, self.dev.gold, evaluated_groups(self.dev, []))

    def save(
        self, result: StackResult, out: Path, recipe: dict[str, Any], data_fingerprint: str
    ) -> None:
        """Write the metrics and then the model, which marks the stack as done."""
        metrics = json.dumps(result.metrics | {"out_of_fold": True})
        (out / _METRICS_FILE).write_text(f"{metrics}\n")
        weighted = [(self.members[name], weight) for name, weight in result.weights.items()]
        label = self.label.model_copy(update={"offset": result.intercept})
        of_heads = self._head_metrics(weighted, label)
        provenance = {
            "stage": "stack",
            **code_version(),
            "data_fingerprint": data_fingerprint,
            "recipe": publishable(recipe),
            "inputs": self.inputs,
            "dev_fingerprint": self.dev.fingerprint,
            "figures": result.metrics | of_heads,
            "out_of_fold": True,
            "in_sample_figures": result.in_sample | of_heads,
            "method": result.method,
            "ridge_strength": result.strength,
        }
        seen = SeenSources().adding([], self.dev.sources)
        ensemble.save_ensemble(
            out / "model", weighted, label, provenance, seen.files, result.by_lang_pair
        )


def _drop_zero_weights(
    members: dict[str, ModelFolder], weights: Sequence[float]
) -> tuple[dict[str, ModelFolder], list[float]]:
    """The members to which the user gave a weight above 0, and those weights."""
    if len(weights) != len(members) or min(weights) < 0 or not sum(weights):
        raise UserError(
            f"--weights needs a number of 0 or more for each of {len(members)} members."
        )
    kept = {name: weight for name, weight in zip(members, weights, strict=True) if weight}
    for name in members:
        if name not in kept:
            say(f"{name} has a weight of 0, and is left out.")
    return {name: members[name] for name in kept}, list(kept.values())


def stack_models(
    models: Sequence[str],
    data: Sequence[str],
    settings: StackSettings,
    weights: Sequence[float],
    out: Path,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> str:
    """Run `mtqe stack`. Returns the report."""
    require_writable(out)
    outputs = [out / name for name in (report.TEXT_FILE, report.PAGE_FILE, _METRICS_FILE)]
    require_outputs(outputs, [path for name in data for path in all_files(name)])
    recipe = {
        "members": [*models],
        "dev": [*data],
        "weights": [*weights],
        "stack": settings.model_dump(mode="json"),
    }
    members = given = _open_members(models)
    if weights:
        members, weights = _drop_zero_weights(members, weights)
    label = common_label(members, rescaled=settings.method == "ridge")
    column = None if label == importers.TRANSQUEST_LABEL else label.name
    dev = drop_trained_sources(LabelledPairs.read(data, column, options), members)
    if label == importers.TRANSQUEST_LABEL and settings.method == "ridge":
        direction = HIGHER_IS_BETTER.get(dev.column.lower())
        bounds = {"lowest": float(dev.labels.min()), "highest": float(dev.labels.max())}
        label = label.model_copy(
            update={"name": dev.column, "higher_is_better": direction, **bounds}
        )
    stack = Stack(members, label, dev, settings, weights, data)
    with locked(out):
        if (out / "model").exists():
            if read_verified(out / "model").provenance.get("inputs") != stack.inputs:
                raise UserError(f"{out} holds another model. Choose another --out.")
            say("This stack is already finished.")
        elif (out / "run.json").exists() or (out / "sweep.json").exists():
            raise UserError(f"{out} holds a run or a sweep. Choose another --out.")
        else:
            with Progress("Scoring dev with each member", len(dev) * len(members)):
                features = features_of(members, dev.segments)
            result = stack.fit(features, Costs.measured(members, dev.segments))
            unweighted = {name: "it was given no weight" for name in given if name not in members}
            report.write(out, replace(result, unusable=result.unusable | unweighted))
            stack.save(result, out, recipe, dev.fingerprint)
    return report.read(out)

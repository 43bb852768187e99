"""Make an ensemble of several models, with weights that are fitted on dev."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mtqe.console import Progress, say
from mtqe.data.labels import HIGHER_IS_BETTER, Label, LabelledPairs, evaluated_groups
from mtqe.devices import choose_device
from mtqe.errors import UserError
from mtqe.files import fingerprint, locked, require_writable
from mtqe.formats.options import DEFAULT_OPTIONS, ReadOptions
from mtqe.metrics import LEAST_SPREAD, Floats, Groups, dev_metrics, pearson_gain_interval
from mtqe.models import ensemble, importers
from mtqe.models.folder import ModelFolder, describe, strictly
from mtqe.models.model import predict
from mtqe.models.seen import SeenSources
from mtqe.opening import open_model
from mtqe.stacking import report
from mtqe.stacking.report import Baseline, StackResult
from mtqe.stacking.weights import FOLDS, Method, StackSettings, mean_of_top, method_of, out_of_fold
from mtqe.tracking.runs import code_version, portable


def open_members(models: Sequence[str]) -> dict[str, ModelFolder]:
    """The models by name. An ensemble stands for its own members."""
    members: dict[str, ModelFolder] = {}
    for number, name in enumerate(models):
        if name in models[:number]:
            raise UserError(f"{name} is given twice.")
        stored = open_model(name)
        if not stored.description.label:
            raise UserError(f"{name} has no estimator, so it gives no scores to stack.")
        if stored.description.kind == "ensemble":
            with strictly(stored.folder):
                inside = enumerate(ensemble.weighted_members(stored), 1)
                members |= {f"{name} #{place}": member for place, (member, _) in inside}
        else:
            members[name] = stored
    return members


def common_label(members: Mapping[str, ModelFolder], rescaled: bool) -> Label:
    """A TransQuest model does not say what it predicts, which matters unless it is `rescaled`."""
    labels = {name: one.description.label for name, one in members.items() if one.description.label}
    if rescaled:
        labels = {
            name: one for name, one in labels.items() if one != importers.TRANSQUEST_LABEL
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
    return first.model_copy(update={"offset": 0, "scale": 1} | bounds)


def member_predictions(members: Sequence[ModelFolder], dev: LabelledPairs) -> Floats:
    """[rows, members]. No more than one predictor or encoder is in memory at a time."""
    device = choose_device()
    scores = np.empty((len(dev), len(members)))
    with Progress("Scoring dev with each member", scores.size) as progress:
        for indices, group in ensemble.member_groups(members):
            pairs = group.encode(dev.sources, dev.translations)
            scores[:, indices] = predict(group.to(device).eval(), pairs, device)["score"]
            progress.advance(len(dev) * (len(indices) - 1))  # `predict` has counted one member.
            del group
    return scores


FEWEST_SOURCES = 2 * FOLDS


def require_enough(dev: LabelledPairs) -> None:
    if len(set(dev.sources)) < FEWEST_SOURCES or not np.ptp(dev.labels):
        raise UserError(
            f"Stacking needs a dev set with at least {FEWEST_SOURCES} different sources, and "
            f"labels that vary. This one has {len(set(dev.sources))} and {len(set(dev.labels))}."
        )


def untrained(dev: LabelledPairs, members: Mapping[str, ModelFolder]) -> LabelledPairs:
    """Less the rows that any member was trained on, which would give it too much weight."""
    notes: list[str] = []
    dev = SeenSources.by(members.values()).untrained(dev, notes)
    for note in notes:
        say(note)
    require_enough(dev)
    return dev


def _fault(scores: Floats, gold: Floats) -> str | None:
    if not np.isfinite(scores).all():
        return "some of its scores are not numbers"
    # On its own scale too, which for a TransQuest model is not the labels'.
    if scores.std() < LEAST_SPREAD * min(gold.std(), 1):
        return "it gives every dev row nearly the same score"
    return None


@dataclass(frozen=True)
class Stack:
    members: Mapping[str, ModelFolder]
    label: Label
    dev: LabelledPairs
    settings: StackSettings
    given: Sequence[float] = ()

    @property
    def inputs(self) -> str:
        files = [member.description.files for member in self.members.values()]
        return fingerprint([files, self.dev.fingerprint, self.settings.model_dump(), self.given])

    def fit(self) -> StackResult:
        say(f"Scoring {len(self.dev):,} dev rows with each of {len(self.members)} models")
        scores, gold = member_predictions([*self.members.values()], self.dev), self.dev.labels
        faults = {name: _fault(one, gold) for name, one in zip(self.members, scores.T, strict=True)}
        unusable = {name: fault for name, fault in faults.items() if fault}
        if len(unusable) == len(faults) or (unusable and self.given):
            name, fault = next(iter(unusable.items()))
            raise UserError(f"{name} cannot be a member: {fault}.")
        names = [name for name in faults if name not in unusable]
        scores = scores[:, [not fault for fault in faults.values()]]

        self.label.require_same_scale(self.dev, self.label.to_score(scores.mean(1)))
        groups = evaluated_groups(self.dev, [])
        method = method_of(self.settings, self.given)
        fit, unseen = method(scores, gold), self._out_of_fold(method, scores)
        tops = {1: "Best member"} | {n: f"Mean of the top {n}" for n in [len(fit.members)] if n > 1}
        baselines = [
            self._baseline(name, top, scores, unseen, groups) for top, name in tops.items()
        ]
        return StackResult(
            pearson={
                name: dev_metrics(one, gold, groups)["dev_pearson"]
                for name, one in zip(names, scores.T, strict=True)
            },
            weights={names[n]: float(w) for n, w in zip(fit.members, fit.weights, strict=True)},
            intercept=float(fit.intercept),
            strength=fit.strength,
            errors=scores[:, fit.members] - gold[:, None],
            metrics=dev_metrics(unseen, gold, groups),
            baselines=baselines,
            unusable=unusable,
        )

    def _out_of_fold(self, method: Method, scores: Floats) -> Floats:
        unseen = out_of_fold(method, scores, self.dev.labels, self.dev.sources)
        return self.label.to_score(unseen)

    def _baseline(
        self, name: str, top: int, scores: Floats, ours: Floats, groups: Groups
    ) -> Baseline:
        theirs, gold = self._out_of_fold(mean_of_top(top), scores), self.dev.labels
        pearson = dev_metrics(theirs, gold, groups)["dev_pearson"]
        return Baseline(name, pearson, pearson_gain_interval(ours, theirs, gold, groups))

    def _in_sample(self, result: StackResult) -> dict[str, float]:
        """The figures of the final weights on dev, which is how a single model's are measured."""
        gold, weights = self.dev.labels, [*result.weights.values()]
        scores = self.label.to_score((result.errors + gold[:, None]) @ weights + result.intercept)
        return dev_metrics(scores, gold, evaluated_groups(self.dev, []))

    def save(
        self,
        result: StackResult,
        text: str,
        out: Path,
        recipe: dict[str, Any],
        data_fingerprint: str,
    ) -> None:
        """The model comes last, since it is what marks the folder as finished."""
        (out / report.FILE).write_text(f"{text}\n", encoding="utf-8")
        (out / "metrics.jsonl").write_text(
            json.dumps(result.metrics | {"out_of_fold": True}) + "\n"
        )
        provenance = {
            "stage": "stack",
            **code_version(),
            "data_fingerprint": data_fingerprint,
            "recipe": portable(recipe),
            "inputs": self.inputs,
            "dev_fingerprint": self.dev.fingerprint,
            "figures": result.metrics,
            "out_of_fold": True,
            "in_sample_figures": self._in_sample(result),
            "ridge_strength": result.strength,
        }
        weighted = [(self.members[name], weight) for name, weight in result.weights.items()]
        label = self.label.model_copy(update={"offset": result.intercept})
        seen = SeenSources().adding([], self.dev.sources)
        ensemble.save_ensemble(out / "model", weighted, label, provenance, seen.files)


def stack_models(
    models: Sequence[str],
    data: Sequence[str],
    settings: StackSettings,
    given: Sequence[float],
    out: Path,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> str:
    """`mtqe stack`. Gives the report."""
    require_writable(out)
    members = open_members(models)
    if given and (len(given) != len(members) or min(given) < 0 or not sum(given)):
        raise UserError(f"--weights needs a positive number for each of {len(members)} members.")
    label = common_label(members, rescaled=settings.method == "ridge")
    dev = LabelledPairs.read(
        data, None if label == importers.TRANSQUEST_LABEL else label.name, options
    )
    dev = untrained(dev, members)
    if label == importers.TRANSQUEST_LABEL and settings.method == "ridge":
        direction = HIGHER_IS_BETTER.get(dev.column.lower())
        label = label.model_copy(update={"name": dev.column, "higher_is_better": direction})
    stack = Stack(members, label, dev, settings, given)
    with locked(out):
        if (out / "model").exists():
            if describe(out / "model").provenance.get("inputs") != stack.inputs:
                raise UserError(f"{out} holds another model. Choose another --out.")
            say("This stack is already finished.")
        elif (out / "run.json").exists() or (out / "sweep.json").exists():
            raise UserError(f"{out} holds a run or a sweep. Choose another --out.")
        else:
            result = stack.fit()
            recipe = {
                "members": [*models],
                "dev": [*data],
                "weights": [*given],
                "stack": settings.model_dump(mode="json"),
            }
            stack.save(result, report.text(result, {}), out, recipe, dev.fingerprint)
    return report.read(out)

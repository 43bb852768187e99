"""The rows of a fine-tuning run: train with its artificial rows, dev, and their label."""

from dataclasses import dataclass

import numpy as np

from mtqe.data.labels import Label, LabelledPairs, evaluated_groups, read_sources, require_one_scale
from mtqe.data.normalization import source_key
from mtqe.data.ragged import Ints
from mtqe.errors import UserError
from mtqe.finetune.artificial import Mixer
from mtqe.finetune.recipe import DataSettings, FinetuneRecipe
from mtqe.models.seen import SeenSources


@dataclass(frozen=True)
class Rows:
    train: LabelledPairs
    first: Ints  # The rows of train that are met once, before the others.
    dev: LabelledPairs
    dev_groups: dict[str, Ints]  # Those that are evaluated.
    label: Label
    heads: list[str]  # Those that are trained, beside the score.
    seen: SeenSources  # With what the first model saw.
    notes: list[str]  # For the user.


def _guarded(data: DataSettings) -> set[str]:
    return {source_key(source) for name in data.leak_guard for source in read_sources(name, data)}


def _split(rows: LabelledPairs, data: DataSettings) -> tuple[LabelledPairs, LabelledPairs]:
    """Into train and dev. All the translations of a source go to the same one."""
    numbers: dict[object, int] = {}
    keys = map(source_key, rows.sources) if data.disjoint_sources else range(len(rows))
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    # Not the run's seed: runs that differ only in that must be comparable on one dev set.
    places = np.random.default_rng(0).permutation(len(numbers)).argsort()[groups]
    order, ends = places.argsort(kind="stable"), np.cumsum(np.bincount(places))
    cut = ends[np.abs(ends - round(len(rows) * data.held_out)).argmin()]
    return rows.take(order[cut:]), rows.take(order[:cut])


def _without(
    train: LabelledPairs, sources: set[str], where: str, notes: list[str]
) -> LabelledPairs:
    kept = train.take(np.flatnonzero([source_key(one) not in sources for one in train.sources]))
    if len(train) and not len(kept):
        raise UserError(f"Every training row's source is in {where}, so none is left to train on.")
    if len(kept) < len(train):
        notes.append(f"{len(train) - len(kept):,} rows are left out, for a source in {where}")
    return kept


def _require_variety(name: str, rows: LabelledPairs) -> None:
    if len(set(rows.labels)) < 2:
        raise UserError(
            f"The {len(rows):,} {name} do not have two different values of '{rows.column}', so "
            "there is nothing to learn or to measure."
        )


def train_and_dev(
    data: DataSettings, column: str | None, notes: list[str] | None = None
) -> tuple[LabelledPairs, LabelledPairs]:
    train, notes = LabelledPairs.read(data.train, column, data), [] if notes is None else notes
    if data.dev:
        dev = LabelledPairs.read(data.dev, train.column, data)
    else:
        train, dev = _split(train, data)
    if data.check_scales:
        labels = {
            f"{name}'s {group}": part.labels[rows]
            for name, part in {"train": train, "dev": dev}.items()
            for group, rows in part.by_group().items()
        }
        require_one_scale(labels, train.column)
    if data.disjoint_sources:
        where = "dev (see data.disjoint_sources)"
        train = _without(train, set(map(source_key, dev.sources)), where, notes)
    train = _without(train, _guarded(data), "data.leak_guard", notes)
    _require_variety("training rows", train)
    _require_variety("dev rows", dev)
    return train, dev


def read(recipe: FinetuneRecipe, before: SeenSources | None = None) -> Rows:
    """`before` is what the model that the run starts from has seen."""
    notes: list[str] = []
    train, dev = train_and_dev(recipe.data, recipe.label.column, notes)
    barred, whole_dev = set(map(source_key, dev.sources)) | _guarded(recipe.data), dev
    if before and recipe.data.disjoint_sources:
        dev = before.untrained(dev, notes)
        _require_variety("dev rows", dev)
    label = Label.fit(train, recipe.label, as_cosine=recipe.model.kind == "siamese")
    origin = ", ".join(recipe.data.dev) or "held out"
    notes.append(
        f"{len(train):,} rows to train on, {len(dev):,} for dev ({origin}); label {label.name}"
    )

    words = train.has_spans and recipe.model.kind != "siamese" and recipe.train.word_weight > 0
    if words:
        notes.append(f"{sum(one is not None for one in train.spans):,} of them have word tags")
    if words and not dev.has_spans:
        notes.append("Warning: dev has no word tags to tune on, so few words will be marked.")

    mixer = Mixer(
        recipe.artificial, train, label, lambda one: source_key(one) in barred, recipe.seed
    )
    first = np.arange(0)
    for name, made in mixer.rows().items():
        if made:
            if comes_first := name == "synthesized" and recipe.artificial.synthesized.first:
                first = len(train) + np.arange(len(made))
            when = "come first" if comes_first else "mixed in"
            notes.append(f"{len(made):,} artificial rows {when}: {name}")
            sources, translations, labels, wrong = map(list, zip(*made, strict=True))
            groups, pairs = [name] * len(made), [""] * len(made)
            extra = LabelledPairs(
                sources, translations, np.array(labels), groups, label.name, pairs, wrong
            )
            train = LabelledPairs.join([train, extra])
    if mixer.left_out:
        notes.append(f"{mixer.left_out:,} rows were not drawn from: in dev, empty or too long")
    seen = (before or SeenSources()).adding(train.sources, whole_dev.sources)
    if (most := recipe.data.dev_rows) and most < len(dev):
        dev = dev.take(np.sort(np.random.default_rng(0).permutation(len(dev))[:most]))
        notes.append(f"{most:,} random dev rows are evaluated")
    return Rows(
        train, first, dev, evaluated_groups(dev, notes), label, ["words"] * words, seen, notes
    )

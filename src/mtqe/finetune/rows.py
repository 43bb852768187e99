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
    """The train and dev rows of a run, and what was derived from them."""

    train: LabelledPairs
    weights: list[float]  # Of each training row, in the loss of the scores.
    first: Ints  # Indices of the rows that are trained on once, before the others.
    dev: LabelledPairs
    dev_groups: dict[str, Ints]  # The row indices of each group that is evaluated.
    label: Label
    heads: list[str]  # The heads to train besides the score.
    seen: SeenSources  # Includes the sources that the initial model saw.
    notes: list[str]  # Messages to show the user.


def _guarded_sources(data: DataSettings) -> set[str]:
    return {source_key(source) for name in data.leak_guard for source in read_sources(name, data)}


def _split(rows: LabelledPairs, data: DataSettings) -> tuple[LabelledPairs, LabelledPairs]:
    """Split into train and dev. With `disjoint_sources`, a source's translations stay together."""
    group_ids: dict[object, int] = {}
    keys = map(source_key, rows.sources) if data.disjoint_sources else range(len(rows))
    groups = np.array([group_ids.setdefault(key, len(group_ids)) for key in keys])
    # The seed is fixed, so that runs which differ only in their seed share one dev set.
    positions = np.random.default_rng(0).permutation(len(group_ids)).argsort()[groups]
    order, ends = positions.argsort(kind="stable"), np.cumsum(np.bincount(positions))
    cut = ends[np.abs(ends - round(len(rows) * data.held_out)).argmin()]
    return rows.take(order[cut:]), rows.take(order[:cut])


def _drop_sources(
    train: LabelledPairs, sources: set[str], origin: str, notes: list[str]
) -> LabelledPairs:
    kept = train.take(np.flatnonzero([source_key(text) not in sources for text in train.sources]))
    if len(train) and not len(kept):
        raise UserError(f"Every training row's source is in {origin}, so none is left to train on.")
    if len(kept) < len(train):
        notes.append(f"{len(train) - len(kept):,} rows are left out, for a source in {origin}")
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
        origin = "dev (see data.disjoint_sources)"
        train = _drop_sources(train, set(map(source_key, dev.sources)), origin, notes)
    train = _drop_sources(train, _guarded_sources(data), "data.leak_guard", notes)
    _require_variety("training rows", train)
    _require_variety("dev rows", dev)
    return train, dev


def read(recipe: FinetuneRecipe, before: SeenSources | None = None) -> Rows:
    """Read train and dev, and add artificial rows. `before` is what the initial model has seen."""
    notes: list[str] = []
    train, dev = train_and_dev(recipe.data, recipe.label.column, notes)
    excluded, whole_dev = set(map(source_key, dev.sources)) | _guarded_sources(recipe.data), dev
    if before and recipe.data.disjoint_sources:
        dev = before.drop_trained(dev, notes)
        _require_variety("dev rows", dev)
    label = Label.fit(train, recipe.label, as_cosine=recipe.model.kind == "siamese")
    origin = ", ".join(recipe.data.dev) or "held out"
    notes.append(
        f"{len(train):,} rows to train on, {len(dev):,} for dev ({origin}); label {label.name}"
    )

    tagged = train.has_spans and recipe.model.kind != "siamese" and recipe.train.word_weight > 0
    if tagged:
        notes.append(f"{sum(row is not None for row in train.spans):,} of them have word tags")
    if tagged and not dev.has_spans:
        notes.append("Warning: dev has no word tags to tune on, so few words will be marked.")

    mixer = Mixer(
        recipe.artificial, train, label, lambda text: source_key(text) in excluded, recipe.seed
    )
    first, weights = np.arange(0), [1.0] * len(train)
    for name, artificial in mixer.rows().items():
        if artificial:
            if comes_first := name == "synthesized" and recipe.artificial.synthesized.first:
                first = len(train) + np.arange(len(artificial))
            weights += [recipe.artificial.parts[name].weight] * len(artificial)
            when = "come first" if comes_first else "mixed in"
            notes.append(f"{len(artificial):,} artificial rows {when}: {name}")
            sources, translations, labels, spans = map(list, zip(*artificial, strict=True))
            groups, lang_pairs = [name] * len(artificial), [""] * len(artificial)
            extra = LabelledPairs(
                sources, translations, np.array(labels), groups, label.name, lang_pairs, spans
            )
            train = LabelledPairs.join([train, extra])
    if mixer.left_out:
        notes.append(f"{mixer.left_out:,} rows were not drawn from: in dev, empty or too long")
    seen = (before or SeenSources()).adding(train.sources, whole_dev.sources)
    if (limit := recipe.data.dev_rows) and limit < len(dev):
        dev = dev.take(np.sort(np.random.default_rng(0).permutation(len(dev))[:limit]))
        notes.append(f"{limit:,} random dev rows are evaluated")
    heads = ["words"] if tagged else []
    return Rows(train, weights, first, dev, evaluated_groups(dev, notes), label, heads, seen, notes)

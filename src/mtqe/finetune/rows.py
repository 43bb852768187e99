"""The rows of a fine-tuning run: train with its artificial rows, dev, and their label."""

from dataclasses import dataclass

import numpy as np

from mtqe.data import reader
from mtqe.data.columns import SOURCE
from mtqe.data.labels import Label, Labelled
from mtqe.data.normalization import plain
from mtqe.data.ragged import Ints
from mtqe.errors import UserError
from mtqe.finetune.artificial import Mixer
from mtqe.finetune.recipe import FinetuneRecipe, LabelledSettings

FEWEST_GROUP_ROWS = 20  # A language pair with fewer would swing the mean over the pairs.


@dataclass(frozen=True)
class Rows:
    train: Labelled
    dev: Labelled
    dev_groups: dict[str, Ints]  # Those that are evaluated.
    label: Label
    words: bool  # Whether the wrong words are learnt too.
    seen: set[str]  # What the real rows are recognised by.
    notes: list[str]  # For the user.


def _guarded(data: LabelledSettings) -> set[str]:
    return {plain(row.values[0]) for one in data.leak_guard for row in reader.read(one, [SOURCE])}


def train_and_dev(data: LabelledSettings, column: str | None) -> tuple[Labelled, Labelled]:
    train = Labelled.read(data.train, column, data)
    if data.dev:
        dev = Labelled.read(data.dev, train.column, data)
    else:
        # Not the run's seed: runs that differ only in that must be comparable on one dev set.
        order = np.random.default_rng(0).permutation(len(train))
        dev, train = map(train.take, np.split(order, [round(len(train) * data.held_out)]))
    if guarded := _guarded(data):
        train = train.take(np.flatnonzero([plain(one) not in guarded for one in train.sources]))
        if not len(train):
            raise UserError("Every training row's source is in data.leak_guard.")
    for name, labels in (("training rows", train.labels), ("dev rows", dev.labels)):
        if len(set(labels)) < 2:
            raise UserError(
                f"The {len(labels):,} {name} do not have two different values of "
                f"'{train.column}', so there is nothing to learn or to measure."
            )
    return train, dev


def evaluated_groups(dev: Labelled, notes: list[str]) -> dict[str, Ints]:
    groups = dev.by_group()
    usable = {
        name: rows
        for name, rows in groups.items()
        if len(rows) >= FEWEST_GROUP_ROWS and np.ptp(dev.labels[rows])
    }
    if usable and (others := [name for name in groups if name not in usable]):
        notes.append(f"Too few or too uniform dev rows to evaluate on: {', '.join(others)}")
    return usable or {"all": np.arange(len(dev))}


def read(recipe: FinetuneRecipe) -> Rows:
    train, dev = train_and_dev(recipe.data, recipe.label.column)
    label = Label.fit(train, recipe.label, as_cosine=recipe.model.kind == "siamese")
    origin = ", ".join(recipe.data.dev) or "held out"
    notes = [
        f"{len(train):,} rows to train on, {len(dev):,} for dev ({origin}); label {label.name}"
    ]

    words = train.has_spans and recipe.model.kind != "siamese" and recipe.train.word_weight > 0
    if words:
        notes.append(f"{sum(one is not None for one in train.spans):,} of them have word tags")
    if words and not dev.has_spans:
        notes.append("Warning: dev has no word tags to tune on, so few words will be marked.")
    seen = train.contents | dev.contents | Labelled.join([train, dev]).contents

    train_sources, dev_sources = (set(map(plain, part.sources)) for part in (train, dev))
    if shared := len(train_sources & dev_sources):
        notes.append(
            f"Warning: {shared:,} of the dev sources also occur in train, which flatters the dev "
            "figures. Naming dev in data.leak_guard leaves those rows out of training."
        )

    barred = dev_sources | _guarded(recipe.data)
    mixer = Mixer(train, label, lambda source: plain(source) in barred, recipe.seed)
    for name, made in mixer.rows(recipe.artificial).items():
        if made:
            notes.append(f"{len(made):,} artificial rows mixed in: {name}")
            sources, translations, labels, wrong = map(list, zip(*made, strict=True))
            groups, pairs = [name] * len(made), [""] * len(made)
            extra = Labelled(
                sources, translations, np.array(labels), groups, label.name, pairs, wrong
            )
            train = Labelled.join([train, extra])
    if mixer.left_out:
        notes.append(f"{mixer.left_out:,} rows were not drawn from: in dev, empty or too long")
    if (most := recipe.data.dev_rows) and most < len(dev):
        dev = dev.take(np.sort(np.random.default_rng(0).permutation(len(dev))[:most]))
        notes.append(f"{most:,} random dev rows are evaluated")
    return Rows(train, dev, evaluated_groups(dev, notes), label, words, seen, notes)

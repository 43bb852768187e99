"""The rows of a fine-tuning run: train with its synthetic rows, dev, and their label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mtqe.errors import UserError
from mtqe.finetune.mixing import Mix, names_of
from mtqe.finetune.recipe import DataSettings, FinetuneRecipe
from mtqe.finetune.sampling import rated_contrasts
from mtqe.finetune.synthetic import Sampler, SyntheticRow
from mtqe.labels.labelled import LabelledPairs, evaluated_groups
from mtqe.labels.leak_guards import read_sources
from mtqe.labels.scale import Label, LabelSettings, require_one_scale
from mtqe.metrics import Floats
from mtqe.models.heads import HEADS
from mtqe.models.paragraphs import Parts
from mtqe.models.seen import SeenSources
from mtqe.texts.normalization import source_key
from mtqe.texts.ragged import Ints
from mtqe.training.estimator import require_dev_metric
from mtqe.training.loss import head_weights


@dataclass(frozen=True)
class Rows:
    """The train and dev rows of a run, and what was derived from them."""

    train: LabelledPairs
    first: Ints  # Indices of the rows that are trained on once, before the others.
    contrasts: Ints  # [contrastive pairs, 2]: the indices of a better row and of a worse one.
    contrast_weights: Floats  # Each one's weight in the ranking loss.
    dev: LabelledPairs
    dev_groups: dict[str, Ints]  # The row indices of each group that is evaluated.
    label: Label
    heads: list[str]  # The heads to train besides the score.
    seen: SeenSources  # Includes the sources that the initial model saw.
    notes: list[str]  # Messages to show the user.

    @property
    def score_targets(self) -> NDArray[np.float32]:
        """The training rows' labels, in the units of the network's output."""
        return self.label.to_output(self.train.labels).astype(np.float32)


class RealRows(NamedTuple):
    """The rows that the recipe's `data` section names."""

    train: LabelledPairs
    dev: LabelledPairs
    guarded: set[str]  # The keys of the sources in `data.leak_guard`.
    notes: list[str]


def _held_out(rows: LabelledPairs, data: DataSettings) -> tuple[LabelledPairs, LabelledPairs]:
    """Split into train and dev. With `disjoint_sources`, a source's translations stay together."""
    group_ids: dict[object, int] = {}
    keys = map(source_key, rows.sources) if data.disjoint_sources else range(len(rows))
    groups = np.array([group_ids.setdefault(key, len(group_ids)) for key in keys])
    # The seed is fixed, so that runs which differ only in their seed share one dev set.
    positions = np.random.default_rng(0).permutation(len(group_ids)).argsort()[groups]
    order = positions.argsort(kind="stable")
    # The cut is at the end of a group, as near to the wanted share as can be.
    ends = np.cumsum(np.bincount(positions))
    cut = ends[np.abs(ends - round(len(rows) * data.held_out)).argmin()]
    return rows.take(order[cut:]), rows.take(order[:cut])


def _drop_sources(
    train: LabelledPairs, sources: set[str], origin: str, notes: list[str]
) -> LabelledPairs:
    """Leave out the rows whose source key is in `sources`. `origin` names those for the user."""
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


def read_real(data: DataSettings, label: LabelSettings) -> RealRows:
    """Read train and dev, and leave out the training rows whose sources must not be learnt."""
    mix = Mix(data.train, label, data)
    notes: list[str] = []
    train = mix.train
    if data.dev:
        dev = mix.read(data.dev)
    else:
        train, dev = _held_out(train, data)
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
    guarded = {source_key(text) for name in data.leak_guard for text in read_sources(name, data)}
    train = _drop_sources(train, guarded, "data.leak_guard", notes)
    _require_variety("training rows", train)
    _require_variety("dev rows", dev)
    return RealRows(train, dev, guarded, notes)


def train_and_dev(data: DataSettings, label: LabelSettings) -> tuple[LabelledPairs, LabelledPairs]:
    real = read_real(data, label)
    return real.train, real.dev


def _heads(
    recipe: FinetuneRecipe, train: LabelledPairs, dev: LabelledPairs, notes: list[str]
) -> list[str]:
    """The heads that the real rows have labels for. Contrastive pairs have labels for all."""
    if recipe.model.kind == "siamese":
        return []
    perturbed, settings = recipe.artificial.damaged, recipe.train
    has_contrasts = perturbed.ranking_weight and (perturbed.count or perturbed.share)
    switched_on = head_weights(settings)
    if recipe.model.kind == "source":
        switched_on.pop("source_words", None)  # Its estimator reads only the translation's tokens.
    heads = [name for name in switched_on if has_contrasts or HEADS[name].has_labels_in(train)]
    if "words" in heads:
        notes.append(f"{sum(row is not None for row in train.spans):,} of them have word tags")
        if not dev.has_spans:
            notes.append("Warning: dev has no word tags to tune on, so few words will be marked.")
    if "risk" in heads:
        known = np.count_nonzero(~np.isnan(train.major_errors))
        notes.append(f"{known:,} of them say whether they have a major error")
    return heads


def _as_labelled(
    rows: Sequence[SyntheticRow], group: str, weight: float, column: str
) -> LabelledPairs:
    sources, translations, labels, errors, majors, omitted = zip(*rows, strict=True)
    pairs = list(zip(sources, translations, strict=True))
    labelled = LabelledPairs.made(pairs, labels, errors, [group] * len(rows), column)
    weights = np.full(len(rows), weight, float)
    return replace(
        labelled, major_errors=np.array(majors, float), weights=weights, source_spans=list(omitted)
    )


def _with_synthetic(
    recipe: FinetuneRecipe, train: LabelledPairs, label: Label, excluded: set[str], notes: list[str]
) -> tuple[LabelledPairs, Ints, Ints]:
    """Add the synthetic rows to `train`. None of them has an `excluded` source.

    Returns all rows, the indices of those that come first, and the contrasts among the added ones.
    """
    settings = recipe.artificial
    sampler = Sampler(
        settings, train, label, lambda text: source_key(text) in excluded, recipe.seed
    )
    first, contrasts = np.arange(0), np.zeros((0, 2), int)
    for name, rows in sampler.rows().items():
        if not rows:
            continue
        indices, when = len(train) + np.arange(len(rows)), "mixed in"
        if name == "synthesized" and settings.synthesized.first:
            first, when = indices, "come first"
        if name == "damaged" and settings.damaged.ranking_weight:
            perturbed, good = np.split(indices, 2)
            contrasts = np.column_stack([good, perturbed])
        notes.append(f"{len(rows):,} artificial rows {when}: {name}")
        added = _as_labelled(rows, name, settings.parts[name].weight, label.name)
        train = LabelledPairs.join([train, added])
    if sampler.left_out:
        notes.append(f"{sampler.left_out:,} rows were not drawn from: in dev, empty or too long")
    return train, first, contrasts


def in_parts(rows: Rows, parts: Parts) -> Rows:
    """The rows with each long training pair split. A split pair is no longer in a contrast."""
    first = np.flatnonzero(np.isin(parts.owners, rows.first))
    is_whole = ~np.take(parts.is_halved, rows.contrasts).any(1)
    return replace(
        rows,
        train=parts.labelled(rows.train),
        first=first,
        contrasts=np.searchsorted(parts.owners, rows.contrasts[is_whole]),
        contrast_weights=rows.contrast_weights[is_whole],
    )


def read(recipe: FinetuneRecipe) -> Rows:
    """A run's rows, without regard to what its initial model has seen."""
    return complete(read_real(recipe.data, recipe.label), recipe)


def complete(real: RealRows, recipe: FinetuneRecipe, before: SeenSources | None = None) -> Rows:
    """Add the synthetic rows, and choose the label's scale, the heads and the rows to evaluate.

    `before` has the sources that the initial model has seen.
    """
    train, dev, notes = real.train, real.dev, list(real.notes)
    excluded = set(map(source_key, dev.sources)) | real.guarded
    if before and recipe.data.disjoint_sources:
        dev = before.drop_trained(dev, notes)
        _require_variety("dev rows", dev)
    label = Label.fit(train, recipe.label, as_cosine=recipe.model.kind == "siamese")
    origin = ", ".join(names_of(recipe.data.dev)) or "held out"
    notes.append(
        f"{len(train):,} rows to train on, {len(dev):,} for dev ({origin}); label {label.name}"
    )

    heads = _heads(recipe, train, dev, notes)
    rated = np.zeros((0, 2), int)
    if recipe.train.ranking_weight:
        rated = rated_contrasts(train, label.sign)
        notes.append(f"{rated.size:,} of them are ranked against another of the same source")
    train, first, perturbed = _with_synthetic(recipe, train, label, excluded, notes)
    contrasts = np.concatenate([rated, perturbed])
    ranking_weights = recipe.train.ranking_weight, recipe.artificial.damaged.ranking_weight
    weights = np.repeat(ranking_weights, [len(rated), len(perturbed)])
    seen = (before or SeenSources()).adding(train.sources, real.dev.sources)
    if (limit := recipe.data.dev_rows) and limit < len(dev):
        dev = dev.take(np.sort(np.random.default_rng(0).permutation(len(dev))[:limit]))
        notes.append(f"{limit:,} random dev rows are evaluated")
    groups = evaluated_groups(dev, notes)
    require_dev_metric(dev, groups, recipe.train.metric, heads)
    return Rows(train, first, contrasts, weights, dev, groups, label, heads, seen, notes)

"""An ensemble: a weighted sum of its members' scores and shares of bad words.

Its folder holds their folders. Each member reads a paragraph in its own way, by sentence or whole.
Its risk and its word labels are weighted means of the logits of members that read in one way. A
language pair may have weights of its own for the score.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.labels.scale import Label
from mtqe.metrics import Floats
from mtqe.models.batches import Batch, Inputs, Layout
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.folder import DESCRIPTION_FILE, Description, Files, ModelFolder, write_folder
from mtqe.models.heads import GAP, HEADS, WORD, Outputs, WithHeads
from mtqe.models.model import Encoded
from mtqe.models.paragraphs import Parts
from mtqe.models.source.model import PREDICTOR_FILE, SourceModel
from mtqe.models.source.predictor import Pairs
from mtqe.models.source.tokenizer import TOKENIZER_FILE
from mtqe.models.word_marks import Words
from mtqe.texts import spans
from mtqe.texts.ragged import Ints, Ragged
from mtqe.texts.spans import Offsets

_NO_ERROR = -1.0  # The logit of a word or a gap that a member cannot mark.


class Weights(NamedTuple):
    score: float
    bad_words: float = 0  # Of the share of the translation's words that the member finds wrong.


Weighted = Sequence[tuple[ModelFolder, Weights]]


class Member(Settings):
    folder: str
    weight: float
    bad_words_weight: float = 0


class LangPairWeights(Settings):
    """What one language pair has in place of the members' weights and of the intercept."""

    weights: list[Weights]
    intercept: float


class Architecture(Settings):
    members: list[Member] = Field(min_length=1)
    by_lang_pair: dict[str, LangPairWeights] = Field(default_factory=dict)


def save_ensemble(
    folder: Path,
    weighted: Weighted,
    label: Label,
    provenance: Mapping[str, Any],
    others: Files,
    by_lang_pair: dict[str, LangPairWeights],
) -> None:
    """Write an ensemble's folder. A file that several members share is stored only once."""
    members, files, written = [], dict(others), set()
    for number, (stored, (weight, bad_words)) in enumerate(weighted, 1):
        members.append(
            Member(folder=f"members/{number}", weight=weight, bad_words_weight=bad_words)
        )
        files[f"members/{number}/{DESCRIPTION_FILE}"] = stored.folder / DESCRIPTION_FILE
        for name, checksum in stored.description.files.items():
            if checksum not in written:
                written.add(checksum)
                files[f"members/{number}/{name}"] = stored.file(name)
    architecture = Architecture(members=members, by_lang_pair=by_lang_pair)
    write_folder(folder, "ensemble", architecture, label, files, provenance)


def weighted_members(ensemble: ModelFolder) -> Iterator[tuple[ModelFolder, Weights]]:
    """Yield each member's folder and weights, finding shared files by their checksums."""
    paths = {checksum: ensemble.file(name) for name, checksum in ensemble.description.files.items()}
    for member in Architecture.model_validate(ensemble.description.architecture).members:
        folder = ensemble.file(f"{member.folder}/{DESCRIPTION_FILE}").parent
        description = Description.read(folder)
        files = {name: paths[sha] for name, sha in description.files.items() if sha in paths}
        yield (
            ModelFolder(folder, description, files),
            Weights(member.weight, member.bad_words_weight),
        )


@dataclass(frozen=True)
class _WordPooling(Batch):
    """Turns a member's logits for its tokens into logits for words, which all members share.

    Each pair has a row for each word of its two texts, and one more for its last gap.
    """

    tokens: Tensor  # The tokens of all words, in order.
    words: Tensor  # The row of each of those.
    gaps: Tensor  # For each row, the token after its gap, or -1 if the gap lies inside a token.
    pairs: Tensor  # For each row, its pair, or -1 if it is no word of the translation.

    @classmethod
    def of(
        cls, encoded: Encoded, sources: Sequence[str], translations: Sequence[str], rows: Ints
    ) -> Self:
        if not len(rows):
            return cls(*[torch.zeros(0, dtype=torch.long)] * 4)
        source = Words([sources[row] for row in rows], encoded.source_offsets(rows))
        translation = Words([translations[row] for row in rows], encoded.offsets(rows))
        # Both sides' words are put in the order of their pairs, without the sources' empty words.
        owners = np.concatenate([source.owners, translation.owners])
        kept = np.flatnonzero(np.concatenate([source.is_word, np.ones_like(translation.is_word)]))
        order = kept[owners[kept].argsort(kind="stable")]
        tokens = Ragged.joined([source.tokens, translation.tokens]).take(order)
        words = np.repeat(np.arange(len(order)), tokens.lengths)
        of_source = np.full(len(source.owners), -1)
        gaps = np.concatenate([of_source, translation.gaps])
        pairs = np.concatenate([of_source, np.where(translation.is_word, translation.owners, -1)])
        return cls(*map(torch.from_numpy, (tokens.values, words, gaps[order], pairs[order])))

    def __call__(self, logits: Tensor, missing: float, has_gaps: bool = False) -> Tensor:
        """Pool tokens' logits by word. A word or a gap that has no token gets `missing`."""
        pooled = logits.new_full((len(self.gaps), logits.shape[1]), missing)
        rows = self.words[:, None].expand(-1, logits.shape[1])
        pooled.scatter_reduce_(0, rows, logits[self.tokens], "mean", include_self=False)
        if has_gaps:
            pooled[:, GAP] = logits[self.gaps, GAP].masked_fill(self.gaps < 0, missing)
        return pooled

    def bad_shares(self, logits: Tensor, pairs: int) -> Tensor:
        """Each pair's mean, over its words, of the chance that the word is wrong."""
        chances, is_word = self(logits, -torch.inf)[:, WORD].sigmoid(), self.pairs >= 0
        return chances.new_zeros(pairs).scatter_reduce_(
            0, self.pairs[is_word], chances[is_word], "mean", include_self=False
        )


class MemberGroup(nn.Module):
    """Members that share a forward pass: the estimators on one predictor, or one encoder model.

    Its `features` are [pairs, members, 3]: the score, in the units of the member's label, and the
    share of bad words and the logit of the risk, or 0. A head's logits are the sum of the members',
    each times its entry in `head_shares`.
    """

    def __init__(self, members: Sequence[ModelFolder]) -> None:
        super().__init__()
        first: SourceModel | EncoderModel
        self.estimators = nn.ModuleList()
        if members[0].description.kind == "predictor-estimator":
            first = SourceModel.load(members[0])
            self.shared: nn.Module = first.predictor
            for member in members:
                self.estimators.append(SourceModel.load(member, first).network.estimator)
        else:
            first = EncoderModel.load(members[0]).merged()
            self.shared = first.network
        self.encode, self.tokenizer = first.encode, first.tokenizer
        self.by_sentence = first.by_sentence
        self._labels: list[Any] = [member.description.label for member in members]
        networks = list(self.estimators) or [self.shared]
        self.heads: list[list[str]] = [list(cast(WithHeads, one).heads) for one in networks]
        self.head_shares: dict[str, dict[int, float]] = {}

    def forward(self, batch: Inputs, pooling: _WordPooling) -> Outputs:
        outputs = [self.shared(batch)]
        if isinstance(batch, Pairs):
            outputs = [estimator(outputs[0], batch.target_layout) for estimator in self.estimators]
        features = torch.zeros(len(outputs[0]["score"]), len(outputs), 3, dtype=torch.float64)
        for n, (label, output) in enumerate(zip(self._labels, outputs, strict=True)):
            features[:, n, 0] = label.to_score(output["score"].cpu().double())
            if n in self.head_shares.get("words", ()):
                features[:, n, 1] = pooling.bad_shares(output["words"], len(features)).cpu()
            if "risk" in output:
                features[:, n, 2:] = output["risk"].cpu()
        summed = {"features": features}
        for name, shares in self.head_shares.items():
            logits = torch.stack([share * outputs[n][name] for n, share in shares.items()]).sum(0)
            if HEADS[name].per_token:
                missing = _NO_ERROR if name in ("words", "source_words") else 0
                logits = pooling(logits, missing, has_gaps=name == "words")
            summed[name] = logits
        return summed

    def of_segments(self, parts: Parts, features: Floats) -> Iterator[Floats]:
        """Each member's score and share of bad words, [segments, 2], from the parts' features."""
        by_member = features.swapaxes(0, 1)
        for label, heads, own in zip(self._labels, self.heads, by_member, strict=True):
            scores = parts.scores(own[:, 0], own[:, 2:] if "risk" in heads else None, label)
            yield np.column_stack([scores, parts.means(own[:, 1])])


def sharing(members: Sequence[ModelFolder]) -> list[list[int]]:
    """The members' indices, grouped by the forward pass that they share."""
    indices: dict[object, list[int]] = defaultdict(list)
    for index, member in enumerate(members):
        files = member.description.files
        shared = files.get(PREDICTOR_FILE), files.get(TOKENIZER_FILE)
        indices[shared if all(shared) else index].append(index)
    return list(indices.values())


@dataclass(frozen=True)
class _GroupInputs(Inputs):
    groups: list[int]  # The numbers of the groups that it is for.
    parts: tuple[Inputs, ...]
    poolings: tuple[_WordPooling, ...]  # For each group. It is empty if that marks no words.

    @property
    def layouts(self) -> list[Layout]:
        return [layout for part in self.parts for layout in part.layouts]


class _EncodedForGroups:
    """Pairs as each group reads them. If any marks words, the words stand in for the tokens.

    The `sources` are empty unless a member marks their words.
    """

    def __init__(
        self,
        groups: list[int],
        parts: Sequence[Encoded],
        sources: Sequence[str],
        translations: Sequence[str],
        marking: Sequence[bool],
    ) -> None:
        self._groups, self._parts, self._marking = groups, parts, marking
        self._sources, self._translations = sources, translations
        first, second = np.max([part.lengths for part in parts], axis=0)
        if any(marking):
            words = self.offsets(np.arange(len(translations))).lengths
            # Per-token outputs go by the second length, and batching by the sum, which stays.
            first, second = (first + second - words).clip(0), words
        self.lengths = first, second
        self.too_long: list[bool] = np.any([part.too_long for part in parts], axis=0).tolist()

    def _words(self, rows: Iterable[int]) -> Iterator[tuple[list[Offsets], list[Offsets]]]:
        for row in rows:
            yield spans.words(self._sources[row]), spans.words(self._translations[row])

    def offsets(self, rows: Ints) -> Ragged:
        padded = ([(0, 0)] * len(source) + own + [(0, 0)] for source, own in self._words(rows))
        return Ragged.of_arrays(list(map(np.array, padded)))

    def source_offsets(self, rows: Ints) -> Ragged:
        padded = (own + [(0, 0)] * (len(translation) + 1) for own, translation in self._words(rows))
        return Ragged.of_arrays(list(map(np.array, padded)))

    def batch(self, rows: Ints) -> _GroupInputs:
        poolings = (
            _WordPooling.of(part, self._sources, self._translations, rows if marks else rows[:0])
            for part, marks in zip(self._parts, self._marking, strict=True)
        )
        batches = (part.batch(rows) for part in self._parts)
        return _GroupInputs(self._groups, tuple(batches), tuple(poolings))


class _Network(nn.Module):
    """Runs the groups that a batch is for, and adds up their heads' logits."""

    def __init__(self, groups: Iterable[MemberGroup]) -> None:
        super().__init__()
        self.groups: Any = nn.ModuleList(groups)

    def forward(self, batch: _GroupInputs) -> Outputs:
        inputs = zip(batch.groups, batch.parts, batch.poolings, strict=True)
        outputs = [self.groups[number](part, pooling) for number, part, pooling in inputs]
        summed = {"features": torch.cat([own.pop("features") for own in outputs], 1)}
        for own in outputs:
            for name, logits in own.items():
                summed[name] = summed.get(name, 0) + logits
        return summed


@dataclass(frozen=True)
class _Reading:
    """Groups that get the same parts of a segment, by their numbers in the network."""

    groups: Mapping[int, MemberGroup]

    @property
    def by_sentence(self) -> bool:
        return all(group.by_sentence for group in self.groups.values())

    @property
    def heads(self) -> list[str]:
        shared = {name for group in self.groups.values() for name in group.head_shares}
        return [name for name in HEADS if name in shared]

    def share_heads(self, weights: Sequence[Sequence[Weights]]) -> None:
        """Give each member a share in each head that follows the size of its weights, by group."""
        sized = [
            (group, member, max(0, own.score) + abs(own.bad_words))
            for number, group in self.groups.items()
            for member, own in enumerate(weights[number])
        ]
        for name in HEADS:
            having = [(g, n, size) for g, n, size in sized if name in g.heads[n] and size > 0]
            total = sum(size for _, _, size in having)
            for group, member, size in having:
                group.head_shares.setdefault(name, {})[member] = size / total

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> _EncodedForGroups:
        parts = [group.encode(sources, translations) for group in self.groups.values()]
        marking = ["words" in group.head_shares for group in self.groups.values()]
        marked_sources = sources if "source_words" in self.heads else [""] * len(sources)
        return _EncodedForGroups([*self.groups], parts, marked_sources, translations, marking)


@dataclass(frozen=True)
class Ensemble:
    """A loaded ensemble. It is its own `Vocabulary`: the characters that all members cover.

    The network runs once for each of its `readings`, of which the first gives the heads.
    """

    network: _Network
    label: Label | None  # Its offset is the intercept.
    readings: list[_Reading]
    members: list[list[int]]  # The indices of each group's members.
    weights: Sequence[Weights]
    by_lang_pair: Mapping[str, LangPairWeights] = field(default_factory=dict)

    @classmethod
    def load(cls, stored: ModelFolder) -> Self:
        shared = cls.of(list(weighted_members(stored)), stored.description.label)
        architecture = Architecture.model_validate(stored.description.architecture)
        return replace(shared, by_lang_pair=architecture.by_lang_pair)

    @classmethod
    def of(cls, weighted: Weighted, label: Label | None) -> Self:
        folders, weights = zip(*weighted, strict=True)
        members = sharing(folders)
        network = _Network(MemberGroup([folders[index] for index in own]) for own in members)
        alike: dict[bool, dict[int, MemberGroup]] = defaultdict(dict)
        for number, group in enumerate(network.groups):
            alike[group.by_sentence][number] = group
        readings = list(map(_Reading, alike.values()))
        for reading in readings:
            reading.share_heads([[weights[index] for index in own] for own in members])
        readings.sort(key=lambda one: (len(one.heads), one.by_sentence), reverse=True)
        return cls(network.eval(), label, readings, members, weights)

    def features(self, read: Sequence[tuple[Parts, Mapping[str, Floats]]]) -> Floats:
        """[segments, members, 2], from each reading's parts and the network's outputs for them."""
        found: dict[int, Floats] = {}
        for reading, (parts, outputs) in zip(self.readings, read, strict=True):
            ends = np.cumsum([len(self.members[number]) for number in reading.groups])
            by_group = np.split(outputs["features"], ends[:-1], axis=1)
            for (number, group), own in zip(reading.groups.items(), by_group, strict=True):
                found.update(zip(self.members[number], group.of_segments(parts, own), strict=True))
        return np.stack([found[index] for index in sorted(found)], axis=1)

    def scores(self, features: Floats, lang_pairs: Sequence[str]) -> Floats:
        """The scores of rows in these language pairs, if those are known, by their own weights."""
        assert self.label
        scores = self.label.offset + (features * self.weights).sum((1, 2))
        for pair in self.by_lang_pair.keys() & lang_pairs:
            own, rows = self.by_lang_pair[pair], np.array(lang_pairs) == pair
            scores[rows] = own.intercept + (features[rows] * own.weights).sum((1, 2))
        return self.label.clipped(scores)

    @property
    def heads(self) -> list[str]:
        return self.readings[0].heads

    @property
    def tokenizer(self) -> Self:
        return self

    @property
    def by_sentence(self) -> bool:
        return self.readings[0].by_sentence

    def covers(self, character: str) -> bool:
        return all(group.tokenizer.covers(character) for group in self.network.groups)

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> _EncodedForGroups:
        """The same pairs for all members, however they would split them."""
        return _Reading(dict(enumerate(self.network.groups))).encode(sources, translations)

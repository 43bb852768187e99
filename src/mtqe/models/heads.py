"""A network's named outputs, and its optional heads with their targets.

A head is a module in `HEADS`. Its name is that of its output, of its weights in a model folder,
and of its switch in the stored architecture.
"""

from collections.abc import Collection, Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.labels.labelled import LabelledPairs
from mtqe.texts import spans

# `score` has a number for each pair. A head's output has a row for each pair, or for each token.
Outputs = dict[str, Tensor]
Floats = NDArray[np.floating]
UNLABELLED = -1  # A target that adds nothing to the loss.
# What a token can be marked for: its word is wrong, something is missing before it, or it is a word
# of the source that the translation leaves out. The first two are the word head's columns.
WORD, GAP, SOURCE_WORD = 0, 1, 2


class Mark(NamedTuple):
    """An error's label on one token."""

    token: int
    column: int  # `WORD`, `GAP` or `SOURCE_WORD`.
    span: spans.Span


class ErrorLabels(NamedTuple):
    """What is known about the errors of some pairs, whose tokens lie end to end.

    Both stages of training describe their rows in this way, and each head makes its targets of it.
    """

    known: NDArray[np.bool_]  # [tokens, 3]: whether a token has a label in each column.
    marks: list[Mark]
    major_errors: Floats  # [pairs]: how likely each is to have a major error, or NaN if unknown.

    def marked(self, *columns: int) -> NDArray[np.int8]:
        """[tokens, columns]: 1 where a token is marked, 0 where it is not, or `UNLABELLED`."""
        targets = np.where(self.known[:, columns], 0, UNLABELLED).astype(np.int8)
        for number, column in enumerate(columns):
            targets[[mark.token for mark in self.marks if mark.column == column], number] = 1
        return targets


class Head(nn.Linear):
    """A binary classifier of each token or, without `per_token`, of the whole pair."""

    per_token: ClassVar[bool]
    initial_bias: ClassVar[tuple[float, ...]]  # For each output, roughly the log-odds of a yes.
    needs_severities: ClassVar[bool] = False  # Whether it learns how severe errors are.
    needs_categories: ClassVar[bool] = False  # Whether it learns of what kind they are.

    def __init__(self, width: int) -> None:
        super().__init__(width, len(self.initial_bias))
        nn.init.zeros_(self.weight)
        self.bias.data = torch.tensor(self.initial_bias)

    def forward(self, states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return super().forward(F.layer_norm(states.float(), states.shape[1:]))

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        """Whether fine-tuning on these rows can train this head."""
        raise NotImplementedError

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[Any]:
        """The targets for `loss`: a row for each token or pair, with `UNLABELLED` if unknown."""
        raise NotImplementedError

    @staticmethod
    def loss(logits: Tensor, targets: Tensor) -> Tensor:
        """The cross-entropy, summed over the targets that are labelled."""
        known = (targets != UNLABELLED).float()
        return F.binary_cross_entropy_with_logits(logits, targets * known, known, reduction="sum")


class WordHead(Head):
    """Two logits for each token: that its word is wrong, and that something is missing before it.

    The closing token has the logit of the last gap.
    """

    per_token = True
    initial_bias = (-1.5, -3.5)

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        return rows.has_spans

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.int8]:
        return labels.marked(WORD, GAP)


class SeverityHead(Head):
    """One logit for each token: that an error in its word, or in the gap before it, is major."""

    per_token = True
    needs_severities = True
    initial_bias = (0.0,)

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        return any(span.severity for errors in rows.spans for span in errors or ())

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.int8]:
        targets = np.full((len(labels.known), 1), UNLABELLED, np.int8)
        targets[[mark.token for mark in labels.marks if mark.span.severity == "minor"]] = 0
        targets[[mark.token for mark in labels.marks if mark.span.severity == "major"]] = 1
        return targets


class RiskHead(Head):
    """One logit for each pair: that the translation has a major or critical error."""

    per_token = False
    needs_severities = True
    initial_bias = (-0.5,)

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        known = rows.major_errors[~np.isnan(rows.major_errors)]
        return len(set(known)) > 1

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.float32]:
        return np.nan_to_num(labels.major_errors, nan=UNLABELLED).astype(np.float32)[:, None]


class CategoryHead(Head):
    """For each token, a logit for each of `CATEGORIES`: that its word's error is of that kind."""

    per_token = True
    needs_categories = True
    initial_bias = tuple(0.0 if name == "mistranslation" else -2.0 for name in spans.CATEGORIES)

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        return any(span.category for errors in rows.spans for span in errors or ())

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.int8]:
        targets = np.full((len(labels.known), len(spans.CATEGORIES)), UNLABELLED, np.int8)
        marks = [mark for mark in labels.marks if mark.column == WORD and mark.span.category]
        targets[[mark.token for mark in marks]] = 0
        for number, category in enumerate(spans.CATEGORIES):
            targets[[mark.token for mark in marks if mark.span.category == category], number] = 1
        return targets


class SourceWordHead(Head):
    """One logit for each token of the source: that the translation leaves its word out."""

    per_token = True
    needs_categories = True
    initial_bias = (-3.5,)

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        return rows.has_spans and any(rows.source_spans)

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.int8]:
        return labels.marked(SOURCE_WORD)


HEADS = {
    "words": WordHead,
    "severity": SeverityHead,
    "risk": RiskHead,
    "category": CategoryHead,
    "source_words": SourceWordHead,
}


class HeadSwitches(Settings):
    """The part of a stored architecture that says which heads the network has."""

    words: bool = False
    severity: bool = False
    risk: bool = False
    category: bool = False
    source_words: bool = False

    @property
    def heads(self) -> list[str]:
        return [name for name in HEADS if getattr(self, name)]


class WithHeads(nn.Module):
    """A scoring network that can take optional heads on its states, which are `width` wide."""

    width: int

    @property
    def heads(self) -> dict[str, Head]:
        return {name: child for name, child in self.named_children() if isinstance(child, Head)}

    @property
    def head_switches(self) -> dict[str, bool]:
        return {name: name in self.heads for name in HEADS}

    def set_heads(self, names: Collection[str]) -> None:
        """Add the named heads that it lacks, and drop all others."""
        for name, head_class in HEADS.items():
            if name in names and name not in self.heads:
                self.add_module(name, head_class(self.width))
            elif name in self.heads and name not in names:
                delattr(self, name)

    def head_outputs(self, pooled: Tensor, tokens: Tensor) -> Outputs:
        return {
            name: head(tokens if head.per_token else pooled) for name, head in self.heads.items()
        }


def concatenated(batches: Iterable[Outputs]) -> Outputs:
    parts = list(batches)
    return {name: torch.cat([outputs[name] for outputs in parts]) for name in parts[0]}

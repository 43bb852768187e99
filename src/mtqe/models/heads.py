"""A network's named outputs, its optional heads, and the word head's token-word alignment.

A head is a module in `HEADS`. Its name is that of its output, of its weights in a model folder,
and of its switch in the stored architecture.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.labels.labelled import LabelledPairs
from mtqe.texts import spans
from mtqe.texts.ragged import Ints

# `score` has a number for each pair. A head's output has a row for each pair, or for each token.
Outputs = dict[str, Tensor]
Floats = NDArray[np.floating]
UNLABELLED = -1  # A target that adds nothing to the loss.
WORD, GAP = 0, 1  # The columns of the word head's logits.


class Mark(NamedTuple):
    """An error's label on one token."""

    token: int
    column: int  # `WORD` if the token is wrong, or `GAP` if something is missing before it.
    span: spans.Span


class ErrorLabels(NamedTuple):
    """What is known about the errors of some pairs, whose tokens lie end to end.

    Both stages of training describe their rows in this way, and each head makes its targets of it.
    """

    known: NDArray[np.bool_]  # [tokens, 2]: whether a token's word and its gap have a label.
    marks: list[Mark]
    major_errors: Floats  # [pairs]: how likely each is to have a major error, or NaN if unknown.


class Head(nn.Linear):
    """A binary classifier of each token or, without `per_token`, of the whole pair."""

    per_token: ClassVar[bool]
    needs_severities: ClassVar[bool] = False  # Whether it learns how severe errors are.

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

    def __init__(self, width: int) -> None:
        super().__init__(width, 2)
        nn.init.zeros_(self.weight)
        self.bias.data = torch.tensor([-1.5, -3.5])  # Roughly the log-odds of the two errors.

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        return rows.has_spans

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.int8]:
        targets = np.where(labels.known, 0, UNLABELLED).astype(np.int8)
        targets[[mark.token for mark in labels.marks], [mark.column for mark in labels.marks]] = 1
        return targets


class SeverityHead(Head):
    """One logit for each token: that an error in its word, or in the gap before it, is major."""

    per_token = True
    needs_severities = True

    def __init__(self, width: int) -> None:
        super().__init__(width, 1)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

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

    def __init__(self, width: int) -> None:
        super().__init__(width, 1)
        nn.init.zeros_(self.weight)
        nn.init.constant_(self.bias, -0.5)

    @staticmethod
    def has_labels_in(rows: LabelledPairs) -> bool:
        known = rows.major_errors[~np.isnan(rows.major_errors)]
        return len(set(known)) > 1

    @staticmethod
    def targets(labels: ErrorLabels) -> NDArray[np.float32]:
        return np.nan_to_num(labels.major_errors, nan=UNLABELLED).astype(np.float32)[:, None]


HEADS = {"words": WordHead, "severity": SeverityHead, "risk": RiskHead}


class HeadSwitches(Settings):
    """The part of a stored architecture that says which heads the network has."""

    words: bool = False
    severity: bool = False
    risk: bool = False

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


def align(
    text: str, offsets: Ints, first: int = 0, last: int | None = None
) -> tuple[list[spans.Offsets], list[list[int]], list[int]]:
    """Return the words, each word's tokens, and each gap's token. A gap inside a token has none.

    `offsets` has each token's start and end in the text. Only `text[first:last]` is aligned.
    """
    token_at, last = [UNLABELLED] * len(text), len(text) if last is None else last
    inside = np.flatnonzero((offsets[:, 1] > first) & (offsets[:, 0] < last))
    for token, (start, end) in zip(inside.tolist(), offsets[inside].tolist(), strict=True):
        token_at[start:end] = [token] * (end - start)
    words = spans.words(text, first, last)
    word_tokens = [sorted(set(token_at[start:end]) - {UNLABELLED}) for start, end in words]
    gaps = [
        tokens[0] if tokens and tokens[0] not in before else UNLABELLED
        for before, tokens in zip([[], *word_tokens], word_tokens, strict=False)
    ]
    return words, word_tokens, [*gaps, len(offsets) - 1]


def _interleaved(word_tokens: list[list[int]], gaps: list[int], logits: Floats) -> list[float]:
    """`logits` has a column for words and one for gaps, or a single one for both."""
    word_column, gap_column = logits[:, 0].tolist(), logits[:, -1].tolist()
    values = [-np.inf] * (2 * len(word_tokens) + 1)
    values[::2] = [-np.inf if token == UNLABELLED else gap_column[token] for token in gaps]
    values[1::2] = [
        sum(map(word_column.__getitem__, tokens)) / len(tokens) if tokens else -np.inf
        for tokens in word_tokens
    ]
    return values


def word_logits(
    text: str, offsets: Ints, logits: Floats
) -> tuple[Sequence[spans.Offsets], list[float]]:
    """Return the words, and logits in the order gap, word, gap and so on."""
    words, word_tokens, gaps = align(text, offsets)
    return words, _interleaved(word_tokens, gaps, logits)


def _marked_stretch(text: str, offsets: Ints, logits: Floats) -> tuple[int, int]:
    """The part of the text, between spaces, in which any token or gap has a logit above 0."""
    is_marked = (logits[:, WORD] > 0) | (logits[:, GAP] > 0)
    marked = [(s, e) for s, e in offsets[is_marked].tolist() if e]
    if logits[-1, GAP] > 0:
        marked.append((max(0, len(text.rstrip()) - 1), len(text)))
    if not marked:
        return 0, 0
    end = text.find(" ", marked[-1][1] + 1)
    return text.rfind(" ", 0, marked[0][0]) + 1, len(text) if end < 0 else end


def error_spans(text: str, offsets: Ints, outputs: Mapping[str, Floats]) -> spans.Spans:
    """The errors in a text, from the logits that each per-token head gave for its tokens.

    They are the words and gaps with logits above 0. A span's severity is the mean of its words'.
    """
    logits = outputs["words"]
    words, word_tokens, gaps = align(text, offsets, *_marked_stretch(text, offsets, logits))
    found = spans.from_marks(words, [v > 0 for v in _interleaved(word_tokens, gaps, logits)])
    if "severity" not in outputs:
        return found
    severities = _interleaved(word_tokens, gaps, outputs["severity"])
    graded = []
    for span in found:
        total = sum(compress(severities, spans.to_marks(words, [span])))
        graded.append(spans.Span(span.start, span.end, "major" if total > 0 else "minor"))
    return tuple(graded)

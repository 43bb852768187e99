"""A network's named outputs, and the optional heads that give all of them but the score.

A head is a module in `HEADS`. Its name is that of its output, of its weights in a model folder,
and of its switch in the stored architecture.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data import spans
from mtqe.data.ragged import Ints

# `score` has a number for each pair. A head's output has a row for each pair, or for each token.
Outputs = dict[str, Tensor]
UNLABELLED = -1  # A target that adds nothing to the loss.
WORD, GAP = 0, 1  # The columns of the word head's logits.


class Head(nn.Linear):
    """Yes-or-no predictions about each token or, without `per_token`, about the whole pair."""

    per_token: ClassVar[bool]

    def forward(self, states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return super().forward(F.layer_norm(states.float(), states.shape[1:]))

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
        self.bias.data = torch.tensor([-1.5, -3.5])  # About how rare the two are.


HEADS = {"words": WordHead}


class HeadSwitches(Settings):
    """The part of a stored architecture that says which heads the network has."""

    words: bool = False

    @property
    def heads(self) -> list[str]:
        return [name for name in HEADS if getattr(self, name)]


class WithHeads(nn.Module):
    """A network that scores, and that can be given heads on its states of this `width`."""

    width: int

    @property
    def heads(self) -> dict[str, Head]:
        return {name: one for name, one in self.named_children() if isinstance(one, Head)}

    @property
    def head_switches(self) -> dict[str, bool]:
        return {name: name in self.heads for name in HEADS}

    def set_heads(self, names: Collection[str]) -> None:
        """Add the named heads that it lacks, and drop all others."""
        for name, kind in HEADS.items():
            if name in names and name not in self.heads:
                self.add_module(name, kind(self.width))
            elif name in self.heads and name not in names:
                delattr(self, name)

    def head_outputs(self, pooled: Tensor, tokens: Tensor) -> Outputs:
        return {name: one(tokens if one.per_token else pooled) for name, one in self.heads.items()}


def concatenated(batches: Iterable[Outputs]) -> Outputs:
    each = list(batches)
    return {name: torch.cat([outputs[name] for outputs in each]) for name in each[0]}


def _tokens(text: str, offsets: Ints) -> tuple[list[spans.Span], list[list[int]], list[int]]:
    """The words, the tokens of each, and the token for each gap. A gap inside a token has none.

    `offsets` has each token's start and end in the text.
    """
    owners = [UNLABELLED] * len(text)
    for token, (start, end) in enumerate(offsets.tolist()):
        owners[start:end] = [token] * (end - start)
    words = spans.words(text)
    own = [sorted(set(owners[start:end]) - {UNLABELLED}) for start, end in words]
    gaps = [
        tokens[0] if tokens and tokens[0] not in before else UNLABELLED
        for before, tokens in zip([[], *own], own, strict=False)
    ]
    return words, own, [*gaps, len(offsets) - 1]


def token_targets(text: str, offsets: Ints, wrong: spans.Spans) -> NDArray[np.int8]:
    """The word head's targets, [tokens, 2]: 1 for bad, 0 for good, or `UNLABELLED`."""
    words, own, gaps = _tokens(text, offsets)
    marks, found = spans.to_marks(words, wrong), np.full((len(offsets), 2), UNLABELLED, np.int8)
    for tokens, bad in zip(own, marks[1::2], strict=True):
        for token in tokens:
            found[token, WORD] = max(found[token, WORD], bad)
    for token, bad in zip(gaps, marks[::2], strict=True):
        if token != UNLABELLED:
            found[token, GAP] = bad
    return found


def word_logits(
    text: str, offsets: Ints, logits: NDArray[np.floating]
) -> tuple[Sequence[spans.Span], list[float]]:
    """The words, and a logit for a gap, a word, a gap and so on. Above 0 means bad."""
    words, own, gaps = _tokens(text, offsets)
    of_words, of_gaps = logits.T.tolist()
    found = [-np.inf] * (2 * len(words) + 1)
    found[::2] = [-np.inf if token == UNLABELLED else of_gaps[token] for token in gaps]
    found[1::2] = [sum(of_words[t] for t in one) / len(one) if one else -np.inf for one in own]
    return words, found

"""What a network outputs, and the word-level head."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from mtqe.data import spans
from mtqe.data.ragged import Ints

UNLABELLED = -1
WORD, GAP = 0, 1


def _tokens(text: str, places: Ints) -> tuple[list[spans.Span], list[list[int]], list[int]]:
    """The words, the tokens of each, and the token for each gap. A gap inside one has none."""
    owners = [UNLABELLED] * len(text)
    for token, (start, end) in enumerate(places.tolist()):
        owners[start:end] = [token] * (end - start)
    words = spans.words(text)
    own = [sorted(set(owners[start:end]) - {UNLABELLED}) for start, end in words]
    gaps = [
        tokens[0] if tokens and tokens[0] not in before else UNLABELLED
        for before, tokens in zip([[], *own], own, strict=False)
    ]
    return words, own, [*gaps, len(places) - 1]


def token_targets(text: str, places: Ints, wrong: spans.Spans) -> NDArray[np.int8]:
    """[tokens, 2]: 1 for bad, 0 for good, or unknown."""
    words, own, gaps = _tokens(text, places)
    marks, found = spans.to_marks(words, wrong), np.full((len(places), 2), UNLABELLED, np.int8)
    for tokens, bad in zip(own, marks[1::2], strict=True):
        for token in tokens:
            found[token, WORD] = max(found[token, WORD], bad)
    for token, bad in zip(gaps, marks[::2], strict=True):
        if token != UNLABELLED:
            found[token, GAP] = bad
    return found


def word_logits(
    text: str, places: Ints, logits: NDArray[np.floating]
) -> tuple[Sequence[spans.Span], list[float]]:
    """The words, and a logit for a gap, a word, a gap and so on. Above 0 means bad."""
    words, own, gaps = _tokens(text, places)
    of_words, of_gaps = logits.T.tolist()
    found = [-np.inf] * (2 * len(words) + 1)
    found[::2] = [-np.inf if token == UNLABELLED else of_gaps[token] for token in gaps]
    found[1::2] = [sum(of_words[t] for t in one) / len(one) if one else -np.inf for one in own]
    return words, found


Outputs = Tensor | tuple[Tensor, Tensor]  # For each pair and, if words are asked for, each token.


class WordHead(nn.Linear):
    """From each token's state to its two logits, which `mtqe.models.heads` describes."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 2)
        nn.init.zeros_(self.weight)
        self.bias.data = torch.tensor([-1.5, -3.5])  # About how rare the two are.

    def forward(self, states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return super().forward(F.layer_norm(states.float(), states.shape[1:]))

"""The predictor: it predicts each token of a translation from the source and the other tokens.

The three objectives are those of Figure 2 in Zhou, Zhang and Hu (2019). A sentence's closing
boundary token is predicted like any other, which is how a translation that stops early shows.
Logits are computed a few rows at a time, so that they never all exist at once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data.ragged import Ints, Ragged, by_token_budget
from mtqe.models.batches import INFERENCE_TOKENS, Inputs, Layout
from mtqe.models.layers import Layer, Stack, for_products, sinusoids
from mtqe.models.source.tokenizer import MASK


@dataclass(frozen=True)
class Pairs(Inputs):
    """Sources and their translations. Every sentence ends with the tokenizer's boundary token."""

    source: Tensor
    target: Tensor
    source_layout: Layout
    target_layout: Layout

    @classmethod
    def of(cls, sources: Ragged, targets: Ragged) -> Self:
        return cls(
            torch.from_numpy(sources.values.astype(np.int64)),
            torch.from_numpy(targets.values.astype(np.int64)),
            Layout.of(sources.lengths),
            Layout.of(targets.lengths),
        )

    @property
    def layouts(self) -> list[Layout]:
        return [self.source_layout, self.target_layout]


def sorted_batches(sources: Ragged, targets: Ragged) -> Iterator[tuple[Ints, Pairs]]:
    """All the pairs, for inference, in batches of like length. Each comes with its row numbers."""
    for rows in by_token_budget(sources.lengths, targets.lengths, INFERENCE_TOKENS):
        yield rows, Pairs.of(sources.take(rows), targets.take(rows))


# Numbers of logits: enough to repay reading the weights, and few enough to stay in a CPU's cache.
CHUNK = 2**26
CACHED = 2**19

Differentiate = Callable[[Tensor, Tensor, float], Tensor]


def _slices(rows: int, logits: int, vocabulary: int, fewest: int = 1) -> Iterator[slice]:
    count = -(-rows // max(fewest, logits // vocabulary))
    return (slice(rows * n // count, rows * (n + 1) // count) for n in range(count))


def _differentiate(logits: Tensor, wanted: Tensor, smoothing: float) -> Tensor:
    """Give the summed loss, and overwrite the logits with its gradient."""
    wide, spread = logits.float(), smoothing / logits.shape[1]
    probabilities = wide.softmax(1)
    own = probabilities.gather(1, wanted)
    losses = -own.clamp(min=torch.finfo(own.dtype).tiny).log()
    if smoothing:
        losses += smoothing * (wide.gather(1, wanted) - wide.mean(1, keepdim=True))
        probabilities -= spread
    logits.copy_(probabilities).scatter_(1, wanted, (own + smoothing - spread - 1).to(logits.dtype))
    return losses.sum()


def _differentiate_in_cache(logits: Tensor, wanted: Tensor, smoothing: float) -> Tensor:
    parts = _slices(len(logits), CACHED if logits.is_cpu else CHUNK, logits.shape[1])
    return torch.stack([_differentiate(logits[at], wanted[at], smoothing) for at in parts]).sum()


@cache
def _differentiate_compiled() -> Differentiate:
    return torch.compile(_differentiate, dynamic=True)


class _CrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradients while its logits are at hand, so none is kept or made twice."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        differentiate: Differentiate,
    ) -> Tensor:
        d_states, d_weight, d_bias = map(torch.zeros_like, (states, weight, bias))
        states, weight, bias = map(for_products, (states, weight, bias))
        loss = states.new_zeros((), dtype=torch.float32)
        for rows in _slices(len(states), CHUNK, len(weight)):
            logits = F.linear(states[rows], weight, bias)
            loss += differentiate(logits, labels[rows, None], smoothing)
            d_states[rows] = logits @ weight
            d_weight += logits.T @ states[rows]
            d_bias += logits.sum(0, dtype=logits.dtype)  # Unasked, autocast would widen a copy.
        ctx.save_for_backward(d_states, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss for gradient in ctx.saved_tensors), None, None, None


def cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, compiled: bool
) -> Tensor:
    """The summed, label-smoothed cross-entropy of `linear(states, weight, bias)`."""
    differentiate = _differentiate_compiled() if compiled else _differentiate_in_cache
    return _CrossEntropy.apply(states, weight, bias, labels, smoothing, differentiate)


def mismatch(states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    """The four mismatch features of each token, [tokens, 4].

    They are its log-probability, the best log-probability, their difference, and whether the token
    is the best one.
    """
    features = []
    for rows in _slices(len(states), CACHED if states.is_cpu else CHUNK, len(weight), fewest=256):
        log_p = F.linear(states[rows], weight, bias).log_softmax(1, dtype=torch.float32)
        own, best = log_p.gather(1, labels[rows, None])[:, 0], log_p.amax(1)
        features.append(torch.stack([own, best, own - best, (own == best).float()], dim=1))
    return torch.cat(features)


MISMATCH_FEATURES = 4


class PredictorSettings(Settings):
    objective: Literal["source", "expert", "masked"] = "source"
    layers: PositiveInt = 2
    heads: PositiveInt = 8
    width: int = Field(default=512, gt=0, multiple_of=4)
    ff_width: PositiveInt = 2048
    dropout: float = Field(default=0.1, ge=0, lt=1)
    mask_every: int = Field(default=4, ge=2)

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        return self

    @property
    def guesses(self) -> int:
        """How many predictions are made of each token."""
        return 2 if self.objective == "source" else 1


class Predictor(nn.Module):
    """One embedding table serves the source, the target and the output."""

    def __init__(self, settings: PredictorSettings, vocab_size: int) -> None:
        super().__init__()
        self.settings, self._compiled = settings, False
        width = settings.width
        size = settings.layers, width, settings.heads, settings.ff_width, settings.dropout
        # Owned here, not by a child, so that ZeRO-3 keeps them whole for all of `forward`.
        self.embedding = nn.Parameter(torch.randn(vocab_size, width) * 0.5 * width**-0.5)
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))
        self.encoder = Stack(*size)
        if settings.objective == "masked":
            self.decoder = Stack(*size, cross=True)
        else:
            self.forward_decoder = Stack(*size, cross=True, causal=True)
            self.backward_decoder = Stack(*size, cross=True, causal=True)
            # A decoder's state starts out near its input, so with one table it would begin by
            # predicting that input again. Alternating signs cancel the likeness.
            for decoder in (self.forward_decoder, self.backward_decoder):
                decoder.norm.weight.data[::2] = -1
        if settings.objective == "expert":
            self.merge = nn.Sequential(
                nn.Linear(2 * width, width, bias=False), nn.GELU(), nn.LayerNorm(width)
            )

    def compile_parts(self) -> None:
        """The layers share two graphs, whose sizes are symbols: no batch compiles them again."""
        self._compiled = True
        for module in self.modules():
            if isinstance(module, Layer):
                module.compile(dynamic=True)

    @property
    def quality_width(self) -> int:
        states = 1 if self.settings.objective == "masked" else 2
        return (states + 2) * self.settings.width + self.settings.guesses * MISMATCH_FEATURES

    def forward(
        self, pairs: Pairs, *, smoothing: float | None = None, masked: Tensor | None = None
    ) -> Tensor:
        """Each target token's quality vector or, given a label `smoothing`, the summed loss.

        The masked objective's loss also needs the indices of the tokens to hide, `masked`. These
        are one method because ZeRO-3 gathers weights only around `forward`.
        """
        source = self._encode(pairs)
        if smoothing is None:
            return self._quality(pairs, source)
        if masked is None:
            states = torch.cat(self._predicting(self._both_sides(pairs, source)))
            labels = pairs.target.repeat(self.settings.guesses)
        else:
            states, labels = self._fill(pairs, source, masked), pairs.target[masked]
        output = self.embedding, self.output_bias
        return cross_entropy(states, *output, labels, smoothing, self._compiled)

    def _embed(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.embedding) * self.settings.width**0.5

    def _two_way_positions(self, layout: Layout) -> Tensor:
        # The backward decoder counts from the end, so it needs to know where that is in the source.
        half = self.settings.width // 2
        return torch.cat([sinusoids(layout.from_start, half), sinusoids(layout.from_end, half)], 1)

    def _encode(self, pairs: Pairs) -> tuple[Tensor, Layout]:
        layout = pairs.source_layout
        x = self._embed(pairs.source) + self._two_way_positions(layout)
        return for_products(self.encoder(x, layout)), layout

    def _both_sides(self, pairs: Pairs, source: tuple[Tensor, Layout]) -> list[Tensor]:
        """For each token, the state that has read all to its left, and all to its right."""
        layout = pairs.target_layout
        positions = sinusoids(layout.from_start, self.settings.width)
        # Rolling gives each token its predecessor, and each first token a boundary token.
        ahead = self._embed(pairs.target.roll(1)) + positions
        back = self._embed(pairs.target[layout.mirror].roll(1)) + positions
        return [
            self.forward_decoder(ahead, layout, source),
            self.backward_decoder(back, layout, source).index_select(0, layout.mirror),
        ]

    def _predicting(self, states: list[Tensor]) -> list[Tensor]:
        """The states that tokens are predicted from: each alone, or merged as in equation 2."""
        if self.settings.objective == "expert":
            return [self.merge(torch.cat(states, 1))]
        return states

    def _fill(self, pairs: Pairs, source: tuple[Tensor, Layout], masked: Tensor) -> Tensor:
        layout = pairs.target_layout
        x = self._embed(pairs.target.index_fill(0, masked, MASK)) + self._two_way_positions(layout)
        return self.decoder(x, layout, source).index_select(0, masked)

    def _fill_in_turns(self, pairs: Pairs, source: tuple[Tensor, Layout]) -> Tensor:
        """Each token's state from the one pass, of k, in which it is hidden."""
        turn = pairs.target_layout.from_start % self.settings.mask_every
        turns = [torch.nonzero(turn == k)[:, 0] for k in range(self.settings.mask_every)]
        states = torch.cat([self._fill(pairs, source, masked) for masked in turns])
        return states.index_select(0, torch.cat(turns).argsort())

    def _quality(self, pairs: Pairs, source: tuple[Tensor, Layout]) -> Tensor:
        """Equation 1: the states, the neighbours' embeddings, and last the mismatch features."""
        if self.settings.objective == "masked":
            states = [self._fill_in_turns(pairs, source)]
        else:
            states = self._both_sides(pairs, source)
        target, mirror = pairs.target, pairs.target_layout.mirror
        neighbours = [self._embed(target.roll(1)), self._embed(target[mirror].roll(1)[mirror])]
        features = [
            mismatch(guess, self.embedding, self.output_bias, target)
            for guess in self._predicting(states)
        ]
        return torch.cat([*states, *neighbours, *features], dim=1)

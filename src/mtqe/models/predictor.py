"""The predictor: it guesses each token of a translation from the source and the other tokens.

The three objectives are those of Figure 2 in Zhou, Zhang and Hu (2019). A sentence's closing
boundary token is predicted like any other, which is how a translation that stops early shows.
"""

from typing import Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data.batches import Layout, Pairs
from mtqe.data.tokenizer import MASK
from mtqe.models.layers import Layer, Stack, for_products, sinusoids
from mtqe.models.vocabulary import cross_entropy, mismatch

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

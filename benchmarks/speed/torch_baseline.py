"""The plain-torch baseline of pretraining.py: SOURCE built from `nn.Transformer`.

It has the predictor's sizes, its length-sorted batches, and dropout in the same places only.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtqe.models.batches import Layout
from mtqe.models.layers import sinusoids
from mtqe.models.source.predictor import Pairs, PredictorSettings

IGNORED = -100


def _transformer(settings: PredictorSettings) -> nn.Transformer:
    sizes = settings.width, settings.heads, settings.layers, settings.layers, settings.ff_width
    whole = nn.Transformer(*sizes, settings.dropout, batch_first=True, norm_first=True, bias=False)
    for module in whole.modules():
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
        if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout.p = 0.0
    return whole


def _padded(tokens: Tensor, layout: Layout, fill: int = 0) -> Tensor:
    return tokens.new_full(layout.real.shape, fill).masked_scatter(layout.real, tokens)


class PlainTransformer(nn.Module):
    def __init__(self, settings: PredictorSettings, vocabulary: int, smoothing: float) -> None:
        super().__init__()
        self.width, self.smoothing = settings.width, smoothing
        self.embedding = nn.Embedding(vocabulary, settings.width)
        nn.init.normal_(self.embedding.weight, std=0.5 * settings.width**-0.5)
        self.dropout = nn.Dropout(settings.dropout)
        self.encoder = _transformer(settings).encoder
        self.decoders = nn.ModuleList(_transformer(settings).decoder for _ in range(2))

    def _embed(self, tokens: Tensor) -> Tensor:
        positions = sinusoids(torch.arange(tokens.shape[1], device=tokens.device), self.width)
        return self.dropout(self.embedding(tokens) * self.width**0.5 + positions)

    def forward(self, pairs: Pairs) -> Tensor:
        layout, padding = pairs.target_layout, ~pairs.source_layout.real
        source = self._embed(_padded(pairs.source, pairs.source_layout))
        memory = self.encoder(source, src_key_padding_mask=padding)
        causal = nn.Transformer.generate_square_subsequent_mask(layout.real.shape[1], memory.device)
        losses = []
        both_ways = pairs.target, pairs.target[layout.mirror]
        for decoder, target in zip(self.decoders, both_ways, strict=True):
            inputs = self._embed(_padded(target.roll(1), layout))
            states = decoder(
                inputs, memory, causal, memory_key_padding_mask=padding, tgt_is_causal=True
            )
            logits = F.linear(states, self.embedding.weight).flatten(0, 1)
            labels = _padded(target, layout, IGNORED).flatten()
            losses.append(
                F.cross_entropy(logits, labels, reduction="sum", label_smoothing=self.smoothing)
            )
        return sum(losses)

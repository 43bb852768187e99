"""The estimator: it reads a translation's quality vectors and gives one number."""

from typing import Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data.batches import Layout
from mtqe.models.layers import Dropout, Stack, sinusoids
from mtqe.models.predictor import MISMATCH_FEATURES, Predictor
from mtqe.models.word_head import Outputs, WordHead


class EstimatorSettings(Settings):
    kind: Literal["source"] = "source"
    encoder: Literal["lstm", "transformer"] = "lstm"
    layers: PositiveInt = 1
    hidden: int = Field(default=128, gt=0, multiple_of=2)
    heads: PositiveInt = 4
    dropout: float = Field(default=0.3, ge=0, lt=1)

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.encoder == "transformer" and self.hidden % self.heads:
            raise ValueError(f"hidden {self.hidden} is not a multiple of heads {self.heads}")
        return self


class BiLSTM(nn.Module):
    """Two one-way LSTMs a layer, each with its padding at the end, where it changes nothing.

    Packed sequences would do the same several times more slowly on a CPU.
    """

    def __init__(self, layers: int, hidden: int, dropout: float) -> None:
        super().__init__()
        widths = [hidden] + [2 * hidden] * (layers - 1)
        self.ahead = nn.ModuleList(nn.LSTM(width, hidden, batch_first=True) for width in widths)
        self.back = nn.ModuleList(nn.LSTM(width, hidden, batch_first=True) for width in widths)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        def read(lstm: nn.Module, x: Tensor) -> Tensor:
            # Rounding errors pile up along a recurrence, so it stays in fp32.
            with (
                torch.autocast(x.device.type, enabled=False),
                torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
                # oneDNN keeps a kernel for each shape, so a long scoring job would keep growing.
                torch.backends.mkldnn.flags(self.training, allow_tf32=None),
            ):
                return layout.unpad(lstm(layout.pad(x.float()))[0])

        for ahead, back in zip(self.ahead, self.back, strict=True):
            from_left, from_right = read(ahead, x), read(back, x.index_select(0, layout.mirror))
            x = self.dropout(torch.cat([from_left, from_right.index_select(0, layout.mirror)], 1))
        return x


class Estimator(nn.Module):
    def __init__(self, settings: EstimatorSettings, predictor: Predictor) -> None:
        super().__init__()
        self.settings = settings
        hidden, mismatches = settings.hidden, predictor.settings.guesses * MISMATCH_FEATURES
        self.parts = [predictor.quality_width - mismatches, mismatches]
        self.dropout = Dropout(settings.dropout)
        # Apart, so that dropout and hundreds of other inputs do not drown the few strong ones.
        self.read_states = nn.Linear(self.parts[0], hidden)
        self.read_mismatch = nn.Linear(self.parts[1], hidden, bias=False)
        self.encoder: nn.Module
        if settings.encoder == "lstm":
            self.encoder = BiLSTM(settings.layers, hidden, settings.dropout)
            self.head = nn.Linear(2 * hidden, 1)
        else:
            self.encoder = Stack(
                settings.layers, hidden, settings.heads, 4 * hidden, settings.dropout
            )
            self.head = nn.Linear(hidden, 1)
        self.words: WordHead | None = None

    def mark_words(self, wanted: bool) -> None:
        self.words = (self.words or WordHead(self.head.in_features)) if wanted else None

    def forward(self, quality: Tensor, layout: Layout, words: bool = False) -> Outputs:
        """A standardised score for each sentence."""
        states, mismatch = quality.float().split(self.parts, dim=1)
        x = self.read_states(self.dropout(states)) + self.read_mismatch(mismatch)
        if self.settings.encoder == "transformer":
            x = x + sinusoids(layout.from_start, self.settings.hidden)
        x = self.encoder(x, layout).float()
        with torch.autocast(x.device.type, enabled=False):  # bf16 has only three digits.
            scores = self.head(layout.mean(x))[:, 0]
        return (scores, self.words(x)) if words and self.words else scores

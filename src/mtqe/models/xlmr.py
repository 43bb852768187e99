"""XLM-R over flat, unpadded batches. It gives what Hugging Face's does, from the same weights."""

import re
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mtqe.data.batches import Layout, Sequences
from mtqe.models.attention import attend
from mtqe.models.layers import Dropout

FAMILY = ("xlm-roberta", "roberta", "camembert")
# In bf16 a CPU compiles and keeps a kernel for each number of rows, so it gets few different ones.
ROW_MULTIPLE = 32

_RENAMED = {
    r"embeddings\.word_embeddings": "words",
    r"embeddings\.position_embeddings": "positions",
    r"embeddings\.token_type_embeddings": "segments",
    r"embeddings\.LayerNorm": "norm",
    r"encoder\.layer": "layers",
    r"attention\.self\.": "",
    r"attention\.output\.dense": "out",
    r"attention\.output\.LayerNorm": "attention_norm",
    r"intermediate\.dense": "ff_in",
    r"output\.dense": "ff_out",
    r"output\.LayerNorm": "ff_norm",
}


def covers(config: Mapping[str, Any]) -> bool:
    return (
        config["model_type"] in FAMILY
        and config["hidden_act"] == "gelu"
        and not config.get("is_decoder")
    )


def renamed(hugging_face: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Hugging Face's weights, under the names that they have here."""
    weights = {}
    for name, weight in hugging_face.items():
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        if not name.endswith(".key.bias"):
            weights[name] = weight
    return weights


def with_rows(x: Tensor, rows: int) -> Tensor:
    return x if len(x) == rows else F.pad(x, (0, 0, 0, rows - len(x)))


class Layer(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width, eps = config["hidden_size"], config["layer_norm_eps"]
        self.heads = config["num_attention_heads"]
        self.query, self.value, self.out = (nn.Linear(width, width) for _ in range(3))
        # Softmax cancels a key bias, so its gradient is rounding noise, which Adam would amplify.
        self.key = nn.Linear(width, width, bias=False)
        self.attention_norm = nn.LayerNorm(width, eps)
        self.ff_in = nn.Linear(width, config["intermediate_size"])
        self.ff_out = nn.Linear(config["intermediate_size"], width)
        self.ff_norm = nn.LayerNorm(width, eps)
        self.attention_dropout = nn.Dropout(config["attention_probs_dropout_prob"])
        self.dropout = Dropout(config["hidden_dropout_prob"])

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        """`x` may end in spare rows, which no token attends to."""
        tokens = len(layout.from_start)
        query, key, value = (project(x)[:tokens] for project in (self.query, self.key, self.value))
        dropout = self.attention_dropout.p if self.training else 0.0
        mixed = attend(query, key, value, self.heads, layout, layout, dropout=dropout)
        mixed = with_rows(mixed, len(x))
        x = self.attention_norm(x + self.dropout(self.out(mixed)))
        return self.ff_norm(x + self.dropout(self.ff_out(F.gelu(self.ff_in(x)))))


class XLMR(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.first_position = config["pad_token_id"] + 1
        self.words = nn.Embedding(config["vocab_size"], width)
        self.positions = nn.Embedding(config["max_position_embeddings"], width)
        self.segments = nn.Embedding(config["type_vocab_size"], width)
        self.norm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.dropout = Dropout(config["hidden_dropout_prob"])
        self.layers = nn.ModuleList(Layer(config) for _ in range(config["num_hidden_layers"]))
        self._recompute = False

    def recompute_activations(self) -> None:
        self._recompute = True

    def forward(self, text: Sequences, every: bool = True) -> list[Tensor]:
        """The output, [tokens, width], of `every` layer from the lowest up, or of the top one."""
        layout = text.layout
        x = self.words(text.ids) + self.positions(layout.from_start + self.first_position)
        # This family was trained on one kind of segment, whatever a tokenizer says.
        x = self.dropout(self.norm(x + self.segments(text.ids.new_zeros(1))))
        tokens, states = len(x), []
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            x = with_rows(x, tokens + -tokens % ROW_MULTIPLE)
        for layer in self.layers:
            if self._recompute and self.training:
                x = checkpoint(layer, x, layout, use_reentrant=False)
            else:
                x = layer(x, layout)
            if every or layer is self.layers[-1]:
                states.append(x[:tokens])
        return states

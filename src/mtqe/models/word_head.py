"""The head that marks wrong words and missing ones."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Outputs = Tensor | tuple[Tensor, Tensor]  # For each pair and, if words are asked for, each token.


class WordHead(nn.Linear):
    """From each token's state to its two logits, which `mtqe.data.token_marks` describes."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 2)
        nn.init.zeros_(self.weight)
        self.bias.data = torch.tensor([-1.5, -3.5])  # About how rare the two are.

    def forward(self, states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return super().forward(F.layer_norm(states.float(), states.shape[1:]))

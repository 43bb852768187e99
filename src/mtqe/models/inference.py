"""A trained network, rewritten to score quickly on one device and in one precision."""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor, nn

from mtqe.data.batches import Inputs, Layout
from mtqe.errors import UserError
from mtqe.models import xlmr
from mtqe.models.attention import attend
from mtqe.models.encoders import PaddedEncoder
from mtqe.models.linear import FloatLinear, Int8Linear, has_int8
from mtqe.models.predictor import Predictor

Precision = Literal["fp32", "bf16", "int8"]

NARROWEST_IN_BF16 = 128  # A narrower network spends too little of its time on products to gain.


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _bodies(network: nn.Module) -> Iterator[nn.Module]:
    """Where the work is. The heads on them are small, and stay as they are."""
    return (m for m in network.modules() if isinstance(m, xlmr.XLMR | PaddedEncoder | Predictor))


def usual_precision(network: nn.Module, device: torch.device) -> Precision:
    linears = (m for body in _bodies(network) for m in body.modules() if isinstance(m, nn.Linear))
    width = max((min(linear.weight.shape) for linear in linears), default=0)
    return "bf16" if has_bf16(device) and width >= NARROWEST_IN_BF16 else "fp32"


def _linear(
    weight: Tensor,
    bias: Tensor | None,
    precision: Precision,
    gelu: bool = False,
    after_gelu: bool = False,
) -> nn.Module:
    if precision == "int8":
        return Int8Linear(weight, bias, gelu, after_gelu)
    return FloatLinear(weight, bias, torch.bfloat16 if precision == "bf16" else torch.float32, gelu)


class FusedLayer(nn.Module):
    """An `xlmr.Layer` with one product for its queries, keys and values, and no dropout."""

    def __init__(self, layer: xlmr.Layer, precision: Precision) -> None:
        super().__init__()
        self.heads = layer.heads
        self.attention_norm, self.ff_norm = layer.attention_norm, layer.ff_norm
        weights = [layer.query.weight, layer.key.weight, layer.value.weight]
        biases = [layer.query.bias, torch.zeros_like(layer.query.bias), layer.value.bias]
        self.project = _linear(torch.cat(weights), torch.cat(biases), precision)
        self.out = _linear(layer.out.weight, layer.out.bias, precision)
        self.ff_in = _linear(layer.ff_in.weight, layer.ff_in.bias, precision, gelu=True)
        self.ff_out = _linear(layer.ff_out.weight, layer.ff_out.bias, precision, after_gelu=True)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        query, key, value = self.project(x)[: len(layout.cells)].chunk(3, 1)
        mixed = xlmr.with_rows(attend(query, key, value, self.heads, layout, layout), len(x))
        x = self.attention_norm(x + self.out(mixed))
        return self.ff_norm(x + self.ff_out(self.ff_in(x)))


def _rewrite(module: nn.Module, precision: Precision) -> None:
    for name, child in module.named_children():
        if isinstance(child, xlmr.Layer):
            setattr(module, name, FusedLayer(child, precision))
        elif isinstance(child, nn.Linear):
            setattr(module, name, _linear(child.weight, child.bias, precision))
        else:
            _rewrite(child, precision)


class ForScoring(nn.Module):
    """It takes the network over: that can no longer be trained, saved or moved."""

    def __init__(self, network: nn.Module, device: torch.device, precision: Precision) -> None:
        super().__init__()
        if precision == "int8" and not (device.type == "cpu" and has_int8()):
            raise UserError("int8 needs a CPU, and a torch that has oneDNN. Use bf16 or fp32.")
        self.network = network.requires_grad_(False).to(device)
        self._device, self._in_bf16 = device.type, precision == "bf16"
        for body in list(_bodies(network)):
            # Hugging Face's code may read a layer's weights itself, so only int8 is worth the risk.
            if precision == "int8" or not isinstance(body, PaddedEncoder):
                _rewrite(body, precision)

    def forward(self, batch: Inputs) -> Tensor:
        with torch.autocast(self._device, torch.bfloat16, self._in_bf16):
            return self.network(batch)

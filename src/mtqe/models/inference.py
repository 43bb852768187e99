"""A trained network, rewritten to score quickly on one device and in one precision."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from mtqe.data.batches import Inputs, Layout
from mtqe.errors import UserError
from mtqe.models import xlmr
from mtqe.models.attention import attend_within
from mtqe.models.encoders import PaddedEncoder
from mtqe.models.linear import FloatLinear, Int8Linear, has_int8
from mtqe.models.model import Scoring
from mtqe.models.predictor import Predictor
from mtqe.models.word_head import Outputs

Precision = Literal["fp32", "bf16", "int8"]

NARROWEST_IN_BF16 = 128  # A narrower network spends too little of its time on products to gain.

_TYPICAL_PAIRS = [
    ("The old bridge was closed in 1987, after a flood.", "Die alte Brücke wurde 1987 gesperrt."),
    ("Select a layer, and then click Apply.", "Выберите слой и нажмите «Применить»."),
    ("Ea a plecat din oraș fără să spună nimic.", "She left the town without saying anything."),
    ("Why do the birds return every spring?", "鸟儿为什么每年春天都回来？"),
]


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _bodies(network: nn.Module) -> Iterator[nn.Module]:
    """Where the work is. The heads on them are small, and stay as they are."""
    return (m for m in network.modules() if isinstance(m, xlmr.XLMR | PaddedEncoder | Predictor))


def _width(network: nn.Module) -> int:
    linears = (m for body in _bodies(network) for m in body.modules() if isinstance(m, nn.Linear))
    return max((min(linear.weight.shape) for linear in linears), default=1)


def usual_precision(network: nn.Module, device: torch.device) -> Precision:
    return "bf16" if has_bf16(device) and _width(network) >= NARROWEST_IN_BF16 else "fp32"


def usual_batch_tokens(network: nn.Module, device: torch.device) -> int:
    """On a CPU, enough to repay reading the weights, and few enough to stay in its cache."""
    if device.type == "cuda":
        return 32768
    return 1024 * min(max(768 // _width(network), 1), 8)


def _typical_inputs(model: Scoring, network: nn.Module) -> dict[nn.Module, Tensor]:
    """What each linear layer is given, for a text that is always the same."""
    seen: dict[nn.Module, Tensor] = {}
    hooks = [
        linear.register_forward_pre_hook(lambda m, given: seen.update({m: given[0].flatten(0, -2)}))
        for linear in network.modules()
        if isinstance(linear, nn.Linear)
    ]
    network(model.encode(*zip(*_TYPICAL_PAIRS, strict=True)).batch(np.arange(len(_TYPICAL_PAIRS))))
    for hook in hooks:
        hook.remove()
    return seen


@dataclass(frozen=True)
class _Converter:
    precision: Precision
    typical: Mapping[nn.Module, Tensor]

    def __call__(
        self, *linears: nn.Linear, gelu: bool = False, after_gelu: bool = False
    ) -> nn.Module:
        """One layer that gives the outputs of all of these, which have the same input."""
        weight, bias = torch.cat([one.weight for one in linears]), None
        if any(one.bias is not None for one in linears):
            bias = torch.cat([one(weight.new_zeros(one.in_features)) for one in linears])
        if self.precision == "int8":
            return Int8Linear(weight, bias, self.typical[linears[0]], gelu, after_gelu)
        dtype = torch.bfloat16 if self.precision == "bf16" else torch.float32
        return FloatLinear(weight, bias, dtype, gelu)


class FusedLayer(nn.Module):
    """An `xlmr.Layer` with one product for its queries, keys and values, and no dropout."""

    def __init__(self, layer: xlmr.Layer, convert: _Converter) -> None:
        super().__init__()
        self.heads = layer.heads
        self.attention_norm, self.ff_norm = layer.attention_norm, layer.ff_norm
        self.project, self.out = convert(layer.query, layer.key, layer.value), convert(layer.out)
        self.ff_in = convert(layer.ff_in, gelu=True)
        self.ff_out = convert(layer.ff_out, after_gelu=True)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        mixed = attend_within(self.project(x)[: len(layout.cells)], self.heads, layout)
        x = self.attention_norm(x + self.out(xlmr.with_rows(mixed, len(x))))
        return self.ff_norm(x + self.ff_out(self.ff_in(x)))


def _rewrite(module: nn.Module, convert: _Converter) -> None:
    for name, child in module.named_children():
        if isinstance(child, xlmr.Layer):
            setattr(module, name, FusedLayer(child, convert))
        elif isinstance(child, nn.Linear) and (not convert.typical or child in convert.typical):
            setattr(module, name, convert(child))
        else:
            _rewrite(child, convert)


class ForScoring(nn.Module):
    """It takes the network over: that can no longer be trained, saved or moved."""

    def __init__(self, model: Scoring, device: torch.device, precision: Precision) -> None:
        super().__init__()
        if precision == "int8" and not (device.type == "cpu" and has_int8()):
            raise UserError("int8 needs a CPU, and a torch that has oneDNN. Use bf16 or fp32.")
        self.network = network = model.network.requires_grad_(False).to(device)
        self._device, self._in_bf16 = device.type, precision == "bf16"
        convert = _Converter(
            precision, _typical_inputs(model, network) if precision == "int8" else {}
        )
        for body in list(_bodies(network)):
            # Hugging Face's code may read a layer's weights itself, so only int8 is worth the risk.
            if precision == "int8" or not isinstance(body, PaddedEncoder):
                _rewrite(body, convert)

    def forward(self, batch: Inputs, **wanted: bool) -> Outputs:
        with torch.autocast(self._device, torch.bfloat16, self._in_bf16):
            return self.network(batch, **wanted)

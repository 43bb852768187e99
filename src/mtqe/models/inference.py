"""A trained network converted for fast inference: fused layers, in fp32, bf16 or int8."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtqe.devices import has_bf16
from mtqe.errors import UserError
from mtqe.models.batches import Inputs, Layout
from mtqe.models.encoder.backbones import XLMR, PaddedEncoder, XLMRLayer, with_rows
from mtqe.models.heads import Outputs
from mtqe.models.layers import attend_within
from mtqe.models.model import Model
from mtqe.models.source.predictor import Predictor

_SMOOTHING = 0.5  # The migration strength of SmoothQuant (Xiao et al. 2023).

# oneDNN compiles and keeps a kernel for each row count, which a small fp32 matrix never repays.
_NARROWEST_PACKED = 256
_GELU_FLOOR, _LEVELS_BELOW_ZERO = -0.17, 12  # GELU's minimum, and the int8 levels kept for it.

Arithmetic = Literal["fp32", "bf16", "int8"]

_NARROWEST_IN_BF16 = 128  # A narrower network spends too little time in matmuls to gain.

_TYPICAL_PAIRS = [
    ("The old bridge was closed in 1987, after a flood.", "Die alte Brücke wurde 1987 gesperrt."),
    ("Select a layer, and then click Apply.", "Выберите слой и нажмите «Применить»."),
    ("Ea a plecat din oraș fără să spună nimic.", "She left the town without saying anything."),
    ("Why do the birds return every spring?", "鸟儿为什么每年春天都回来？"),
]


def _has_one_dnn(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype != torch.bfloat16 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class FloatLinear(nn.Module):
    """A linear layer in fp32 or bf16, prepacked for oneDNN where that pays, and optional GELU."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, gelu: bool = False
    ) -> None:
        super().__init__()
        self._dtype, self._gelu = dtype, gelu
        self._weight = weight.detach().to(dtype)
        self._bias = None if bias is None else bias.to(dtype)
        worth_packing = dtype != torch.float32 or min(weight.shape) >= _NARROWEST_PACKED
        if weight.is_cpu and worth_packing and _has_one_dnn(dtype):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, None)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if self._weight.is_mkldnn:
            activation, variant = ("gelu", "none") if self._gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(
                x, self._weight, self._bias, activation, [], variant
            )
        y = F.linear(x, self._weight, self._bias)
        return F.gelu(y) if self._gelu else y


def has_int8() -> bool:
    return _has_one_dnn(torch.int8)


class Int8Linear(nn.Module):
    """An int8 linear layer with a scale for each token, so that batching changes no result.

    An encoder's outlier channels are fifty times the others, and would use up all the resolution.
    So the mean of some `typical` inputs, and part of each channel's scale, move into the weights.
    Inputs `after_gelu` are not smoothed: they are bounded below, and their zeros must stay exact.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, typical: Tensor, gelu: bool, after_gelu: bool
    ) -> None:
        super().__init__()
        self._gelu, self._after_gelu = gelu, after_gelu
        mean = typical.mean(0)
        self._bias = F.linear(mean, weight, bias)
        if not after_gelu:
            spread = typical.std(0).clamp(min=1e-6)
            self._shrink = (spread / spread.median()).clamp(min=1) ** -_SMOOTHING
            self._shift, weight = -mean * self._shrink, weight / self._shrink
        # Without VNNI, products are added in pairs in 16 bits, which 8-bit weights would overflow.
        levels = 127 if torch.cpu._is_vnni_supported() else 63
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / levels
        quantized = (weight / self._scales[:, None]).round()
        if after_gelu:
            self._bias -= (quantized @ mean) * self._scales
        self._packed = torch.ops.onednn.qlinear_prepack(quantized.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._zero = _LEVELS_BELOW_ZERO if after_gelu else 128
        # The half turns the conversion's truncation into rounding.
        self._offset = torch.full_like(mean, self._zero + 0.5)

    def forward(self, x: Tensor) -> Tensor:
        """With `after_gelu`, this overwrites `x`."""
        if self._after_gelu:
            step = x.amax(-1, keepdim=True) / (255 - self._zero)
            step = step.clamp(min=-_GELU_FLOOR / self._zero)
        else:
            x = torch.addcmul(self._shift, x, self._shrink)
            largest = x.amax(-1, keepdim=True).maximum(-x.amin(-1, keepdim=True))
            step = largest.clamp(min=1e-6) / 127
        # torch converts to uint8 twice as fast by way of int16.
        quantized = torch.addcmul(self._offset, x, 1 / step, out=x).short().byte()
        weights = self._packed, self._scales, self._zeros, None
        y = torch.ops.onednn.qlinear_pointwise(
            quantized, 1.0, self._zero, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self._bias, y, step, out=y)
        return torch.ops.aten.gelu_(y) if self._gelu else y


def _backbones(network: nn.Module) -> Iterator[nn.Module]:
    """The encoders and predictors, which do most of the computing. Heads are not converted."""
    return (m for m in network.modules() if isinstance(m, XLMR | PaddedEncoder | Predictor))


def _width(network: nn.Module) -> int:
    linears = (m for b in _backbones(network) for m in b.modules() if isinstance(m, nn.Linear))
    return max((min(linear.weight.shape) for linear in linears), default=1)


def default_precision(network: nn.Module, device: torch.device) -> Arithmetic:
    return "bf16" if has_bf16(device) and _width(network) >= _NARROWEST_IN_BF16 else "fp32"


def default_batch_tokens(network: nn.Module, device: torch.device) -> int:
    """The batch size. On a CPU it amortises reading the weights, yet stays in the cache."""
    if device.type == "cuda":
        return 32768
    return 1024 * min(max(768 // _width(network), 1), 8)


def _typical_inputs(model: Model, network: nn.Module) -> dict[nn.Module, Tensor]:
    """Record each linear layer's input on a fixed text, to calibrate int8 quantisation."""
    inputs: dict[nn.Module, Tensor] = {}
    hooks = [
        linear.register_forward_pre_hook(lambda m, args: inputs.update({m: args[0].flatten(0, -2)}))
        for linear in network.modules()
        if isinstance(linear, nn.Linear)
    ]
    network(model.encode(*zip(*_TYPICAL_PAIRS, strict=True)).batch(np.arange(len(_TYPICAL_PAIRS))))
    for hook in hooks:
        hook.remove()
    return inputs


@dataclass(frozen=True)
class _Converter:
    precision: Arithmetic
    typical: Mapping[nn.Module, Tensor]

    def __call__(
        self, *linears: nn.Linear, gelu: bool = False, after_gelu: bool = False
    ) -> nn.Module:
        """Fuse linear layers with the same input into one that concatenates their outputs."""
        weight, bias = torch.cat([linear.weight for linear in linears]), None
        if any(linear.bias is not None for linear in linears):
            bias = torch.cat([linear(weight.new_zeros(linear.in_features)) for linear in linears])
        if self.precision == "int8":
            return Int8Linear(weight, bias, self.typical[linears[0]], gelu, after_gelu)
        dtype = torch.bfloat16 if self.precision == "bf16" else torch.float32
        return FloatLinear(weight, bias, dtype, gelu)


class _FusedLayer(nn.Module):
    """An `XLMRLayer` with one matmul for its queries, keys and values, and no dropout."""

    def __init__(self, layer: XLMRLayer, convert: _Converter) -> None:
        super().__init__()
        self.heads = layer.heads
        self.attention_norm, self.ff_norm = layer.attention_norm, layer.ff_norm
        self.project, self.out = convert(layer.query, layer.key, layer.value), convert(layer.out)
        self.ff_in = convert(layer.ff_in, gelu=True)
        self.ff_out = convert(layer.ff_out, after_gelu=True)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        attended = attend_within(self.project(x)[: len(layout.cells)], self.heads, layout)
        x = self.attention_norm(x + self.out(with_rows(attended, len(x))))
        return self.ff_norm(x + self.ff_out(self.ff_in(x)))


def _convert_layers(module: nn.Module, convert: _Converter) -> None:
    for name, child in module.named_children():
        if isinstance(child, XLMRLayer):
            setattr(module, name, _FusedLayer(child, convert))
        elif isinstance(child, nn.Linear) and (not convert.typical or child in convert.typical):
            setattr(module, name, convert(child))
        else:
            _convert_layers(child, convert)


class InferenceNetwork(nn.Module):
    """Converts a model's network in place, after which it cannot be trained, saved or moved."""

    def __init__(self, model: Model, device: torch.device, precision: Arithmetic) -> None:
        super().__init__()
        if precision == "int8" and not (device.type == "cpu" and has_int8()):
            raise UserError("int8 needs a CPU, and a torch that has oneDNN. Use bf16 or fp32.")
        self.network = network = model.network.requires_grad_(False).to(device)
        self._device, self._in_bf16 = device.type, precision == "bf16"
        typical = _typical_inputs(model, network) if precision == "int8" else {}
        convert = _Converter(precision, typical)
        for backbone in list(_backbones(network)):
            # Hugging Face's code may read a layer's weights itself, so only int8 is worth the risk.
            if precision == "int8" or not isinstance(backbone, PaddedEncoder):
                _convert_layers(backbone, convert)

    def forward(self, batch: Inputs) -> Outputs:
        with torch.autocast(self._device, torch.bfloat16, self._in_bf16):
            return self.network(batch)

"""Linear layers for scoring alone. Their weights are converted and rearranged once."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_GELU_FLOOR = -0.17


def _has_one_dnn(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype != torch.bfloat16 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class FloatLinear(nn.Module):
    """In fp32 or bf16. With `gelu`, that follows it."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, gelu: bool = False
    ) -> None:
        super().__init__()
        self._dtype, self._gelu = dtype, gelu
        self._weight = weight.detach().to(dtype)
        self._bias = None if bias is None else bias.to(dtype)
        if weight.is_cpu and _has_one_dnn(dtype):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, None)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if self._weight.is_mkldnn:
            then, variant = ("gelu", "none") if self._gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(
                x, self._weight, self._bias, then, [], variant
            )
        y = F.linear(x, self._weight, self._bias)
        return F.gelu(y) if self._gelu else y


def has_int8() -> bool:
    return _has_one_dnn(torch.int8)


class Int8Linear(nn.Module):
    """Each token is scaled by itself, so its result does not depend on the rest of the batch.

    `after_gelu` promises inputs with a floor, which leaves them twice the resolution.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, gelu: bool = False, after_gelu: bool = False
    ) -> None:
        super().__init__()
        self._gelu, self._after_gelu = gelu, after_gelu
        # Without VNNI, products are added in pairs in 16 bits, which 8-bit weights would overflow.
        levels = 127 if torch.cpu._is_vnni_supported() else 63
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / levels
        whole = (weight / self._scales[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = weight.new_zeros(len(weight)) if bias is None else bias.detach()
        if after_gelu:
            self._bias = self._bias + _GELU_FLOOR * whole.sum(1) * self._scales

    def forward(self, x: Tensor) -> Tensor:
        highest = x.amax(-1, keepdim=True)
        if self._after_gelu:
            step, zero = (highest - _GELU_FLOOR).clamp(min=1e-6) / 255, 0
            offset = 0.5 - _GELU_FLOOR / step
        else:
            step, zero = highest.maximum(-x.amin(-1, keepdim=True)).clamp(min=1e-6) / 127, 128
            offset = torch.full_like(step, 128.5)
        # The half that is added turns the conversion's truncation into rounding.
        whole = (x / step).add_(offset).to(torch.uint8)
        weights = self._packed, self._scales, self._zeros, None
        y = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, zero, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self._bias, y, step, out=y)
        return torch.ops.aten.gelu_(y) if self._gelu else y

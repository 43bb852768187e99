"""Linear layers for scoring alone. Their weights are converted and rearranged once."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SMOOTHING = 0.5  # As in SmoothQuant (Xiao et al. 2023).

# oneDNN compiles and keeps a kernel for each number of rows. A small fp32 matrix never repays it.
_NARROWEST_PACKED = 256
_GELU_FLOOR, _LEVELS_BELOW_ZERO = -0.17, 12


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
        repays = dtype != torch.float32 or min(weight.shape) >= _NARROWEST_PACKED
        if weight.is_cpu and repays and _has_one_dnn(dtype):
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

    A few of an encoder's channels are fifty times the others, and would use up all the resolution.
    So the mean of some `typical` inputs, and part of each channel's size, go into the weights.
    What comes `after_gelu` is left as it is: mostly zeros, which must stay exact, and a floor.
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
            self._shrink = (spread / spread.median()).clamp(min=1) ** -SMOOTHING
            self._shift, weight = -mean * self._shrink, weight / self._shrink
        # Without VNNI, products are added in pairs in 16 bits, which 8-bit weights would overflow.
        levels = 127 if torch.cpu._is_vnni_supported() else 63
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / levels
        whole = (weight / self._scales[:, None]).round()
        if after_gelu:
            self._bias -= (whole @ mean) * self._scales
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._zero = _LEVELS_BELOW_ZERO if after_gelu else 128
        # The half turns the conversion's truncation into rounding.
        self._offset = torch.full_like(mean, self._zero + 0.5)

    def forward(self, x: Tensor) -> Tensor:
        """After a GELU, `x` is overwritten."""
        if self._after_gelu:
            step = x.amax(-1, keepdim=True) / (255 - self._zero)
            step = step.clamp(min=-_GELU_FLOOR / self._zero)
        else:
            x = torch.addcmul(self._shift, x, self._shrink)
            largest = x.amax(-1, keepdim=True).maximum(-x.amin(-1, keepdim=True))
            step = largest.clamp(min=1e-6) / 127
        # torch converts to bytes twice as fast by way of shorts.
        whole = torch.addcmul(self._offset, x, 1 / step, out=x).short().byte()
        weights = self._packed, self._scales, self._zeros, None
        y = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, self._zero, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self._bias, y, step, out=y)
        return torch.ops.aten.gelu_(y) if self._gelu else y

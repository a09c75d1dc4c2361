"""Faster forms of the layers that take most of a step."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_TYPICAL_ROWS = 16


def speed_up(model: Any) -> None:
    for layer in model.modules():
        if getattr(layer, "cpu_linear", None) and _can_pack(layer.weight):
            layer.cpu_linear = _packed_linear(layer.weight)


def _can_pack(weight: Tensor) -> bool:
    if weight.dim() != 2 or not torch.backends.mkldnn.is_available():
        return False
    return bool(weight.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _packed_linear(weight: Tensor) -> Callable[[Tensor, Tensor, Tensor | None], Tensor]:
    """Lay the weight out for oneDNN once, rather than in every call."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs, _weight, bias: multiply(inputs, packed, bias, "none", [], "")

"""Rounding as quantization would, for training a model that will be quantized."""

from __future__ import annotations

from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array, converted, widened
from typedtensor._backend.primitives import apply
from typedtensor._ops.pointwise.evaluation import operand_array
from typedtensor._rules import dtypes
from typedtensor._rules.pointwise import quantization as rules
from typedtensor._tensor.base import Integral, Real, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import FUNCTION
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._typing import D, S


def _on_grid(input: Tensor, scale: Any, zero_point: Any, lowest: int, highest: int) -> Tensor:
    is_whole = zero_point.dtype.kind != "f"
    if is_whole and ((zero_point < lowest) | (zero_point > highest)).any():
        raise ValueError(f"a zero_point must be from quant_min to quant_max: {lowest} to {highest}")
    dtype = input._dtype

    def quantized(array: Array, scale: Array, inverse: Array, zero_point: Array) -> tuple[Any, Any]:
        steps = widened(array) * inverse
        levels = np.rint(steps) + zero_point if is_whole else np.rint(steps + zero_point)
        values = (np.fmin(np.fmax(levels, lowest), highest) - zero_point) * scale
        return converted(values, dtype), (levels >= lowest) & (levels <= highest)

    values, is_inside = apply(quantized, input._array, scale, 1 / scale, zero_point)
    inside = wrap(is_inside)
    return record(values, (input, lambda grad: grad * inside))


@op(rules.fake_quantize_per_tensor_affine, FUNCTION, layout=like_operands)
def fake_quantize_per_tensor_affine(
    input: Tensor[D, S],
    scale: Tensor | Real,
    zero_point: Tensor | Integral,
    quant_min: int,
    quant_max: int,
) -> Tensor[D, S]:
    """Each element as the nearest `(level - zero_point) * scale`, for a level in the range given.

    The gradient passes straight through, except where the range cut an element off.
    """
    infer(rules.fake_quantize_per_tensor_affine, input, scale, zero_point, quant_min, quant_max)
    step = operand_array(scale, dtypes.float32).reshape(())
    offset = operand_array(zero_point, dtypes.int64).reshape(())
    return _on_grid(input, step, offset, quant_min, quant_max)


@op(rules.fake_quantize_per_channel_affine, FUNCTION, layout=like_operands)
def fake_quantize_per_channel_affine(
    input: Tensor[D, S],
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
) -> Tensor[D, S]:
    """`fake_quantize_per_tensor_affine`, with a scale and zero point per index along `axis`."""
    rule = rules.fake_quantize_per_channel_affine
    infer(rule, input, scale, zero_point, axis, quant_min, quant_max)
    along_axis = [1] * input._array.ndim
    along_axis[axis] = len(scale._array)
    steps, offsets = (widened(each._array).reshape(along_axis) for each in (scale, zero_point))
    return _on_grid(input, steps, offsets, quant_min, quant_max)

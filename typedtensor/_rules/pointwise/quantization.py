"""Rules for ops that round a tensor as quantizing it would."""

from typedtensor._rules.dtypes import BFloat16, Float16, Float32, Int32
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import Dim, less
from typedtensor._rules.spec import (
    Operand,
    Spec,
    require_dtype,
    require_floating,
    require_one_element,
    require_shape,
)
from typedtensor._rules.spec import axis as position_of


def _require_levels(quant_min: Dim, quant_max: Dim) -> None:
    if less(quant_max, quant_min):
        raise ShapeError(f"needs quant_min of at most quant_max, got {quant_min} and {quant_max}")


def fake_quantize_per_tensor_affine(
    input: Spec, scale: Operand, zero_point: Operand, quant_min: Dim, quant_max: Dim
) -> Spec:
    require_floating(input.dtype)
    _require_levels(quant_min, quant_max)
    for each in (scale, zero_point):
        if isinstance(each, Spec):
            require_one_element(each, "use fake_quantize_per_channel_affine")
    return input


def fake_quantize_per_channel_affine(
    input: Spec, scale: Spec, zero_point: Spec, axis: Dim, quant_min: Dim, quant_max: Dim
) -> Spec:
    require_floating(input.dtype)
    require_dtype(scale.dtype, (Float32, BFloat16), "a Float32 scale")
    require_dtype(zero_point.dtype, (Int32, Float32, Float16), "an Int32 or Float32 zero_point")
    _require_levels(quant_min, quant_max)
    if not input.shape:
        raise ShapeError("needs input with a dim of channels, got ()")
    channels = input.shape[position_of(axis, input)]
    require_shape(scale, (channels,), "a scale")
    require_shape(zero_point, (channels,), "a zero_point")
    return input

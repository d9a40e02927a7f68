"""Copies of a tensor, and changes of dtype or device."""

from __future__ import annotations

from typedtensor._backend import devices
from typedtensor._backend.arrays import converted
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType, Float32, Float64, Int64
from typedtensor._tensor.base import Tensor, alias
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.recording import record
from typedtensor._typing import D, S

__all__ = ["clone"]


@op
def clone(input: Tensor[D, S]) -> Tensor[D, S]:
    """A copy with its own memory. Gradients flow back through it."""
    return record(input._array.copy("K"), (input, lambda grad: grad))


@op
def detach(input: Tensor[D, S]) -> Tensor[D, S]:
    """The same memory with no history."""
    return alias(input._array, input)


@op
def contiguous(input: Tensor[D, S]) -> Tensor[D, S]:
    """The tensor with its elements in row-major order, copied only if they are not."""
    if input._array.flags.c_contiguous:
        return input
    return record(input._array.copy("C"), (input, lambda grad: grad))


@op
def to(
    input: Tensor, target: DType | Tensor | devices.DeviceLike = None, dtype: DType | None = None
) -> Tensor:
    """The tensor in another dtype, on another device, or like another tensor."""
    if isinstance(target, Tensor):
        dtype, target = target.dtype, target.device
    elif isinstance(target, DType):
        target, dtype = None, target
    origin = input.device
    array = devices.moved(converted(input._array, dtype or input._dtype), target or origin)
    return input if array is input._array else record(array, (input, lambda grad: grad.to(origin)))


@op
def to_float32(input: Tensor[D, S]) -> Tensor[Float32, S]:
    """The tensor as Float32."""
    return to(input, dtypes.float32)


@op
def to_float64(input: Tensor[D, S]) -> Tensor[Float64, S]:
    """The tensor as Float64."""
    return to(input, dtypes.float64)


@op
def to_int64(input: Tensor[D, S]) -> Tensor[Int64, S]:
    """The tensor as Int64."""
    return to(input, dtypes.int64)


class ConversionMethods:
    """The ops above as methods."""

    __slots__ = ()

    clone = clone
    contiguous = contiguous
    detach = detach
    to = to
    float = to_float32
    double = to_float64
    long = to_int64

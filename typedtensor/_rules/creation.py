"""Rules for ops that make a tensor from sizes and numbers."""

import math

from typedtensor._rules import dtypes
from typedtensor._rules.dims import Dim, Symbolic, Unknown
from typedtensor._rules.dtypes import DType, Floating, Inexact, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import (
    DimOrDims,
    Number,
    Spec,
    common_dtype,
    require_at_least,
    require_dtype,
    unpacked,
)


@rule("requires_grad_")
def trackable(input: Spec, requires_grad: bool = True) -> Spec:
    if requires_grad:
        require_dtype(input.dtype, Inexact, "a floating or complex dtype for requires_grad")
    return input


@rule("zeros", "ones", "empty")
def sized(*size: DimOrDims, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    shape = unpacked(size)
    require_at_least(0, sizes=shape)
    return trackable(Spec(dtype or dtypes.float32, shape), requires_grad)


@rule("new_zeros")
def new_sized(
    input: Spec, *size: DimOrDims, dtype: DType | None = None, requires_grad: bool = False
) -> Spec:
    return sized(*size, dtype=dtype or input.dtype, requires_grad=requires_grad)


@rule("zeros_like", "ones_like")
def like(input: Spec, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    return trackable(input.with_dtype(dtype or input.dtype), requires_grad)


@rule()
def full(
    size: DimOrDims, fill_value: Number, dtype: DType | None = None, requires_grad: bool = False
) -> Spec:
    return sized(size, dtype=dtype or common_dtype(fill_value), requires_grad=requires_grad)


@rule("rand", "randn")
def random(*size: DimOrDims, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    require_dtype(dtype or dtypes.float32, Inexact, "a floating or complex dtype")
    return sized(*size, dtype=dtype, requires_grad=requires_grad)


@rule()
def randperm(n: Dim, dtype: DType | None = None) -> Spec:
    return sized(n, dtype=dtype or dtypes.int64)


@rule()
def arange(
    start: Number,
    end: Number | None = None,
    step: Number = 1,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    start, end = (0, start) if end is None else (start, end)
    dtype = dtype or common_dtype(start, end, step, 0)
    require_dtype(dtype, (Integer, Floating), "an integer or floating dtype")
    return sized(_steps(start, end, step), dtype=dtype, requires_grad=requires_grad)


def _steps(start: Number, end: Number, step: Number) -> Dim:
    if (
        isinstance(start, int | float)
        and isinstance(end, int | float)
        and isinstance(step, int | float)
    ):
        if not step or not math.isfinite(end - start) or (end - start) * step < 0:
            raise ShapeError(f"cannot go from {start} to {end} in steps of {step}")
        return (
            int(-((start - end) // step))
            if isinstance(end - start + step, int)
            else math.ceil((end - start) / step)
        )
    if (
        isinstance(start, int | Symbolic)
        and isinstance(end, int | Symbolic)
        and isinstance(step, int | Symbolic)
    ):
        return -((start - end) // step)
    return Unknown()

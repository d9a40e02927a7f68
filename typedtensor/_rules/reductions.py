"""Rules for ops that reduce or scan along dims."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dims import Dim, product
from typedtensor._rules.dtypes import Bool, DType
from typedtensor._rules.errors import DTypeError, OutOfRangeError
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    axes,
    axis,
    require_floating,
    require_inexact,
    require_real,
)


def reduced_axes(input: Spec, dim: DimOrDims | None) -> tuple[int, ...]:
    """The positions that a reduction removes. No dims at all means every one."""
    positions = () if dim is None else axes(dim, input)
    return positions if positions and input.shape else tuple(range(input.ndim))


def reduced(input: Spec, dim: DimOrDims | None, keepdim: bool) -> Spec:
    """Remove the dims named, or with `keepdim` shrink them to 1."""
    positions = reduced_axes(input, dim)
    if keepdim:
        return input.with_shape([1 if i in positions else n for i, n in enumerate(input.shape)])
    return input.with_shape([n for i, n in enumerate(input.shape) if i not in positions])


def require_elements(input: Spec, dim: DimOrDims | None) -> None:
    """Refuse to pick among no elements."""
    if product(input.shape[i] for i in reduced_axes(input, dim)) == 0:
        raise OutOfRangeError(f"has no elements to choose from in {input}")


@rule()
def sum(
    input: Spec, dim: DimOrDims | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Spec:
    return reduced(input, dim, keepdim).with_dtype(dtype or promotion.summed(input.dtype))


@rule()
def mean(
    input: Spec, dim: DimOrDims | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Spec:
    require_inexact(dtype or input.dtype)
    return reduced(input, dim, keepdim).with_dtype(dtype or input.dtype)


@rule("amax", "amin")
def extreme(input: Spec, dim: DimOrDims | None = (), keepdim: bool = False) -> Spec:
    require_real(input.dtype)
    require_elements(input, dim)
    return reduced(input, dim, keepdim)


@rule("argmax", "argmin")
def extreme_index(input: Spec, dim: Dim | None = None, keepdim: bool = False) -> Spec:
    if isinstance(input.dtype, Bool):
        raise DTypeError("cannot take Bool; convert it with .int()")
    return extreme(input, dim, keepdim).with_dtype(dtypes.int64)


@rule("softmax", "log_softmax")
def softmax(input: Spec, dim: Dim, dtype: DType | None = None) -> Spec:
    require_floating(dtype or input.dtype)
    axis(dim, input)
    return input.with_dtype(dtype or input.dtype)

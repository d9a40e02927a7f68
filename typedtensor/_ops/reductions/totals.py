"""Ops that reduce a tensor along dims."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from typedtensor._backend import primitives
from typedtensor._backend.arrays import Array, converted
from typedtensor._ops.pointwise.evaluation import PLAIN
from typedtensor._ops.reductions.scans import product_before
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Bool, DType, Inexact, Int8, Int16, Int32, Int64, UInt8
from typedtensor._rules.reductions import totals as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused_sum
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D, S

_NotUInt8 = TypeVar("_NotUInt8", bound=Bool | Int8 | Int16 | Int32 | Int64 | Inexact)


def _stretching(shape: tuple[int, ...], axes: tuple[int, ...]) -> Callable[[Tensor], Tensor]:
    """The gradient of a sum over some axes of a shape."""

    def gradient(grad: Tensor) -> Tensor:
        if 0 < grad._array.ndim < len(shape):
            grad = grad.reshape([1 if i in axes else size for i, size in enumerate(shape)])
        return grad.expand(shape)

    return gradient


@signatures.sum
@op(rules.sum, PUBLIC)
def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The sum over some dims, or all. Bool and integers give Int64."""
    dtype, axes = infer(rules.sum_plan, input, dim, dtype)
    array = primitives.total_in(dtype, input._array, axes, keepdim)
    return record(array, (input, _stretching(input._array.shape, axes)))


@signatures.inexact
@op(rules.mean, PUBLIC)
def mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The mean over some dims, or all."""
    dtype, axes = infer(rules.mean_plan, input, dim, dtype)
    shape = input._array.shape
    count, stretch = math.prod([shape[axis] for axis in axes]), _stretching(shape, axes)
    total = primitives.total_in(promotion.accumulator(dtype), input._array, axes, keepdim)
    return record(converted(total / count, dtype), (input, lambda grad: stretch(grad / count)))


@op(rules.sum_to_size, METHOD | COMPOSED, layout=as_made)
def sum_to_size(input: Tensor, *size: int | Sequence[int]) -> Tensor:
    """Sum away what broadcasting from a shape would add. If nothing, this is `input` itself."""
    shape = infer(rules.sum_to_size, input, *size).shape
    if shape and shape == input._array.shape:
        return input
    added = tuple(range(input.ndim - len(shape)))
    stretched = [dim for dim, each in enumerate(shape, len(added)) if each == 1]
    return sum(input, (*added, *stretched), keepdim=True).squeeze(added)


def _nan_as_zero(input: Tensor) -> Tensor:
    return input.masked_fill(input != input, 0) if isinstance(input.dtype, Inexact) else input


@signatures.sum
@op(rules.sum, PUBLIC | COMPOSED)
def nansum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`sum`, leaving out NaN."""
    result = infer(rules.sum, input, dim, keepdim, dtype)
    if result.dtype is input.dtype and input.dtype in PLAIN:
        return fused_sum(_nan_as_zero, dim, keepdim, input)
    return sum(_nan_as_zero(input), dim, keepdim, dtype=dtype)


@signatures.inexact
@op(rules.mean, PUBLIC | COMPOSED)
def nanmean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`mean`, leaving out NaN."""
    result = infer(rules.mean, input, dim, keepdim, dtype)
    total = nansum(input, dim, keepdim, dtype=promotion.accumulator(result.dtype))
    return (total / sum(input == input, dim, keepdim)).to(result.dtype)


@signatures.sum
@op(rules.prod, PUBLIC)
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The product along a dim, or of all elements. Bool and integers give Int64."""
    result = infer(rules.prod, input, dim, keepdim, dtype)
    factors = input.to(result.dtype)
    factors, axis = (factors.flatten(), 0) if dim is None or not input.ndim else (factors, dim)

    def gradient(grad: Tensor) -> Tensor:
        # The product of the others, found without dividing: an element may be zero.
        after = product_before(factors.flip(axis), axis).flip(axis)
        return grad.unsqueeze(axis) * (product_before(factors, axis) * after).conj()

    array = primitives.folded(primitives.Fold.PRODUCT, (axis,), False, None, factors._array)
    product = record(array, (factors, gradient))
    return product.reshape(result.shape) if keepdim else product


def _truth(
    function: Callable[..., Array], input: Tensor, dim: int | Sequence[int] | None, keepdim: bool
) -> Tensor:
    result = infer(rules.truth, input, dim, keepdim)
    axes = () if isinstance(dim, Sequence) and not dim else infer(rules.reduced_axes, input, dim)
    array = function(converted(input._array, dtypes.bool_), axes, keepdims=keepdim)
    return wrap(converted(array, result.dtype))


@overload
def any(
    input: Tensor[UInt8], dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tensor[UInt8]: ...
@overload
def any(
    input: Tensor[_NotUInt8], dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tensor[Bool]: ...
@overload
def any(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor: ...
@op(rules.truth, PUBLIC)
def any(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """Whether some element is not zero, over some dims or all. Gives Bool, but UInt8 for UInt8."""
    return _truth(np.any, input, dim, keepdim)


@overload
def all(
    input: Tensor[UInt8], dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tensor[UInt8]: ...
@overload
def all(
    input: Tensor[_NotUInt8], dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tensor[Bool]: ...
@overload
def all(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor: ...
@op(rules.truth, PUBLIC)
def all(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """Whether no element is zero, over some dims or all. Gives Bool, but UInt8 for UInt8."""
    return _truth(np.all, input, dim, keepdim)


@op(rules.count_nonzero, PUBLIC | COMPOSED)
def count_nonzero(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor[Int64]:
    """How many elements are not zero, over some dims or all."""
    infer(rules.count_nonzero, input, dim)
    return sum(input.to(dtypes.bool_), dim)


@signatures.float_promoted
@op(rules.logsumexp, PUBLIC | COMPOSED)
def logsumexp(input: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    """The logarithm of the sum of exponentials over some dims, without overflow."""
    result = infer(rules.logsumexp, input, dim, keepdim)
    wide = input.to(promotion.accumulator(result.dtype))
    if not input.numel():
        return sum(wide, dim, keepdim).log().to(result.dtype)
    peak = wide.detach().to(promotion.real_part(wide.dtype)).amax(dim, keepdim=True)
    peak = peak.masked_fill(peak.abs() == math.inf, 0)
    total = fused_sum(lambda x, peak: (x - peak).exp(), dim, keepdim, wide, peak)
    return (total.log() + peak.reshape(total.shape)).to(result.dtype)


@overload
def softmax(input: Tensor[D, S], dim: int, dtype: None = None) -> Tensor[D, S]: ...
@overload
def softmax(input: Tensor[Any, S], dim: int, dtype: D) -> Tensor[D, S]: ...
@overload
def softmax(input: Tensor[Any, S], dim: int, dtype: DType | None) -> Tensor[Any, S]: ...
@op(rules.softmax, PUBLIC)
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Exponentials scaled to sum to 1 along a dim."""
    return softmax_along(input.to(infer(rules.softmax, input, dim, dtype).dtype), dim)


@overload
def log_softmax(input: Tensor[D, S], dim: int, dtype: None = None) -> Tensor[D, S]: ...
@overload
def log_softmax(input: Tensor[Any, S], dim: int, dtype: D) -> Tensor[D, S]: ...
@overload
def log_softmax(input: Tensor[Any, S], dim: int, dtype: DType | None) -> Tensor[Any, S]: ...
@op(rules.softmax, PUBLIC)
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, without its overflow."""
    return log_softmax_along(input.to(infer(rules.softmax, input, dim, dtype).dtype), dim)


def _below_peak(input: Tensor, dim: int) -> Tensor:
    wide = input.to(promotion.accumulator(input.dtype))
    return wide - wide.detach().amax(dim, keepdim=True) if input.numel() else wide


@fusable
def softmax_along(input: Tensor, dim: int) -> Tensor:
    """`softmax` of a floating tensor."""
    weights = _below_peak(input, dim).exp()
    return (weights / weights.sum(dim, keepdim=True)).to(input.dtype)


@fusable
def log_softmax_along(input: Tensor, dim: int) -> Tensor:
    """`log_softmax` of a floating tensor."""
    shifted = _below_peak(input, dim)
    return (shifted - shifted.exp().sum(dim, keepdim=True).log()).to(input.dtype)

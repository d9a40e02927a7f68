"""Ops that reduce a tensor along dims."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typedtensor._backend import primitives
from typedtensor._backend.arrays import converted, widened
from typedtensor._rules import promotion
from typedtensor._rules import reductions as rules
from typedtensor._rules.dtypes import DType, Int64
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.signatures import inexact_op, sum_op
from typedtensor._typing import D

__all__ = ["amax", "argmax", "log_softmax", "mean", "softmax", "sum"]


@sum_op
def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The sum over some dims, or all. Bool and integers give Int64."""
    result = infer(rules.sum, input, dim, keepdim, dtype)
    shape, kept = input._array.shape, infer(rules.reduced, input, dim, True).shape
    axes = infer(rules.reduced_axes, input, dim)
    return record(
        primitives.total(converted(input._array, result.dtype), axes, keepdim),
        (input, lambda grad: grad.reshape(kept).expand(shape)),
    )


@inexact_op
def mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The mean over some dims, or all."""
    result = infer(rules.mean, input, dim, keepdim, dtype)
    count = math.prod(input.shape[axis] for axis in infer(rules.reduced_axes, input, dim))
    total = sum(input, dim, keepdim, dtype=promotion.accumulator(result.dtype))
    return (total / count).to(result.dtype)


@op
def amax(input: Tensor[D], dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor[D]:
    """The largest element over some dims, or all. Ties share the gradient evenly."""
    infer(rules.extreme, input, dim, keepdim)
    axes, kept = infer(rules.reduced_axes, input, dim), infer(rules.reduced, input, dim, True).shape

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        chosen = input == result.reshape(kept)
        return grad.reshape(kept) / chosen.sum(axes, keepdim=True) * chosen

    return record(input._array.max(axes, keepdims=keepdim), (input, from_result(gradient)))


@op
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor[Int64]:
    """The index of the first largest element along a dim, or in the flattened tensor."""
    shape = infer(rules.extreme_index, input, dim, keepdim).shape
    return wrap(widened(input._array).argmax(dim if input.ndim else None).reshape(shape))


@op
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Exponentials scaled to sum to 1 along a dim."""
    return softmax_along(input.to(infer(rules.softmax, input, dim, dtype).dtype), dim)


@op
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


class ReductionMethods:
    """The ops above as methods."""

    __slots__ = ()

    amax = amax
    argmax = argmax
    log_softmax = log_softmax
    mean = mean
    softmax = softmax
    sum = sum

"""Variances, norms and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Final, Literal

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType
from typedtensor._rules.reductions import totals as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record, tracked
from typedtensor._tensor.registry import COMPOSED, FUNCTION, PUBLIC
from typedtensor._typing import D

# A deviation can be in a dtype's range when its square is not.
_BEFORE_A_ROOT: Final = dtypes.float64


def _squared_magnitude(input: Tensor) -> Tensor:
    return (input * input.conj()).to(promotion.real_part(input.dtype))


def _root(total: Tensor, degree: float = 2) -> Tensor:
    """A root whose gradient at zero is zero, as that of a norm is taken to be."""
    if not tracked(total):
        return total.sqrt() if degree == 2 else total ** (1 / degree)

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        is_zero = result == 0
        slope = degree * result.masked_fill(is_zero, 1) ** (degree - 1)
        return (grad / slope).masked_fill(is_zero, 0)

    return record(_root(total.detach(), degree)._array, (total, from_result(gradient)))


def deviations_and_mean(values: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Values less their mean, and that mean with its dims kept. Equal values give exact zeros."""
    corner = tuple(slice(1 if axis in axes else None) for axis in range(values.ndim))
    origin = values.detach()[corner].sum(axes, keepdim=True)
    origin = origin.masked_fill(~origin.isfinite(), 0)
    mean = origin + (values - origin).mean(axes, keepdim=True)
    # Centring twice removes the mean's own rounding, which a small spread would magnify.
    rough = values - mean.detach()
    return rough - rough.mean(axes, keepdim=True), mean


def _variance_and_mean(
    input: Tensor,
    dim: int | Sequence[int] | None,
    unbiased: bool | None,
    keepdim: bool,
    correction: float | None,
    least: DType = dtypes.float32,
) -> tuple[Tensor, Tensor]:
    """Both in at least a given precision."""
    infer(rules.spread, input, dim, unbiased, keepdim, correction)
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    axes = infer(rules.reduced_axes, input, dim)
    count = math.prod(input.shape[axis] for axis in axes)
    deviations, mean = deviations_and_mean(input.to(promotion.promoted(input.dtype, least)), axes)
    squares = _squared_magnitude(deviations).sum(dim, keepdim)
    return squares / max(count - correction, 0), mean if keepdim else mean.reshape(squares.shape)


@signatures.real_part
@op(rules.spread, PUBLIC | COMPOSED)
def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance over some dims, or all.

    The sum of squares is divided by the count less `correction`: by default 1, or 0 where
    `unbiased` is False.
    """
    variance, _ = _variance_and_mean(input, dim, unbiased, keepdim, correction)
    return variance.to(promotion.real_part(input.dtype))


@signatures.real_part
@op(rules.spread, PUBLIC | COMPOSED)
def std(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    variance, _ = _variance_and_mean(input, dim, unbiased, keepdim, correction, _BEFORE_A_ROOT)
    return _root(variance).to(promotion.real_part(input.dtype))


@op(rules.spread_and_mean, FUNCTION | COMPOSED)
def var_mean(
    input: Tensor[D],
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor[D]]:
    """`var` and `mean` together."""
    variance, mean = _variance_and_mean(input, dim, unbiased, keepdim, correction)
    return variance.to(promotion.real_part(input.dtype)), mean.to(input.dtype)


@op(rules.spread_and_mean, FUNCTION | COMPOSED)
def std_mean(
    input: Tensor[D],
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor[D]]:
    """`std` and `mean` together."""
    variance, mean = _variance_and_mean(input, dim, unbiased, keepdim, correction, _BEFORE_A_ROOT)
    return _root(variance).to(promotion.real_part(input.dtype)), mean.to(input.dtype)


def _norm(input: Tensor, p: float, dim: int | Sequence[int] | None, keepdim: bool) -> Tensor:
    if p == 2:
        return _root(_squared_magnitude(input).sum(dim, keepdim))
    sizes = input.abs()
    if p == 1 or not input.numel():
        return sizes.sum(dim, keepdim)
    if math.isinf(p):
        return (sizes.amax if p > 0 else sizes.amin)(() if dim is None else dim, keepdim)
    is_zero = sizes == 0
    if p == 0:  # a count, which stays in the graph with a gradient of zero
        return sizes.masked_fill(~is_zero, 1).masked_fill(is_zero, 0).sum(dim, keepdim)
    powers = (sizes.masked_fill(is_zero, 1) ** p).masked_fill(is_zero, 0 if p > 0 else math.inf)
    return _root(powers.sum(dim, keepdim), p)


@op(rules.norm, PUBLIC | COMPOSED)
def norm(
    input: Tensor,
    p: float | Literal["fro"] | None = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The `p`-norm of the elements over some dims, or all. "fro" means 2."""
    result = infer(rules.norm, input, p, dim, keepdim, dtype)
    wide = input.to(promotion.accumulator(dtype or input.dtype))
    return _norm(wide, 2 if p is None or isinstance(p, str) else p, dim, keepdim).to(result.dtype)


@op(rules.dist, PUBLIC | COMPOSED)
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    infer(rules.dist, input, other, p)
    return norm(input - other, p)

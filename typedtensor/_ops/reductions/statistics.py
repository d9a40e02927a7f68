"""Variances, covariances, norms and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Final, Literal

from typedtensor._ops.shape.complex_pairs import view_as_complex, view_as_real
from typedtensor._ops.shape.joining import atleast_2d, cat
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.reductions import totals as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused, fused_sum
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record, tracked
from typedtensor._tensor.registry import COMPOSED, FUNCTION, IN_PLACE, PUBLIC
from typedtensor._typing import D, S

# A deviation can be in a dtype's range when its square is not.
_BEFORE_A_ROOT: Final = dtypes.float64
# How many differences `cdist` forms at once.
_MOST_DIFFERENCES: Final = 1 << 24
# With fewer than this many, `cdist` lays the other rows innermost, so that runs of memory are long.
_FEW_FEATURES: Final = 32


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


def _shifted(values: Tensor, *shifts: Tensor) -> Tensor:
    """Values less each of some shifts in turn, in the dtype of those."""
    values = values.to(shifts[0].dtype)
    for shift in shifts:
        values = values - shift
    return values


def _mean_and_rest(values: Tensor, axes: tuple[int, ...], dtype: DType) -> tuple[Tensor, Tensor]:
    """The mean with its dims kept, and what its rounding lost, which a small spread would show."""
    corner = tuple(slice(1 if axis in axes else None) for axis in range(values.ndim))
    origin = values.detach()[corner].sum(axes, keepdim=True, dtype=dtype)
    origin = origin.masked_fill(~origin.isfinite(), 0)
    mean = origin + fused_sum(_shifted, axes, True, values, origin, mean=True)
    return mean, fused_sum(_shifted, axes, True, values, mean.detach(), mean=True)


def deviations_and_mean(values: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Values less their mean, and that mean with its dims kept. Equal values give exact zeros."""
    mean, rest = _mean_and_rest(values, axes, values.dtype)
    return fused(_shifted, values, mean.detach(), rest), mean


def _squared_deviations(values: Tensor, *shifts: Tensor) -> Tensor:
    return _squared_magnitude(_shifted(values, *shifts))


@fusable
def squares_and_mean(input: Tensor, axes: tuple[int, ...], dtype: DType) -> tuple[Tensor, Tensor]:
    """The sum of squared deviations and the mean, in a dtype and with their dims kept."""
    mean, rest = _mean_and_rest(input, axes, dtype)
    return fused_sum(_squared_deviations, axes, True, input, mean.detach(), rest), mean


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
    squares, mean = squares_and_mean(input, axes, promotion.promoted(input.dtype, least))
    if not keepdim:
        squares, mean = squares.squeeze(axes), mean.squeeze(axes)
    return squares / max(count - correction, 0), mean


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


@op(rules.cov, PUBLIC | COMPOSED)
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance of each pair of rows, whose columns are observations. One row gives a number.

    `fweights` say how often each observation occurred, and `aweights` how much it matters.
    """
    result = infer(rules.cov, input, fweights, aweights)
    rows = atleast_2d(input).to(promotion.accumulator(result.dtype))
    weights = rows.new_ones(rows.shape[1], dtype=promotion.real_part(rows.dtype))
    for given in (fweights, aweights):
        if given is not None:
            weights = weights * given
            if (given < 0).any() or (weights.numel() and not weights.any()):
                raise OutOfRangeError("needs weights that are not negative, and not all zero")
    total = weights.sum()
    deviations = rows - (rows * weights).sum(1, keepdim=True) / total
    lost = correction if aweights is None else correction * (weights * aweights).sum() / total
    covariances = deviations @ (deviations * weights).mH / (total - lost).clamp(min=0)
    return (covariances if result.shape else covariances.reshape(())).to(result.dtype)


@op(rules.corrcoef, PUBLIC | COMPOSED)
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation of each pair of rows. See `cov`."""
    dtype = infer(rules.corrcoef, input).dtype
    covariances = cov(input.to(promotion.accumulator(dtype)))
    if not covariances.ndim:
        return (covariances / covariances).to(dtype)
    spreads = covariances.diagonal().real.sqrt()
    ratios = covariances / spreads.unsqueeze(1) / spreads
    if dtype.is_complex:  # rounding may take either part past 1
        return view_as_complex(view_as_real(ratios).clamp(-1, 1))
    return ratios.clamp(-1, 1).to(dtype)


def _norm(input: Tensor, p: float, dim: int | Sequence[int] | None, keepdim: bool) -> Tensor:
    if p == 2:
        return _root(fused_sum(_squared_magnitude, dim, keepdim, input))
    if p == 1 or not input.numel():
        return fused_sum(lambda x: x.abs(), dim, keepdim, input)
    if math.isinf(p):
        sizes = input.abs()
        return (sizes.amax if p > 0 else sizes.amin)(() if dim is None else dim, keepdim)
    powers = fused_sum(_powers_of_sizes, dim, keepdim, input, p)
    return _root(powers, p) if p else powers


def _powers_of_sizes(input: Tensor, p: float) -> Tensor:
    sizes = input.abs()
    is_zero = sizes == 0
    if p == 0:  # a count, which stays in the graph with a gradient of zero
        return sizes.masked_fill(~is_zero, 1).masked_fill(is_zero, 0)
    return (sizes.masked_fill(is_zero, 1) ** p).masked_fill(is_zero, 0 if p > 0 else math.inf)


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


def _lengths(vectors: Tensor, p: float, dim: int) -> Tensor:
    """The norms along a dim. As in PyTorch's `cdist`, ties for a peak do not share a slope."""
    if not (math.isinf(p) and tracked(vectors) and vectors.numel()):
        return _norm(vectors, p, dim, False)

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        return grad.unsqueeze(dim) * vectors.sign() * (vectors.abs() == result.unsqueeze(dim))

    return record(_norm(vectors.detach(), p, dim, False)._array, (vectors, from_result(gradient)))


def _distances(left: Tensor, right: Tensor, p: float) -> Tensor:
    if left._array.shape[-1] >= _FEW_FEATURES:
        return _lengths(left.unsqueeze(-2) - right.unsqueeze(-3), p, -1)
    return _lengths(left.unsqueeze(-1) - right.mT.contiguous().unsqueeze(-3), p, -2)


@op(rules.cdist, FUNCTION | COMPOSED)
def cdist(
    x1: Tensor[D],
    x2: Tensor[D],
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor[D]:
    """The `p`-norm distance from each row of `x1` to each row of `x2`, over a broadcast batch.

    Euclidean distances of over 25 rows come from a matrix product, which is fast but loses digits
    for close rows. "use_mm_for_euclid_dist" or "donot_use_mm_for_euclid_dist" forces the choice.
    """
    result = infer(rules.cdist, x1, x2, p, compute_mode)
    left, right = (each.to(promotion.accumulator(result.dtype)) for each in (x1, x2))
    if p == 2 and max(result.shape[-2:]) > rules.MOST_ROWS_WITHOUT_PRODUCTS[compute_mode]:
        own, other = (each.square().sum(-1, keepdim=True) for each in (left, right))
        return _root((own + other.mT - 2 * left @ right.mT).clamp(min=0)).to(result.dtype)
    count, rows = math.prod(result.shape) * left._array.shape[-1], result.shape[-2]
    parts = (
        left.chunk(min(-(-count // _MOST_DIFFERENCES), rows), -2)
        if count > _MOST_DIFFERENCES
        else [left]
    )
    distances = [_distances(part, right, p) for part in parts]
    return (cat(distances, -2) if len(parts) > 1 else distances[0]).to(result.dtype)


@op(rules.renorm, PUBLIC | IN_PLACE | COMPOSED)
def renorm(input: Tensor[D, S], p: float, dim: int, maxnorm: float) -> Tensor[D, S]:
    """Each slice along a dim, scaled down if need be to a `p`-norm of `maxnorm`."""
    infer(rules.renorm, input, p, dim, maxnorm)
    wide = input.to(promotion.accumulator(input.dtype))
    norms = _norm(wide, p, [each for each in range(input.ndim) if each != dim % input.ndim], True)
    scales = (maxnorm / (norms + 1e-7)).where(norms > maxnorm, 1)
    return (wide * scales).to(input.dtype)

"""Variances and normalization, as a few passes of the general kernels in any layout."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array, converted, widened
from typedtensor._backend.cpu.extension import Fused, Gradients, of_those_given
from typedtensor._backend.kernels import LARGE, accelerates
from typedtensor._backend.primitives import Fold, apply_large, fold_large
from typedtensor._rules.dtypes import DType

# A variance below this may have lost squares that float32 cannot hold.
_LEAST_VARIANCE: Final = 1e-30
# With fewer elements than this in a channel, the statistics are as much work as the input.
_LEAST_AREA: Final = 16


def _sum(axes: tuple[int, ...], function: Callable[..., Array], *operands: Array) -> Array:
    return fold_large(operands[0], Fold.SUM, axes, True, function, *operands[1:])


def _deviations(values: Array, centre: Array) -> Any:
    return widened(values) - centre


def _plain_squares(values: Array) -> Any:
    return np.square(widened(values))


def _squares(values: Array, centre: Array, rest: Array) -> Any:
    return np.square(_deviations(values, centre) - rest)


def _products(values: Array, centre: Array, factors: Array) -> Any:
    return _deviations(values, centre) * widened(factors)


def _line(values: Array, centre: Array, slope: Array, offset: Array) -> Array:
    return converted(_deviations(values, centre) * slope + offset, DTYPE_OF[values.dtype])


def _plane(
    values: Array, centre: Array, slope: Array, offset: Array, grad: Array, gain: Array
) -> Array:
    sums = _deviations(values, centre) * slope + offset + widened(grad) * gain
    return converted(sums, DTYPE_OF[values.dtype])


def _moments(values: Array, count: int, sum_of: Callable[..., Array]) -> tuple[Array, Array, Array]:
    """The rounded mean, what that lost, and the sum of squared deviations."""
    centre = sum_of(widened, values) / count
    excess = centre * centre * count
    squares = sum_of(_plain_squares, values) - excess
    # Little cancels in that difference while the mean is within one deviation of zero.
    if (is_exact := (excess <= squares) & np.isfinite(squares)).all():
        return centre, np.zeros_like(centre), squares
    rest = np.where(is_exact, 0, sum_of(_deviations, values, centre) / count)
    return centre, rest, np.where(is_exact, squares, sum_of(_squares, values, centre, rest))


def _is_real(array: Array) -> bool:
    return DTYPE_OF[array.dtype].is_floating_point


@accelerates("squares_and_mean", "cpu")
def _squares_and_mean(input: Array, axes: tuple[int, ...], dtype: DType) -> Fused:
    if input.size < 2 or not _is_real(input):
        return None
    count, wanted = math.prod([input.shape[axis] for axis in axes]), NUMPY_DTYPE[dtype]
    centre, rest, squares = _moments(input, count, partial(_sum, axes))
    least = 0 if squares.dtype == wanted else _LEAST_VARIANCE * count
    if not least <= squares.min() <= squares.max() < math.inf:
        return None

    def pullback(of_squares: Array | None, of_mean: Array | None, _: Sequence[bool]) -> Gradients:
        slope = np.zeros_like(rest) if of_squares is None else (2 * of_squares).astype(rest.dtype)
        share = 0 if of_mean is None else (of_mean / count).astype(rest.dtype)
        return (apply_large(input, _line, centre, slope, share - rest * slope),)

    return (squares.astype(wanted, copy=False), centre.astype(wanted) + rest), pullback


def _standardized(
    values: Array,
    axes: tuple[int, ...],
    pooled: Callable[[Array], Array],
    count: int,
    weight: Array | None,
    bias: Array | None,
    eps: float,
) -> tuple[Array, Array, Array, Callable[[Array, bool], Gradients]] | None:
    """Normalize (N, groups, channels, area), and give the mean, the variance and a pullback too.

    The statistics are of `count` elements: those along some axes, whose sums are then `pooled`.
    """
    centre, rest, squares = _moments(values, count, lambda *terms: pooled(_sum(axes, *terms)))
    if not np.isfinite(squares).all():
        return None
    shape = (*values.shape[1:3], 1)
    scale = 1 / np.sqrt(squares / count + float(eps))
    gain = scale if weight is None else scale * widened(weight).reshape(shape)
    shift = 0 if bias is None else widened(bias).reshape(shape)

    def pullback(grad: Array, of_input: bool) -> Gradients:
        arriving = grad.reshape(values.shape)
        sums = _sum(axes, widened, arriving)
        moments = (_sum(axes, _products, values, centre, arriving) - rest * sums) * scale
        to_input = None
        if of_input:
            slope = -pooled(moments * gain) * scale / count
            offset = -pooled(sums * gain) / count - rest * slope
            to_input = apply_large(values, _plane, centre, slope, offset, arriving, gain)
            to_input = to_input.reshape(grad.shape)
        found = to_input, moments.sum(0).reshape(-1), sums.sum(0).reshape(-1)
        return of_those_given((values, weight, bias), found)

    result = apply_large(values, _line, centre, gain, shift - rest * gain)
    return result, centre + rest, squares / count, pullback


def _has_large_channels(input: Array) -> bool:
    return input.size >= LARGE and _is_real(input) and math.prod(input.shape[2:]) >= _LEAST_AREA


@accelerates("group_normalize", "cpu")
def _group_normalize(
    input: Array, groups: int, weight: Array | None, bias: Array | None, eps: float
) -> Fused:
    if not _has_large_channels(input):
        return None
    values = input.reshape(len(input), groups, input.shape[1] // groups, -1)

    def pooled(sums: Array) -> Array:  # one for each channel, to lie as channels-last input does
        return np.repeat(sums.sum(2, keepdims=True), values.shape[2], 2)

    if (found := _standardized(values, (3,), pooled, values[0, 0].size, weight, bias, eps)) is None:
        return None
    result, _, _, pullback = found
    return result.reshape(input.shape), lambda grad, needed: pullback(grad, needed[0])


def batch_normalize(input: Array, weight: Array | None, bias: Array | None, eps: float) -> Fused:
    """Batch normalization of large channels in any floating dtype, without a copy."""
    if not _has_large_channels(input):
        return None
    values = input.reshape(len(input), 1, input.shape[1], -1)
    count = input.size // input.shape[1]
    if (found := _standardized(values, (0, 3), np.asarray, count, weight, bias, eps)) is None:
        return None
    result, mean, variance, of_result = found

    def pullback(grad: Array | None, _: object, __: object, needed: Sequence[bool]) -> Gradients:
        return (None,) * len(needed) if grad is None else of_result(grad, needed[0])

    return (result.reshape(input.shape), mean.reshape(-1), variance.reshape(-1)), pullback

"""Small operations on arrays that many ops rest on, and that devices may do better than numpy."""

import enum
import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE, Array, converted, order_after, widened
from typedtensor._backend.kernels import HUGE, SIZABLE, kernel
from typedtensor._backend.long_products import product
from typedtensor._backend.precision import rounded
from typedtensor._backend.ranking import numbered
from typedtensor._rules.dtypes import DType

# How many numbers may be added one after another before rounding errors build up.
_RUN: Final = 128

OUT_OF_RANGE: Final = "got {index}, which is out of range for a dim of size {high}"


class Fold(enum.IntEnum):
    """A way to combine numbers: the `Fold` of kernels/cpu/folds.h."""

    SUM = 0
    PRODUCT = 1
    MAXIMUM = 2
    MINIMUM = 3


@kernel
def matmul(left: Array, right: Array) -> Array:
    """A matrix product with numpy's broadcasting. The 16-bit floats accumulate in float32."""
    result = product(widened(rounded(left)), widened(rounded(right)))
    return result.astype(left.dtype, copy=False)


@kernel
def total(array: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """A sum in the array's own dtype. The 16-bit floats accumulate in float32."""
    wide = widened(array)
    result: Array
    if wide.size > _RUN and wide.dtype.kind in "fc" and _has_long_runs(wide, axes):
        for axis in sorted(axes, key=lambda axis: -array.strides[axis]):
            wide = _total_in_blocks(wide, axis)
        result = wide if keepdims else wide.squeeze(axes)
    else:
        result = wide.sum(axes, wide.dtype, keepdims=keepdims)
    return result.astype(array.dtype, copy=False)


def _has_long_runs(array: Array, axes: tuple[int, ...]) -> bool:
    """numpy sums adjacent elements pairwise, but all others into one running total."""
    if not isinstance(array, np.ndarray) or math.prod(array.shape[i] for i in axes) <= _RUN:
        return False
    return not (array.flags.c_contiguous and min(axes) == array.ndim - len(axes))


def _total_in_blocks(array: Array, axis: int) -> Array:
    before = (slice(None),) * axis
    while (size := array.shape[axis]) > _RUN:
        width, spare = divmod(size, _RUN)
        blocks = (*array.shape[:axis], _RUN, width, *array.shape[axis + 1 :])
        rest = array[(*before, slice(size - spare, None))]
        array = array[(*before, slice(size - spare))].reshape(blocks).sum(axis)
        if spare:
            array[(*before, slice(1))] += rest.sum(axis, keepdims=True)
    result: Array = array.sum(axis, keepdims=True)
    return result


def folded(
    fold: Fold,
    axes: tuple[int, ...],
    keepdims: bool,
    function: Callable[..., Array] | None,
    first: Array,
    *others: Array,
) -> Array:
    """Reduce an array, or an elementwise function of some, in the dtype that it has."""
    return (fold_large if first.size >= SIZABLE else _fold)(
        first, fold, axes, keepdims, function, *others
    )


@kernel
def fold_large(
    first: Array,
    fold: Fold,
    axes: tuple[int, ...],
    keepdims: bool,
    function: Callable[..., Array] | None,
    *others: Array,
) -> Array:
    """`folded`, for an array so big that a device should not store the function's values."""
    return _fold(first, fold, axes, keepdims, function, *others)


def _fold(
    first: Array,
    fold: Fold,
    axes: tuple[int, ...],
    keepdims: bool,
    function: Callable[..., Array] | None,
    *others: Array,
) -> Array:
    values = first if function is None else function(first, *others)
    if fold is Fold.SUM:
        return total(values, axes, keepdims)
    wide = widened(values)
    if fold is Fold.PRODUCT:
        result: Array = wide.prod(axes, wide.dtype, keepdims=keepdims)
    else:
        result = (wide.max if fold is Fold.MAXIMUM else wide.min)(axes, keepdims=keepdims)
    return result.astype(values.dtype, copy=False)


def total_in(dtype: DType, array: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """The sum of an array's elements, each first converted to a dtype."""
    if array.dtype == NUMPY_DTYPE[dtype]:
        return total(array, axes, keepdims)
    return folded(Fold.SUM, axes, keepdims, lambda each: converted(each, dtype), array)


@kernel
def first_leader(array: Array, axis: int, largest: bool) -> Array:
    """The index of the first largest or smallest element along an axis, which is kept."""
    wide = widened(array)
    indices: Array = (wide.argmax if largest else wide.argmin)(axis, keepdims=True)
    return indices


@kernel
def running_leaders(array: Array, axis: int, largest: bool) -> Array:
    """Where along an axis the largest or smallest element so far last occurred. NaN wins."""
    rows = np.moveaxis(widened(array), axis, -1)
    best = scanned(np.maximum if largest else np.minimum, rows, -1)
    takes_lead = (rows == best) | (rows != rows)
    latest = scanned(np.maximum, takes_lead * numbered(rows, rows.shape[-1]), -1)
    return np.moveaxis(latest, -1, axis)


@kernel
def running(array: Array, axis: int, multiply: bool) -> Array:
    """Running sums or products along an axis, in the array's dtype but in double precision."""
    kind = array.dtype.kind
    working = np.int64 if kind in "iu" else np.complex128 if kind == "c" else np.float64
    result: Array = (np.cumprod if multiply else np.cumsum)(widened(array), axis, working)
    return result.astype(array.dtype, order_after(array), copy=False)


def scanned(function: Callable[[Array, Array], Array], array: Array, axis: int) -> Array:
    """The running results of a function along an axis. A ufunc must be associative."""
    if isinstance(function, np.ufunc) and isinstance(array, np.ndarray):
        return function.accumulate(array, axis)
    result, reach = np.moveaxis(array, axis, 0).copy(), 1
    if isinstance(function, np.ufunc):
        # CuPy accumulates only sums and products. Each step doubles the reach of every element.
        while reach < len(result):
            result[reach:] = function(result[:-reach], result[reach:])
            reach *= 2
    else:
        for place in range(1, len(result)):
            result[place] = function(result[place, ...], result[place - 1, ...])
    return np.moveaxis(result, 0, axis)


def spreads(left: Array, right: Array) -> bool:
    """Whether two arrays broadcast to a huge one, as a column and a row may."""
    if left.size * right.size < HUGE or left.shape == right.shape:
        return False
    sizes = zip_longest(left.shape[::-1], right.shape[::-1], fillvalue=1)
    return math.prod(map(max, sizes)) >= HUGE


def apply(function: Callable[..., Any], first: Array, *others: Array, least: int = SIZABLE) -> Any:
    """An elementwise function of arrays and numpy's scalars, in one pass if any is not small."""
    if first.size >= least:
        return apply_large(first, function, *others)
    for other in others:
        if other.size >= least or spreads(first, other):
            return apply_large(first, function, *others)
    return function(first, *others)


@kernel
def apply_large(first: Array, function: Callable[..., Any], *others: Array | complex) -> Any:
    """`function(first, *others)`. A number from Python is taken in the dtype of the first."""
    return function(first, *others)


def apply_exactly(function: np.ufunc, left: Array, right: Array) -> Array:
    """A function that CuPy does less exactly, as numpy does it. One operand may be a scalar."""
    return apply_beside(right if isinstance(left, np.generic) else left, function, left, right)


@kernel
def apply_beside(array: Array, function: np.ufunc, left: Array, right: Array) -> Array:
    """`apply_exactly`, on the device of the operand that is given first."""
    result: Array = function(left, right)
    return result


def choose(mask: Array, where_true: Array, where_false: Array) -> Array:
    """`np.where` between operands of one dtype, which CuPy would not keep if it is bfloat16."""
    result: Array = apply(_chosen, mask, where_true, where_false)
    return result


def _chosen(mask: Array, where_true: Array, where_false: Array) -> Array:
    return np.where(mask, where_true, where_false).astype(where_true.dtype, copy=False)


@kernel
def rectify(array: Array) -> Array:
    """The larger of each element and zero. NaN stays."""
    result: Array = np.maximum(array, array.dtype.type(0))
    return result


@kernel
def pass_where_positive(array: Array, gate: Array) -> Array:
    """The array, zeroed wherever a gate of its shape and dtype is zero or less."""
    return choose(gate <= 0, array.dtype.type(0), array)


@kernel
def check_key(array: Array, key: tuple[Any, ...]) -> Array:
    """See to it that reading at a key out of range is an IndexError, as it is in numpy anyway.

    On a GPU this takes a launch, so the functions below leave it to their callers.
    """
    return array


@kernel
def read_at(array: Array, key: tuple[Any, ...]) -> Array:
    """Copy out what a key with index arrays selects."""
    result: Array = array[key]
    return result


@kernel
def write_at(array: Array, key: tuple[Any, ...], values: Array) -> Array:
    """Set what a key selects, and return the array. Of repeated indices the last wins."""
    array[key] = values
    return array


@kernel
def add_at(array: Array, key: tuple[Any, ...], values: Array) -> Array:
    """Add to what a key with index arrays selects, and return the array. Repeats accumulate.

    The caller has checked that the indices are in range.
    """
    wide = widened(array)
    if (positions := _flat_positions(wide, key)) is None:
        np.add.at(wide, key, widened(values))
    else:  # numpy is ten times as fast with one flat index
        addends = np.broadcast_to(widened(values), positions.shape)
        np.add.at(wide.reshape(-1), positions.reshape(-1), addends.reshape(-1))
    if wide is not array:
        array[...] = wide
    return array


def _flat_positions(array: Array, key: tuple[Any, ...]) -> Array | None:
    """What a key of only integer arrays selects, as indices into a row-major array's memory."""
    if not (array.flags.c_contiguous and array.size and key):
        return None
    if not all(isinstance(each, np.ndarray) and each.dtype.kind == "i" for each in key):
        return None
    row_shape = array.shape[len(key) :]
    width = math.prod(row_shape)
    starts = np.asarray(np.ravel_multi_index(key, array.shape[: len(key)], mode="wrap"))
    positions: Array = starts[..., None] * width + np.arange(width) if width > 1 else starts
    return positions.reshape(starts.shape + row_shape)


@kernel
def multiply_at(array: Array, key: tuple[Any, ...], values: Array) -> Array:
    """Like `add_at`, but multiply."""
    np.multiply.at(array, key, values)
    return array


@kernel
def keep_extreme_at(array: Array, key: tuple[Any, ...], values: Array, largest: bool) -> Array:
    """Like `add_at`, but keep the largest or the smallest. NaN wins."""
    wide = widened(array)
    (np.maximum if largest else np.minimum).at(wide, key, widened(values))
    if wide is not array:
        array[...] = wide
    return array


@kernel
def checks_later(index: Array, low: int, high: int, complaint: str) -> bool:
    """Whether the device takes on the check that indices are from `low` up to `high`.

    It then raises, with the complaint, before any value can be read from it.
    """
    return False


@kernel
def confirm_indices(array: Array) -> Array:
    """Raise if the array's device has met a bad index. Call it before values reach the host."""
    return array


@kernel
def any_outside(index: Array, low: int, high: int) -> bool:
    """Whether any of some indices is below `low` or not below `high`."""
    return int(index.min()) < low or int(index.max()) >= high


def first_outside(index: Array, low: int, high: int) -> int | None:
    """An index that is below `low` or not below `high`, if there is one."""
    if not (index.size and any_outside(index, low, high)):
        return None
    return least if (least := int(index.min())) < low else int(index.max())

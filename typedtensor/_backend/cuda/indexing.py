"""Indexing by arrays, with numpy's meaning.

Left to itself CuPy wraps an index that is out of range, lets any of several writes to one place
win, and cannot add at indices in every dtype.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Final, TypeAlias

import cupy
import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE, Array, apart_from, widened
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    WARP,
    Grid,
    Source,
    over_elements,
    packed,
)
from typedtensor._backend.cuda.offering import Fused, Gradients, Needed, any_array, fuses, offers
from typedtensor._backend.cuda.runtime import to_gpu
from typedtensor._rules import dtypes

Key: TypeAlias = tuple[Any, ...]

_SOURCE: Final = Source("indexing.cu")
_INT64: Final = NUMPY_DTYPE[dtypes.int64]
# The columns that one warp of add_rows sums.
_TILE: Final = 4 * WARP
# add_rows compares each index with every other, so it is given at most this many at once.
ROWS_AT_ONCE = 8192


def finds_outside(ranges: Iterable[tuple[Array, int, int]], excused: int | None = None) -> bool:
    """Whether any `(indices, low, high)` has an index not from low up to high. Waits, once."""
    found = cupy.zeros((), np.bool_)
    for indices, low, high in ranges:
        if indices.size:
            bounds = (low, high, excused is not None, int(excused or 0))
            given = (packed(indices, _INT64), found, indices.size, *bounds)
            _SOURCE.launch("find_outside", FLOAT32, over_elements(indices.size), *given)
    return bool(found)


def _is_array(part: object) -> bool:
    return isinstance(part, np.ndarray | cupy.ndarray)


def _dims_taken(part: Any) -> int:
    if part is None or part is Ellipsis or isinstance(part, bool | np.bool_):
        return 0
    return int(part.ndim) if _is_array(part) and part.dtype == np.bool_ else 1


def _index_arrays(array: Array, key: Key) -> Iterator[tuple[Array, int]]:
    """Each array of integers in a key, with the dim that it indexes."""
    dim = 0
    for part in key:
        if part is Ellipsis:
            dim += array.ndim - sum(map(_dims_taken, key))
        elif _is_array(part) and part.dtype != np.bool_:
            yield part, dim
        dim += _dims_taken(part)


def _lone_mask(array: Array, key: Key) -> Array | None:
    """The mask that ends a key of full slices, shaped to broadcast to the array."""
    *before, mask = key or (None,)
    if not (isinstance(mask, cupy.ndarray) and mask.dtype == np.bool_):
        return None
    if not all(isinstance(part, slice) and part == slice(None) for part in before):
        return None
    return mask.reshape(mask.shape + (1,) * (array.ndim - len(before) - mask.ndim))


@offers("any_outside", any_array)
def any_outside(index: Array, low: int, high: int) -> bool:
    """With one wait."""
    return finds_outside([(index, low, high)])


@offers("check_key", any_array)
def check_key(array: Array, key: Key) -> Array:
    """With one wait for all of the key's arrays."""
    ranges = [
        (each, -array.shape[dim], array.shape[dim]) for each, dim in _index_arrays(array, key)
    ]
    # numpy does not look at indices that broadcast to nothing.
    if ranges and all(indices.size for indices, _, _ in ranges) and finds_outside(ranges):
        raise IndexError("an index is out of range")
    return array


@offers("write_at", any_array)
def write_at(array: Array, key: Key, values: Array) -> Array:
    """A write in which every write to a place is given the value of the last."""
    if np.ndim(values) == 0 and (mask := _lone_mask(array, key)) is not None:
        np.copyto(array, values, "unsafe", mask)  # unlike indexing, this does not count the mask
        return array
    if np.size(values) > 1 and any(indices.size > 1 for indices, _ in _index_arrays(array, key)):
        turns = cupy.empty(array.shape, _INT64)
        turns[key] = 0
        shape = turns[key].shape
        cupy.maximum.at(turns, key, cupy.arange(math.prod(shape), dtype=_INT64).reshape(shape))
        values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :])
        values = np.broadcast_to(values, shape).ravel()[turns[key]]
    elif isinstance(values, cupy.ndarray):
        values = apart_from(array, values)
    array[key] = values
    return array


@offers("add_at", any_array)
def add_at(array: Array, key: Key, values: Array) -> Array:
    """A sum by atomics, which CuPy has neither for complex numbers nor for most narrow dtypes."""
    if array.dtype.kind == "c":
        cupy.add.at(array.real, key, values.real)
        cupy.add.at(array.imag, key, values.imag)
        return array
    wide = array.astype(_INT64, copy=False) if array.dtype.kind in "biu" else widened(array)
    cupy.add.at(wide, key, values)
    if wide is not array:
        array[...] = wide
    return array


@offers("multiply_at", any_array)
def multiply_at(array: Array, key: Key, values: Array) -> Array:
    """There is no atomic product, so this rare op is done on the host."""
    product = cupy.asnumpy(array)
    places = tuple(cupy.asnumpy(part) if _is_array(part) else part for part in key)
    np.multiply.at(product, places, cupy.asnumpy(values))
    array[...] = to_gpu(product, cupy.cuda.Device().id)
    return array


@offers("keep_extreme_at", any_array)
def keep_extreme_at(array: Array, key: Key, values: Array, largest: bool) -> Array:
    """By atomics, which CuPy lacks for the narrow dtypes, and which give NaN no special place."""
    is_whole = array.dtype.kind in "biu"
    wide, rivals = (
        each.astype(_INT64) if is_whole else widened(each).copy() for each in (array, values)
    )
    (cupy.maximum if largest else cupy.minimum).at(wide, key, rivals)
    if not is_whole:
        nans = np.where(np.isnan(array), widened(array), 0)
        cupy.add.at(nans, key, np.where(np.isnan(rivals), rivals, 0))
        wide = np.where(np.isnan(nans), nans, wide)
    array[...] = wide
    return array


@offers("restrided", any_array)
def restrided(array: Array, strides: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """numpy's function does not hand CuPy's arrays on."""
    return cupy.lib.stride_tricks.as_strided(array, shape, strides)


@fuses("lookup_rows")
def lookup_rows(weight: Array, indices: Array, padding_idx: int | None) -> Fused | None:
    """Rows, with a gradient that has no atomics. The composed form words a bad index's error."""
    (count, width), rows = weight.shape, packed(indices).reshape(-1)
    if not rows.size or finds_outside([(rows, 0, count)]):
        return None
    tiles, skipped = -(-width // _TILE), -1 if padding_idx is None else int(padding_idx)

    def pullback(grad: Array, _: Needed) -> Gradients:
        values, table = packed(grad).reshape(-1, width), cupy.zeros((count, width), FLOAT32)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            length = len(rows[part])
            given = (values[part], rows[part], table, length, width, tiles, skipped)
            _SOURCE.launch("add_rows", grad.dtype, Grid(length * tiles, WARP), *given)
        return [packed(table, grad.dtype), None]

    return weight.take(rows, axis=0).reshape(*indices.shape, width), pullback

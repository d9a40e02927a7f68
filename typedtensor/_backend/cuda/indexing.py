"""Indexing by arrays, with numpy's meaning.

Left to itself CuPy wraps an index that is out of range, lets any of several writes to one place
win, and cannot add at indices in every dtype.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, Final, TypeAlias

import cupy
import numpy as np

from typedtensor._backend.arrays import Array, apart_from, widened
from typedtensor._backend.cuda import faults
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    INT64,
    WARP,
    Grid,
    Source,
    packed,
)
from typedtensor._backend.cuda.offering import Fused, Gradients, Needed, any_array, fuses, offers
from typedtensor._backend.cuda.runtime import to_gpu, to_host
from typedtensor._backend.primitives import OUT_OF_RANGE

Key: TypeAlias = tuple[Any, ...]

_SOURCE: Final = Source("indexing.cu")
# The columns that one warp of add_rows sums.
_TILE: Final = 4 * WARP
# add_rows compares each index with every other, so it is given at most this many at once.
ROWS_AT_ONCE = 8192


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


@offers("checks_later", any_array)
def checks_later(index: Array, low: int, high: int, complaint: str) -> bool:
    """Until the check is read, CuPy wraps a bad index around. A dim of size 0 cannot take that."""
    if low < high:
        faults.check(index, low, high, complaint)
    return low < high


@offers("confirm_indices", any_array)
def confirm_indices(array: Array) -> Array:
    """Waits only if there have been checks since the last time."""
    faults.raise_any()
    return array


@offers("check_key", any_array)
def check_key(array: Array, key: Key) -> Array:
    """With no wait."""
    ranges = [(each, array.shape[dim]) for each, dim in _index_arrays(array, key)]
    # numpy does not look at indices that broadcast to nothing.
    if all(indices.size for indices, _ in ranges):
        for indices, size in ranges:
            if not checks_later(indices, -size, size, OUT_OF_RANGE):
                raise IndexError("an index is out of range")
    return array


def _unless_faulty(values: Array, instead: Callable[[], Array], dtype: np.dtype[Any]) -> Array:
    """What to write. After a bad index, that must leave the target as it is."""
    if (has_fault := faults.has_fault()) is None:
        return values
    return np.where(has_fault, instead(), values).astype(dtype, copy=False)


@offers("write_at", any_array)
def write_at(array: Array, key: Key, values: Array) -> Array:
    """A write in which every write to a place is given the value of the last."""
    if np.ndim(values) == 0 and (mask := _lone_mask(array, key)) is not None:
        np.copyto(array, values, "unsafe", mask)  # unlike indexing, this does not count the mask
        return array
    if np.size(values) > 1 and any(indices.size > 1 for indices, _ in _index_arrays(array, key)):
        turns = cupy.empty(array.shape, INT64)
        turns[key] = 0
        shape = turns[key].shape
        cupy.maximum.at(turns, key, cupy.arange(math.prod(shape), dtype=INT64).reshape(shape))
        values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :])
        values = np.broadcast_to(values, shape).ravel()[turns[key]]
    elif isinstance(values, cupy.ndarray):
        values = apart_from(array, values)
    if any(True for _ in _index_arrays(array, key)):
        values = _unless_faulty(values, lambda: array[key], array.dtype)
    array[key] = values
    return array


@offers("add_at", any_array)
def add_at(array: Array, key: Key, values: Array) -> Array:
    """A sum by atomics, which CuPy has neither for complex numbers nor for most narrow dtypes."""
    values = _unless_faulty(values, lambda: array.dtype.type(0), array.dtype)
    if array.dtype.kind == "c":
        cupy.add.at(array.real, key, values.real)
        cupy.add.at(array.imag, key, values.imag)
        return array
    wide = array.astype(INT64, copy=False) if array.dtype.kind in "biu" else widened(array)
    cupy.add.at(wide, key, values)
    if wide is not array:
        array[...] = wide
    return array


@offers("multiply_at", any_array)
def multiply_at(array: Array, key: Key, values: Array) -> Array:
    """There is no atomic product, so this rare op is done on the host."""
    product = to_host(array)
    places = tuple(cupy.asnumpy(part) if _is_array(part) else part for part in key)
    np.multiply.at(product, places, cupy.asnumpy(values))
    array[...] = to_gpu(product, cupy.cuda.Device().id)
    return array


@offers("keep_extreme_at", any_array)
def keep_extreme_at(array: Array, key: Key, values: Array, largest: bool) -> Array:
    """By atomics, which CuPy lacks for the narrow dtypes, and which give NaN no special place."""
    is_whole = array.dtype.kind in "biu"
    wide, rivals = (
        each.astype(INT64) if is_whole else widened(each).copy() for each in (array, values)
    )
    (cupy.maximum if largest else cupy.minimum).at(wide, key, rivals)
    if not is_whole:
        nans = np.where(np.isnan(array), widened(array), 0)
        cupy.add.at(nans, key, np.where(np.isnan(rivals), rivals, 0))
        wide = np.where(np.isnan(nans), nans, wide)
    array[...] = _unless_faulty(wide, lambda: array, wide.dtype)
    return array


@offers("restrided", any_array)
def restrided(array: Array, strides: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """numpy's function does not hand CuPy's arrays on."""
    return cupy.lib.stride_tricks.as_strided(array, shape, strides)


@fuses("lookup_rows")
def lookup_rows(weight: Array, indices: Array, padding_idx: int | None) -> Fused | None:
    """Rows, with a gradient that has no atomics."""
    (count, width), rows = weight.shape, packed(indices).reshape(-1)
    if not rows.size:
        return None
    faults.check(rows, 0, count, "needs indices from 0 to {last}, got {index}")
    tiles, skipped = -(-width // _TILE), -1 if padding_idx is None else int(padding_idx)

    def pullback(grad: Array, _: Needed) -> Gradients:
        values, table = packed(grad).reshape(-1, width), cupy.zeros((count, width), FLOAT32)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            length = len(rows[part])
            given = (values[part], rows[part], table, length, count, width, tiles, skipped)
            _SOURCE.launch("add_rows", grad.dtype, Grid(length * tiles, WARP), *given)
        return [packed(table, grad.dtype), None]

    return weight.take(rows, axis=0).reshape(*indices.shape, width), pullback

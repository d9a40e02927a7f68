"""Sorting, in whole or in part.

A value of 32 bits or fewer and its index go into one int64, so that the order has no ties, and
numpy's vectorised sort gives a stable one.
"""

from typing import Final

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.cpu.extension import native
from typedtensor._backend.cpu.formulas import compute_into
from typedtensor._backend.kernels import SIZABLE, accelerates
from typedtensor._backend.layouts import copied

_INT32: Final = np.iinfo(np.int32)
_TOP: Final = np.int32(_INT32.max)
# With fewer than this many elements for each that is wanted, a shortlist does not pay.
_FEW: Final = 100


def _ranks(array: Array) -> Array:
    """Integers in the order of the values. NaN is the largest, and the zeros are equal."""
    if array.dtype.kind in "biu":
        return array.astype(np.int32)
    values = widened(array)
    size = np.abs(values).view(np.int32)
    return np.where(values != values, _TOP, np.where(values < 0, -size, size))


def _packed(array: Array, flipped_bits: Array, indices: Array) -> Array:
    packed: Array = (_ranks(array) ^ flipped_bits).astype(np.int64) << 32 | indices
    return packed


def _fits_32_bits(array: Array) -> bool:
    if array.itemsize <= 4:
        return True
    return array.dtype.kind == "i" and _INT32.min <= array.min() and array.max() <= _INT32.max


def _by_packing(rows: Array, count: int, largest: bool) -> Array | None:
    length = rows.shape[-1]
    operands = rows, np.int32(-largest), np.arange(length)
    if (packed := compute_into(np.empty(rows.shape, np.int64), _packed, *operands)) is None:
        return None
    if 2 * count <= length:
        packed.partition(count - 1)
        packed = packed[..., :count]
    packed.sort()
    return packed[..., :count] & 0xFFFFFFFF


def _by_shortlist(rows: Array, count: int, largest: bool) -> Array | None:
    values = rows.astype(np.int64, copy=False) if rows.dtype.kind in "biu" else widened(rows)
    matrix = (values if values.flags.c_contiguous else copied(values, "C")).reshape(
        -1, rows.shape[-1]
    )
    found = native.leading_indices(matrix, count, largest)
    return None if found is None else found.reshape(*rows.shape[:-1], count)


@accelerates("leading_indices", "cpu")
def _leading_indices(array: Array, count: int, axis: int, largest: bool) -> Array | None:
    length = array.shape[axis]
    if array.size < SIZABLE or not count or array.dtype.kind == "c" or length > _INT32.max:
        return None
    packs = length < _FEW * count and _fits_32_bits(array)
    found = (_by_packing if packs else _by_shortlist)(array.swapaxes(axis, -1), count, largest)
    if found is None or axis == array.ndim - 1:
        return found
    return copied(found.swapaxes(axis, -1), "C")


@accelerates("sorting_order", "cpu")
def _sorting_order(array: Array, axis: int, descending: bool) -> Array | None:
    return _leading_indices(array, array.shape[axis], axis, descending)

"""numpy's matrix product, in pieces between which Python can handle Ctrl-C."""

import math
from typing import Final

import numpy as np

from typedtensor._backend.arrays import Array

# In multiplications: a fraction of a second, and still enough to keep many cores busy.
_LONGEST_PIECE: Final = 1 << 33
# BLAS slows down on matrices much narrower than this.
_LEAST_SIDE: Final = 256


def product(left: Array, right: Array) -> Array:
    """`left @ right`."""
    if _is_short(left, right):
        whole: Array = np.matmul(left, right)
        return whole
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    result = np.empty((*batch, left.shape[-2], right.shape[-1]), np.result_type(left, right))
    left, right = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (left, right))
    _fill(result, left, right)
    return result


def _is_short(left: Array, right: Array) -> bool:
    if left.size * right.size <= _LONGEST_PIECE or min(left.ndim, right.ndim) < 2:
        return True
    matrices = math.prod(np.broadcast_shapes(left.shape[:-2], right.shape[:-2]))
    work = matrices * math.prod(left.shape[-2:]) * right.shape[-1]
    return work <= _LONGEST_PIECE or not isinstance(left, np.ndarray)


def _fill(result: Array, left: Array, right: Array) -> None:
    """Halve the batch, and then the longer side of the result, until the pieces are short."""
    is_long = result.size * left.shape[-1] > _LONGEST_PIECE
    if is_long and result.size > math.prod(result.shape[-2:]):
        axis = int(np.argmax(result.shape[:-2]))
        for pieces in zip(*(_halves(each, axis) for each in (result, left, right)), strict=True):
            _fill(*pieces)
    elif is_long and result.shape[-2] > max(result.shape[-1], _LEAST_SIDE):
        for target, rows in zip(_halves(result, -2), _halves(left, -2), strict=True):
            _fill(target, rows, right)
    elif is_long and result.shape[-1] > _LEAST_SIDE:
        for target, columns in zip(_halves(result, -1), _halves(right, -1), strict=True):
            _fill(target, left, columns)
    else:
        np.matmul(left, right, out=result)


def _halves(array: Array, axis: int) -> list[Array]:
    return np.array_split(array, 2, axis)

"""Small operations on arrays that many ops rest on, and that devices may do better than numpy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.kernels import kernel


@kernel
def matmul(left: Array, right: Array) -> Array:
    """A matrix product with numpy's broadcasting. The 16-bit floats accumulate in float32."""
    result: Array = np.matmul(widened(left), widened(right))
    return result.astype(left.dtype, copy=False)


@kernel
def total(array: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """A sum in the array's own dtype. The 16-bit floats accumulate in float32."""
    wide = widened(array)
    result: Array = wide.sum(axes, wide.dtype, keepdims=keepdims)
    return result.astype(array.dtype, copy=False)


@kernel
def apply_large(first: Array, function: Callable[..., Array], *others: Array | complex) -> Array:
    """`function(first, *others)` for a ufunc and float operands big enough to share out."""
    return function(first, *others)


@kernel
def rectify(array: Array) -> Array:
    """The larger of each element and zero. NaN stays."""
    result: Array = np.maximum(array, array.dtype.type(0))
    return result


@kernel
def pass_where_positive(array: Array, gate: Array) -> Array:
    """The array, zeroed wherever a gate of its shape and dtype is zero or less."""
    return np.where(gate <= 0, array.dtype.type(0), array)


@kernel
def read_at(array: Array, key: tuple[Any, ...]) -> Array:
    """Copy out what a key with index arrays selects. An index out of range is an IndexError."""
    result: Array = array[key]
    return result


@kernel
def write_at(array: Array, key: tuple[Any, ...], values: Array) -> Array:
    """Set what a key selects, and return the array. Of repeated indices the last wins."""
    array[key] = values
    return array


@kernel
def add_at(array: Array, key: tuple[Any, ...], values: Array) -> Array:
    """Add to what a key with index arrays selects, and return the array. Repeats accumulate."""
    wide = widened(array)
    np.add.at(wide, key, widened(values))
    if wide is not array:
        array[...] = wide
    return array

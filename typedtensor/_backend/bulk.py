"""Treating many arrays as one, for devices on which each call costs a launch."""

from collections.abc import Sequence

from typedtensor._backend.arrays import Array
from typedtensor._backend.kernels import kernel


@kernel
def lie_alike(first: Array, others: Sequence[Array]) -> bool:
    """Whether arrays have no gaps and one order in memory, on a device that gains by joining."""
    return False


def in_memory_order(array: Array, model: Array) -> Array:
    """A view whose dims are in the order in which those of `model` lie in memory."""
    if model.flags.c_contiguous:
        return array
    return array.transpose(sorted(range(model.ndim), key=lambda dim: -model.strides[dim]))


@kernel
def join_into(flat: Array, arrays: Sequence[Array]) -> Array:
    """Fill a vector with the memory of arrays that have no gaps, end to end, and return it."""
    start = 0
    for each in arrays:
        flat[start : start + each.size] = in_memory_order(each, each).reshape(-1)
        start += each.size
    return flat


@kernel
def spread_over(flat: Array, arrays: Sequence[Array]) -> Array:
    """Undo `join_into`."""
    start = 0
    for each in arrays:
        in_memory_order(each, each).reshape(-1)[...] = flat[start : start + each.size]
        start += each.size
    return flat


@kernel
def sum_of(first: Array, others: Sequence[Array]) -> Array:
    """The sum of several arrays of one shape and dtype, in order."""
    result: Array = sum(others, first)
    return result

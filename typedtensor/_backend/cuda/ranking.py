"""Ranking along an axis."""

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.offering import any_array, offers
from typedtensor._backend.ranking import sorting_order


@offers("leading_indices", any_array)
def leading_indices(array: Array, count: int, axis: int, largest: bool) -> Array:
    """By a full sort, since CuPy's `argpartition` gives a NaN no place in the order."""
    return sorting_order(array, axis, largest)[(*[slice(None)] * axis, slice(count))].copy()

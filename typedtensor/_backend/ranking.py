"""Sorting and ranking along an axis. NaN counts as the largest value."""

import numpy as np

from typedtensor._backend.arrays import Array, order_after, widened
from typedtensor._backend.kernels import kernel


def _comparable(array: Array) -> Array:
    return array.view(np.uint8) if array.dtype.kind == "b" else widened(array)


@kernel
def sorting_order(array: Array, axis: int, descending: bool) -> Array:
    """The indices that sort along an axis. Equal elements keep their order."""
    keys = _comparable(array)
    order: Array = np.argsort(np.flip(keys, axis) if descending else keys, axis, kind="stable")
    if descending:
        order = array.shape[axis] - 1 - np.flip(order, axis)
    return order.astype(np.int64, order_after(array), copy=False)


@kernel
def leading_indices(array: Array, count: int, axis: int, largest: bool) -> Array:
    """The indices of the `count` largest or smallest elements along an axis, best first."""
    size, before = array.shape[axis], (slice(None),) * axis
    if not 0 < 4 * count <= size or size < 64:
        return sorting_order(array, axis, largest)[(*before, slice(count))].copy()
    # Finding the few and sorting only them takes linear time.
    split = np.argpartition(_comparable(array), size - count if largest else count - 1, axis)
    chosen = np.sort(split[(*before, slice(-count, None) if largest else slice(count))], axis)
    order = sorting_order(np.take_along_axis(array, chosen, axis), axis, largest)
    return np.take_along_axis(chosen, order, axis)


def commonest(array: Array, axis: int) -> Array:
    """The last index of the commonest value along an axis, which is kept. Ties go to the least."""
    keys = np.moveaxis(array, axis, -1)
    order = sorting_order(keys, keys.ndim - 1, False)
    ordered = np.take_along_axis(keys, order, -1)
    is_first = np.ones_like(order, np.bool_, "C")
    is_first[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    # Within a run of equal values, count the steps since its first.
    flat = is_first.reshape(-1)
    steps = numbered(flat, flat.size) - np.flatnonzero(flat)[np.cumsum(flat) - 1]
    best = steps.reshape(order.shape).argmax(-1, keepdims=True)
    return np.moveaxis(np.take_along_axis(order, best, -1), -1, axis)


def runs(array: Array) -> tuple[Array, Array, Array]:
    """Group the equal items of the first axis, in ascending order. No NaN equals another.

    Returns where each group first occurs, the group of each item, and the size of each group.
    """
    rows = _comparable(array).reshape(len(array), array.size // max(len(array), 1))
    if rows.shape[1] == 1 and rows.dtype.kind != "c":
        order = sorting_order(rows[:, 0], 0, False)
    else:
        order = np.lexsort(rows.T[::-1]) if rows.size else numbered(array, len(array))
    firsts, in_order, sizes = adjacent_runs(rows[order])
    groups = np.empty_like(order)
    groups[order] = in_order
    return order[firsts], groups, sizes


def adjacent_runs(array: Array) -> tuple[Array, Array, Array]:
    """Like `runs`, but a group is a stretch of equal neighbours."""
    rows = array.reshape(len(array), array.size // max(len(array), 1))
    places = numbered(array, len(array))
    is_first = np.ones_like(places, np.bool_)
    differs = rows[1:] != rows[:-1]
    is_first[1:] = differs[:, 0] if rows.shape[1] == 1 else differs.any(1)
    firsts = places[is_first]
    sizes = np.full_like(firsts, len(array))
    sizes[:-1] = firsts[1:]
    return firsts, np.cumsum(is_first) - 1, sizes - firsts


def numbered(like: Array, count: int) -> Array:
    """The integers from 0 up to `count`, on the device of another array."""
    if isinstance(like, np.ndarray):
        return np.arange(count, dtype=np.int64)
    return np.ones_like(like, np.int64, shape=(count,)).cumsum() - 1


def insertion_points(ordered: Array, values: Array, right: bool) -> Array:
    """For each value, how many of a sorted row are below it, or with `right` not above it.

    There is one row, or one for each row of the values.
    """
    ordered, values = _comparable(ordered), _comparable(values)
    if ordered.ndim == 1:
        return np.searchsorted(ordered, values, "right" if right else "left")
    if isinstance(values, np.ndarray) and values.size and values.shape[-1] >= 64:
        counts = np.empty(values.shape, np.int64)
        for row in np.ndindex(values.shape[:-1]):
            counts[row] = insertion_points(ordered[row], values[row], right)
        return counts
    # A binary search of every row at once, which settles one bit of each count at a time.
    size, counts = ordered.shape[-1], np.zeros_like(values, np.int64)
    for bit in reversed(range(size.bit_length())):
        trial = counts + (1 << bit)
        last = np.take_along_axis(ordered, np.minimum(trial, size) - 1, -1)
        passed = ~_precedes(values, last) if right else _precedes(last, values)
        counts = np.where(passed & (trial <= size), trial, counts)
    return counts


def _precedes(first: Array, second: Array) -> Array:
    earlier: Array = (first < second) | ((first == first) & (second != second))
    return earlier

"""How arrays truly lie in memory: copies that keep their order, and views that numpy guards."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from typedtensor._backend.arrays import Array, is_channels_last
from typedtensor._backend.kernels import LARGE, SIZABLE, kernel


@kernel
def copy_over(target: Array, source: Array) -> Array:
    """Write an array over another, broadcasting it, and return the target. They may overlap."""
    target[...] = source
    return target


def assign(target: Array, source: Array) -> None:
    """`copy_over`, without asking the device about small arrays."""
    if target.size < LARGE:
        target[...] = source
    else:
        copy_over(target, source)


def copied(array: Array, order: Literal["C", "K"] = "K") -> Array:
    """A copy, row-major or laid out like the array."""
    if array.size < LARGE or (order == "K" and 0 in array.strides):
        return array.copy(order)
    return copy_over(np.empty_like(array, order=order), array)


def joined(parts: Sequence[Array], axis: int) -> Array:
    """Arrays of one dtype end to end along an axis from 0 on, row-major or channels-last."""
    first = parts[0]
    if first.size * len(parts) < LARGE or first.size < SIZABLE or not isinstance(first, np.ndarray):
        return np.concatenate(parts, axis)
    shape = list(first.shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    if all(map(is_channels_last, parts)):
        result = np.moveaxis(np.empty((shape[0], *shape[2:], shape[1]), first.dtype), -1, 1)
    else:
        result = np.empty(shape, first.dtype)
    start = 0
    for part in parts:
        stop = start + part.shape[axis]
        assign(result[(*[slice(None)] * axis, slice(start, stop))], part)
        start = stop
    return result


def rolled(array: Array, steps: Sequence[int], axes: Sequence[int]) -> Array:
    """`np.roll` along some axes."""
    if len(axes) != 1 or array.size < LARGE or not isinstance(array, np.ndarray):
        return np.roll(array, steps, axes)
    result, cut = np.empty_like(array), steps[0] % array.shape[axes[0]]
    source, target = array.swapaxes(0, axes[0]), result.swapaxes(0, axes[0])
    assign(target[:cut], source[len(source) - cut :])
    assign(target[cut:], source[: len(source) - cut])
    return result


def zeros(like: Array, shape: tuple[int, ...], *, channels_last: bool = False) -> Array:
    """Zeros with the dtype and device of another array."""
    if not channels_last:
        return np.zeros_like(like, shape=shape, order="C")
    return np.moveaxis(zeros(like, (shape[0], *shape[2:], shape[1])), -1, 1)


def _writable_like(view: Array, source: Array) -> Array:
    if isinstance(view, np.ndarray) and source.flags.writeable:
        view.flags.writeable = True
    return view


def stretched(array: Array, shape: tuple[int, ...]) -> Array:
    """A view in a shape that the array broadcasts to. Unlike numpy's, it is not read-only."""
    if isinstance(array, np.ndarray) and array.flags.c_contiguous and array.size:
        strides = [0] * (len(shape) - array.ndim)
        strides += [step * (size != 1) for size, step in zip(array.shape, array.strides)]  # noqa: B905
        return np.ndarray(shape, array.dtype, array, 0, strides)  # a third of broadcast_to's time
    return _writable_like(np.broadcast_to(array, shape), array)


def diagonal(array: Array, offset: int, first: int, second: int) -> Array:
    """A view of a diagonal. Unlike numpy's, it is not read-only."""
    return _writable_like(array.diagonal(offset, first, second), array)


@kernel
def restrided(array: Array, strides: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """A view from an array's first element on, with any strides in bytes. Nothing is checked."""
    # The way through an array interface would lose bfloat16.
    opaque = array.view(f"V{array.itemsize}")
    return np.lib.stride_tricks.as_strided(opaque, shape, strides).view(array.dtype)

"""Max pooling in any number of dims."""

import math

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.devices import device_of, moved
from typedtensor._backend.kernels import kernel
from typedtensor._backend.windows import Windows, padded


@kernel
def max_pool(input: Array, windows: Windows) -> tuple[Array, Array]:
    """Each window's largest element, and its Int64 index in the flattened plane.

    Of equal elements the first wins, and a NaN wins over all.
    """
    plane = np.arange(math.prod(windows.input_size)).reshape(1, 1, *windows.input_size)
    places = moved(padded(plane, windows, -1), device_of(input))
    source = padded(widened(input), windows, 0)
    best = np.zeros_like(source, shape=input.shape[:2] + windows.output_size)
    indices = np.full_like(best, -1, dtype=np.int64)
    for tap in windows.taps():
        value, place = source[tap], places[tap]
        wins = (place >= 0) & ((indices < 0) | (value > best) | (value != value))
        np.copyto(best, value, where=wins)
        np.copyto(indices, place, where=wins)
    return best.astype(input.dtype, copy=False), indices


@kernel
def spread_to_winners(output: Array, indices: Array, windows: Windows) -> Array:
    """Add each element into the plane at its index: the gradient of `max_pool`."""
    planes, area = math.prod(output.shape[:2]), math.prod(windows.input_size)
    starts = moved(np.arange(planes)[:, None] * area, device_of(output))
    places = indices.reshape(planes, math.prod(windows.output_size)) + starts
    values = widened(output)
    total = np.zeros_like(values, shape=planes * area)
    np.add.at(total, places.ravel(), values.ravel())
    return total.reshape(output.shape[:2] + windows.input_size).astype(output.dtype, copy=False)

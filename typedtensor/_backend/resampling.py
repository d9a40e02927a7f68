"""Resizing one dim by weighted sums of its elements."""

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import device_of, moved
from typedtensor._backend.kernels import kernel


@kernel
def resample(array: Array, dim: int, sources: Array, weights: Array) -> Array:
    """Along a dim counted from the left, each output adds up `weights * array[sources]`.

    Both tables are (taps, outputs) and on the host. A source one past the end is unused.
    """
    device = device_of(array)
    if sources.max(initial=0) == array.shape[dim]:  # a zero weight would not hide an infinity
        zeros = np.zeros_like(array, shape=(*array.shape[:dim], 1, *array.shape[dim + 1 :]))
        array = np.concatenate([array, zeros], dim)
    factors = moved(weights.reshape(weights.shape + (1,) * (array.ndim - dim - 1)), device)
    terms = (
        np.take(array, places, dim) * factor
        for places, factor in zip(moved(sources, device), factors, strict=True)
    )
    total: Array = next(terms)
    for term in terms:
        total += term
    return total

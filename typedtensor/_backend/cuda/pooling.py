"""Max and average pooling."""

import math
from typing import Final

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import Source, over_elements, packed, windows_struct
from typedtensor._backend.cuda.offering import Fused, Gradients, Needed, fuses, offers
from typedtensor._backend.windows import Windows

_SOURCE: Final = Source("pooling.cu")


@offers("max_pool")
def max_pool(input: Array, windows: Windows) -> tuple[Array, Array] | None:
    """The largest element of each window, and its place."""
    if (geometry := windows_struct(windows)) is None:
        return None
    shape, planes = input.shape[:2] + windows.output_size, math.prod(input.shape[:2])
    output, indices = cupy.empty(shape, input.dtype), cupy.empty(shape, np.int64)
    grid = over_elements(output.size)
    _SOURCE.launch("max_pool", input.dtype, grid, packed(input), output, indices, geometry, planes)
    return output, indices


@fuses("window_maxima")
def window_maxima(input: Array, windows: Windows) -> Fused | None:
    """`max_pool`, with a gradient that needs no atomics."""
    if (pooled := max_pool(input, windows)) is None:
        return None
    (output, indices), shape = pooled, input.shape
    where = (windows_struct(windows), math.prod(shape[:2]))

    def pullback(grad: Array, _: Needed) -> Gradients:
        result = cupy.empty(shape, grad.dtype)
        grid = over_elements(result.size)
        _SOURCE.launch("max_pool_backward", grad.dtype, grid, packed(grad), indices, result, *where)
        return [result]

    return output, pullback


@fuses("window_means")
def window_means(
    input: Array, windows: Windows, count_include_pad: bool, divisor: int | None
) -> Fused | None:
    """The mean of each window."""
    if (geometry := windows_struct(windows)) is None:
        return None
    shape = input.shape
    options = (geometry, math.prod(shape[:2]), bool(count_include_pad), int(divisor or 0))

    def through(name: str, source: Array, size: tuple[int, ...]) -> Array:
        result = cupy.empty(shape[:2] + size, source.dtype)
        grid = over_elements(result.size)
        _SOURCE.launch(name, source.dtype, grid, packed(source), result, *options)
        return result

    def pullback(grad: Array, _: Needed) -> Gradients:
        return [through("average_pool_backward", grad, shape[2:])]

    return through("average_pool", input, windows.output_size), pullback

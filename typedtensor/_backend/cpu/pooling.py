"""Max and average pooling, and resampling."""

from collections.abc import Sequence

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, Array, converted, widened
from typedtensor._backend.cpu.extension import Fused, native
from typedtensor._backend.cpu.widening import through_float32
from typedtensor._backend.kernels import SIZABLE, accelerates
from typedtensor._backend.primitives import apply, read_at
from typedtensor._backend.windows import Windows


@accelerates("window_maxima", "cpu")
@through_float32
def _window_maxima(input: Array, windows: Windows) -> Fused:
    if (found := native.window_maxima(input, windows)) is None:
        return None
    maxima, winners = found
    return maxima, lambda grad, _: (native.window_maxima_gradient(grad, winners, windows),)


@accelerates("max_pool", "cpu")
def _max_pool(input: Array, windows: Windows) -> tuple[Array, Array] | None:
    if input.size < SIZABLE or (found := native.window_maxima(widened(input), windows)) is None:
        return None
    (maxima, winners), (batch, channels) = found, input.shape[:2]
    taps = winners.reshape(batch, *windows.output_size, -1)[..., :channels]
    reaches = _flat_offsets(windows, windows.kernel, windows.dilation).reshape(-1)
    if taps.max() >= len(reaches):  # a window holds only padding
        return None
    starts = _flat_offsets(windows, windows.output_size, windows.stride, windows.padding)
    indices = apply(np.add, read_at(reaches, (taps,)), starts[..., None])
    return converted(maxima, DTYPE_OF[input.dtype]), np.moveaxis(indices, -1, 1)


def _flat_offsets(
    windows: Windows, counts: Sequence[int], steps: Sequence[int], before: Sequence[int] = (0, 0, 0)
) -> Array:
    """Where the points of a grid are in the flattened plane."""
    offsets = np.zeros((), np.int64)
    for size, count, step, start in zip(windows.input_size, counts, steps, before, strict=False):
        offsets = offsets[..., None] * size + np.arange(count) * step - start
    return offsets


@accelerates("window_means", "cpu")
@through_float32
def _window_means(
    input: Array, windows: Windows, count_include_pad: bool, divisor: int | None
) -> Fused:
    options = (windows, count_include_pad, divisor or 0)
    if (means := native.window_means(input, *options)) is None:
        return None
    return means, lambda grad, _: (native.window_means_gradient(grad, *options),)


@accelerates("resample", "cpu")
def _resample(array: Array, dim: int, sources: Array, weights: Array) -> Array | None:
    return native.resample(array, dim, sources, weights)

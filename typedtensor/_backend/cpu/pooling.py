"""Max and average pooling, and resampling."""

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, native
from typedtensor._backend.cpu.widening import through_float32
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.windows import Windows


@accelerates("window_maxima", "cpu")
@through_float32
def _window_maxima(input: Array, windows: Windows) -> Fused:
    if (found := native.window_maxima(input, windows)) is None:
        return None
    maxima, winners = found
    return maxima, lambda grad, _: (native.window_maxima_gradient(grad, winners, windows),)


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

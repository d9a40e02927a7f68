"""Convolution in any number of dims, and its two transposes."""

import math

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.kernels import kernel
from typedtensor._backend.long_products import product
from typedtensor._backend.precision import rounded
from typedtensor._backend.windows import Windows, gather_patches, scatter_patches


def _grouped(array: Array, groups: int, spatial: int) -> Array:
    """Fold (N, ..., *size) into matrices: (N, groups, rows, positions)."""
    rows, positions = math.prod(array.shape[1:-spatial]), math.prod(array.shape[-spatial:])
    return widened(rounded(array)).reshape(len(array), groups, rows // groups, positions)


def _filters(weight: Array, groups: int) -> Array:
    shape = (groups, len(weight) // groups, math.prod(weight.shape[1:]))
    return widened(rounded(weight)).reshape(shape)


@kernel
def convolve(
    input: Array, weight: Array, bias: Array | None, windows: Windows, groups: int
) -> Array:
    """Correlate (N, C, *input_size) with (O, C/groups, *kernel), giving (N, O, *output_size)."""
    rank = len(windows.kernel)
    patches = _grouped(gather_patches(input, windows), groups, rank)
    result = product(_filters(weight, groups), patches)
    result = result.reshape(len(input), len(weight), *windows.output_size)
    if bias is not None:
        result += widened(bias).reshape(-1, *[1] * rank)
    return result.astype(input.dtype, copy=False)


@kernel
@np.errstate(all="ignore")
def convolve_to_input(output: Array, weight: Array, windows: Windows, groups: int) -> Array:
    """The transpose of `convolve` in its input: its gradient, and a transposed convolution."""
    filters = _filters(weight, groups).swapaxes(1, 2)
    patches = product(filters, _grouped(output, groups, len(windows.kernel)))
    shape = (len(output), weight.shape[1] * groups, math.prod(windows.kernel), *windows.output_size)
    return scatter_patches(patches.reshape(shape), windows).astype(output.dtype, copy=False)


@kernel
@np.errstate(all="ignore")
def convolve_to_weight(output: Array, input: Array, windows: Windows, groups: int) -> Array:
    """The transpose of `convolve` in its weight."""
    rank = len(windows.kernel)
    patches = _grouped(gather_patches(input, windows), groups, rank)
    total = np.sum(product(_grouped(output, groups, rank), patches.swapaxes(2, 3)), axis=0)
    result: Array = total.reshape(output.shape[1], input.shape[1] // groups, *windows.kernel)
    return result.astype(output.dtype, copy=False)

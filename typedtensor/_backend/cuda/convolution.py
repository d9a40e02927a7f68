"""Convolution and its two transposes: patches gathered or scattered around a product."""

import math
from collections.abc import Iterator
from typing import Any, Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    Source,
    over_elements,
    packed,
    windows_struct,
)
from typedtensor._backend.cuda.offering import offers
from typedtensor._backend.cuda.products import operand_dtype, product
from typedtensor._backend.windows import Windows

_SOURCE: Final = Source("convolution.cu")
# The most that the patches and their product take at once, unless one window needs more.
WORKSPACE_BYTES = 256 << 20


class _Piece(NamedTuple):
    """Some whole samples, or `count` windows of one sample from `first` on."""

    samples: slice
    first: int
    window_count: int

    def of(self, output: Array) -> Array:
        """This piece of an array (N, O, windows), with the channels first."""
        return output[self.samples, :, self.first : self.first + self.window_count].swapaxes(0, 1)


def _pieces(samples: int, channels: int, filters: int, windows: Windows) -> Iterator[_Piece]:
    count = math.prod(windows.output_size)
    window_bytes = (channels * math.prod(windows.kernel) + filters) * FLOAT32.itemsize
    room = max(WORKSPACE_BYTES // window_bytes, 1)
    step = max(room // count, 1)
    for start in range(0, samples, step):
        for first in range(0, count, room):
            yield _Piece(slice(start, start + step), first, min(room, count - first))


def _patches(input: Array, piece: _Piece, windows: Windows, groups: int) -> Array:
    """The patches of a piece of a packed input, as (groups, channels * taps, windows)."""
    source = input[piece.samples]
    samples, channels = source.shape[:2]
    columns = samples * piece.window_count
    patches = cupy.empty((channels * math.prod(windows.kernel), columns), input.dtype)
    where = (windows_struct(windows), samples, channels, piece.first, piece.window_count)
    grid = over_elements(channels * columns)
    _SOURCE.launch("gather_patches", input.dtype, grid, source, patches, *where)
    return patches.reshape(groups, -1, columns)


def _by_group(array: Array, dtype: np.dtype[Any], groups: int) -> Array:
    """An array (O, ...) as (groups, O / groups, the rest)."""
    return packed(array, dtype).reshape(groups, len(array) // groups, -1)


def _is_regular(other: Array, windows: Windows) -> bool:
    sizes = (other.size, *windows.input_size, *windows.output_size)
    return all(sizes) and windows_struct(windows) is not None


@offers("convolve")
def convolve(
    input: Array, weight: Array, bias: Array | None, windows: Windows, groups: int
) -> Array | None:
    """Filters times patches."""
    if not _is_regular(weight, windows):
        return None
    narrow, (samples, channels) = operand_dtype(input), input.shape[:2]
    source, filters = packed(input, narrow), _by_group(weight, narrow, groups)
    output = cupy.empty((samples, len(weight), math.prod(windows.output_size)), input.dtype)
    for piece in _pieces(samples, channels, len(weight), windows):
        target = piece.of(output)
        sums = product(filters, _patches(source, piece, windows, groups)).reshape(target.shape)
        if bias is None:
            target[...] = sums
        else:
            np.add(sums, bias.reshape(-1, 1, 1), out=target, casting="unsafe")
    return output.reshape(samples, len(weight), *windows.output_size)


@offers("convolve_to_input")
def convolve_to_input(output: Array, weight: Array, windows: Windows, groups: int) -> Array | None:
    """Transposed filters times the output, scattered."""
    if not _is_regular(weight, windows):
        return None
    narrow, samples, channels = operand_dtype(output), len(output), weight.shape[1] * groups
    filters = _by_group(weight, narrow, groups).swapaxes(1, 2)
    flat = output.reshape(samples, len(weight), -1)
    totals = cupy.empty((samples, channels, *windows.input_size), FLOAT32)
    for piece in _pieces(samples, channels, len(weight), windows):
        patches = product(filters, _by_group(piece.of(flat), narrow, groups))
        target = totals[piece.samples]
        where = (windows_struct(windows), len(target), channels, piece.first, piece.window_count)
        grid = over_elements(target.size)
        _SOURCE.launch("scatter_patches", FLOAT32, grid, patches, target, *where)
        del patches  # before the next are made
    return packed(totals, output.dtype)


@offers("convolve_to_weight")
def convolve_to_weight(output: Array, input: Array, windows: Windows, groups: int) -> Array | None:
    """The output times transposed patches."""
    if not _is_regular(input, windows):
        return None
    narrow, (samples, filters), channels = operand_dtype(output), output.shape[:2], input.shape[1]
    source, flat = packed(input, narrow), output.reshape(samples, filters, -1)
    total = None
    for piece in _pieces(samples, channels, filters, windows):
        total = product(
            _by_group(piece.of(flat), narrow, groups),
            _patches(source, piece, windows, groups).swapaxes(1, 2),
            onto=total,
        )
    assert total is not None
    return packed(total, output.dtype).reshape(filters, channels // groups, *windows.kernel)

"""Sliding windows over the last dims of an (N, C, ...) array."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from typedtensor._backend.arrays import Array


class Windows(NamedTuple):
    """Where a kernel is laid over an input. Each field has one entry for each spatial dim."""

    input_size: tuple[int, ...]
    output_size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    def padded_size(self) -> tuple[int, ...]:
        """The size that holds the padded input and every window, even one that overhangs."""
        return tuple(
            max(size + pad, (count - 1) * step + (width - 1) * gap + 1)
            for size, count, width, step, pad, gap in zip(*self, strict=True)
        )

    def interior(self) -> tuple[slice, ...]:
        """The part of a padded array that is the input."""
        pairs = zip(self.padding, self.input_size, strict=True)
        return (slice(None), slice(None), *(slice(pad, pad + size) for pad, size in pairs))

    def taps(self) -> Iterator[tuple[slice, ...]]:
        """For each position in the kernel, the part of a padded array that it meets."""
        along_each_dim = [
            [slice(tap * gap, tap * gap + count * step, step) for tap in range(width)]
            for _, count, width, step, _, gap in zip(*self, strict=True)
        ]
        return itertools.product([slice(None)], [slice(None)], *along_each_dim)


def padded(input: Array, windows: Windows, fill: complex) -> Array:
    """The input, surrounded by as much of `fill` as the windows reach."""
    if windows.padded_size() == windows.input_size:
        return input
    result = np.full_like(input, fill, shape=input.shape[:2] + windows.padded_size())
    result[windows.interior()] = input
    return result


def gather_patches(input: Array, windows: Windows, fill: complex = 0) -> Array:
    """Copy out every window: (N, C, *input_size) becomes (N, C, taps, *output_size)."""
    source = padded(input, windows, fill)
    return np.stack([source[tap] for tap in windows.taps()], axis=2)


def scatter_patches(patches: Array, windows: Windows) -> Array:
    """Add every window back where it came from: the transpose of `gather_patches`."""
    total = np.zeros_like(patches, shape=patches.shape[:2] + windows.padded_size())
    for number, tap in enumerate(windows.taps()):
        total[tap] += patches[:, :, number]
    return total[windows.interior()].copy("C")

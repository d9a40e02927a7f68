"""Resizing one dim by weighted sums of its elements: interpolation, and adaptive averages."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.resampling import resample
from typedtensor._rules.nn import resizing as rules
from typedtensor._tensor.dispatch import inner_op
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Taps:
    """A sparse matrix on the host, as two (taps, outputs) tables.

    Each output adds up `weights * input[sources]`. A source of `size`, one past the end, is unused.
    """

    size: int
    sources: Array
    weights: Array

    @property
    def count(self) -> int:
        """The number of outputs."""
        return int(self.sources.shape[1])


@lru_cache(maxsize=256)  # the lock of Python 3.11's `cached_property` can hang a forked child
def _transposed(forward: Taps) -> Taps:
    """The taps that carry a gradient back, so that it too is gathered and never scattered."""
    taps, outputs = np.nonzero(forward.sources < forward.size)
    order = np.argsort(forward.sources[taps, outputs], kind="stable")
    taps, outputs = taps[order], outputs[order]
    inputs = forward.sources[taps, outputs]
    places = np.arange(len(inputs)) - np.searchsorted(inputs, inputs)
    shape, count = (places.max(initial=0) + 1, forward.size), forward.count
    sources, weights = np.full(shape, count), np.zeros(shape)
    sources[places, inputs], weights[places, inputs] = outputs, forward.weights[taps, outputs]
    return Taps(count, sources, weights)


@inner_op(rules.resampled)
def resampled(input: Tensor, dim: int, taps: Taps) -> Tensor:
    """Apply taps along a dim, counted from the left."""
    total = resample(input._array, dim, taps.sources, taps.weights.astype(input._array.dtype))
    return record(total, (input, lambda grad: resampled(grad, dim, _transposed(taps))))


def adaptive_windows(size: int, count: int) -> tuple[Array, Array]:
    """Where each of `count` windows that cover `size` elements evenly starts, and stops."""
    edges = np.arange(count + 1) * size
    return edges[:-1] // max(count, 1), -(-edges[1:] // max(count, 1))


def _over_ranges(size: int, starts: Array, stops: Array, weigh: Callable[[Array], Array]) -> Taps:
    sources = starts + np.arange((stops - starts).max(initial=1))[:, None]
    weights = np.where(sources < stops, weigh(sources), 0)
    return Taps(size, np.where(sources < stops, sources, size), weights / weights.sum(0))


@lru_cache(maxsize=256)
def averaging_taps(size: int, count: int) -> Taps:
    """The mean of each adaptive window."""
    return _over_ranges(size, *adaptive_windows(size, count), np.ones_like)


def _tent(distance: Array) -> Array:
    weights: Array = np.maximum(1 - np.abs(distance), 0)
    return weights


def _cubic(distance: Array, a: float) -> Array:
    """Keys' convolution kernel."""
    x = np.abs(distance)
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4)
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _lanczos(distance: Array) -> Array:
    return np.where(np.abs(distance) < 3, np.sinc(distance) * np.sinc(distance / 3), 0)


# The modes that can smooth, each with its kernel and how far that reaches.
_SMOOTHING: Final[dict[str, tuple[int, Callable[[Array], Array]]]] = {
    "bilinear": (1, _tent),
    "bicubic": (2, partial(_cubic, a=-0.5)),
    "lanczos": (3, _lanczos),
}


@lru_cache(maxsize=256)
def interpolating_taps(
    size: int,
    count: int,
    factor: float | None,
    mode: str,
    align_corners: bool,
    antialias: bool,
    real: type[np.floating],
) -> Taps:
    """The taps that resize `size` to `count`. Positions are rounded to `real`, as PyTorch's are."""
    if align_corners:
        step = real(size - 1) / real(count - 1) if count > 1 else real(0)
    elif factor and not (mode == "nearest" and count in (size, 2 * size)):
        step = real(1 / factor)
    else:
        step = real(size) / real(count)
    outputs = np.arange(count, dtype=real)
    centers = step * (outputs + 0.5)
    if mode.startswith("nearest"):
        positions = step * outputs if mode == "nearest" else centers
        return Taps(size, positions.astype(np.int64).clip(max=size - 1)[None], np.ones((1, count)))
    if antialias:
        return _antialiasing_taps(size, centers, max(float(step), 1.0), mode)
    positions = step * outputs if align_corners else centers - 0.5
    if mode == "bicubic":
        sources = np.floor(positions) + np.arange(-1, 3)[:, None]
        weights = _cubic(sources - positions, -0.75)
    else:
        positions = positions.clip(0)
        sources = np.floor(positions) + np.arange(2)[:, None]
        weights = _tent(sources - positions)
    return Taps(size, sources.astype(np.int64).clip(0, size - 1), weights)


def _antialiasing_taps(size: int, centers: Array, stretch: float, mode: str) -> Taps:
    """The kernel is stretched to cover all that an output stands for, as Pillow does it."""
    radius, kernel = _SMOOTHING[mode]
    reach = stretch * radius
    starts = (centers - reach + 0.5).astype(np.int64).clip(0)
    stops = (centers + reach + 0.5).astype(np.int64).clip(max=size)
    return _over_ranges(size, starts, stops, lambda at: kernel((at + 0.5 - centers) / stretch))


@lru_cache(maxsize=256)
def in_fixed_point(taps: Taps) -> Taps:
    """One tap for each source, with weights rounded to 16 bits: how bytes are resized."""
    weights = taps.weights.copy()
    for tap in range(1, len(weights)):  # at an edge, neighbouring taps read one element
        repeats = taps.sources[tap] == taps.sources[tap - 1]
        weights[tap, repeats] += weights[tap - 1, repeats]
        weights[tap - 1, repeats] = 0
    bits = next((n for n in range(22) if weights.max() * 2 ** (n + 1) + 0.5 >= 2**15), 22)
    whole = np.trunc(weights * 2**bits + np.copysign(0.5, weights))
    return Taps(taps.size, taps.sources, whole / 2**bits)

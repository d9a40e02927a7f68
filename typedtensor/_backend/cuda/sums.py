"""Sums over the leading dims, for each channel, and of several arrays: steps of gradients."""

import math
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    Source,
    fresh_like,
    over_elements,
    over_rows,
    packed,
    pointer,
    struct,
)
from typedtensor._backend.cuda.offering import offers

_SOURCE: Final = Source("sums.cu")
# About as many threads as keep a large GPU busy.
_ENOUGH_THREADS: Final = 1 << 17
_MOST_TERMS: Final = 32


class Channels(NamedTuple):
    """A packed array seen as (rows, channels, inner)."""

    rows: int
    channels: int
    inner: int = 1

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> "Channels":
        """The view of (N, C, ...)."""
        return cls(shape[0], shape[1], math.prod(shape[2:]))

    def total(
        self,
        source: Source,
        name: str,
        dtype: np.dtype[Any],
        *args: object,
        mean: bool = False,
        origins: Array | None = None,
    ) -> Array:
        """Each channel's float32 sum of the terms of a kernel that calls `sum_down_columns`."""
        rows, channels, inner = self
        width = channels * inner
        splits = max(min(_ENOUGH_THREADS // width, rows // 8), 1)
        partials, totals = cupy.empty((splits, width), FLOAT32), cupy.empty((channels,), FLOAT32)
        source.launch(
            name, dtype, over_elements(partials.size), partials, rows, width, splits, *args
        )
        divisor = float(rows * inner if mean else 1)
        grid = over_rows(channels, splits * inner)
        given = (partials, totals, splits, channels, inner, divisor, origins)
        _SOURCE.launch("sum_channels", dtype, grid, *given)
        return totals

    def sum(self, array: Array) -> Array:
        """Each channel's float32 sum of a packed array."""
        return self.total(_SOURCE, "sum_columns", array.dtype, array)


@offers("total")
def total(array: Array, axes: tuple[int, ...], keepdims: bool) -> Array | None:
    """Sums that take in the first dim, which CuPy would read out of order."""
    summed = {axis % array.ndim for axis in axes} if array.ndim else set()
    kept = [axis for axis in range(array.ndim) if axis not in summed]
    if not (kept and kept[0] > 0 and kept[-1] - kept[0] < len(kept) and array.flags.c_contiguous):
        return None
    start, stop, sizes = kept[0], kept[-1] + 1, array.shape
    view = Channels(*map(math.prod, (sizes[:start], sizes[start:stop], sizes[stop:])))
    shape = (1,) * start * keepdims + sizes[start:stop] + (1,) * (array.ndim - stop) * keepdims
    return view.sum(array).reshape(shape).astype(array.dtype, copy=False)


@offers("sum_of")
def sum_of(first: Array, others: Sequence[Array]) -> Array | None:
    """In one launch, and rounded once."""
    if len(others) >= _MOST_TERMS:
        return None
    terms, result = [packed(each) for each in (first, *others)], fresh_like(first)
    pointers = struct([*map(pointer, terms), *[0] * (_MOST_TERMS - len(terms))], np.int64)
    _SOURCE.launch(
        "sum_terms", first.dtype, over_elements(first.size), pointers, result, first.size
    )
    return result

"""Counting values into bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from typedtensor._backend.arrays import converted
from typedtensor._backend.primitives import confirm_indices
from typedtensor._ops.creation.constructors import linspace
from typedtensor._ops.indexing.positions import bucketize
from typedtensor._rules import dtypes
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.reductions import histograms as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import FUNCTION, PUBLIC
from typedtensor._typing import D

_Counts = TypeVar("_Counts")
_Edges = TypeVar("_Edges")


class Histogram(NamedTuple, Generic[_Counts, _Edges]):
    """How much is in each bin, and where the bins begin and end."""

    hist: _Counts
    bin_edges: _Edges


@op(rules.bincount, PUBLIC)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs in a vector, or the sum of its `weights`."""
    dtype = infer(rules.bincount, input, weights, minlength).dtype
    confirm_indices(input._array)
    bins = converted(input._array, dtypes.int64)
    if bins.size and (least := bins.min().item()) < 0:
        raise OutOfRangeError(f"needs values of at least 0, got {least}")
    if weights is None and bins.size:
        return wrap(np.bincount(bins, minlength=minlength))
    length = int(bins.max()) + 1 if bins.size else 0
    totals = input.new_zeros(length if length > minlength else minlength, dtype=dtype)
    return totals if weights is None else totals.index_add_(0, wrap(bins), weights.to(dtype))


def _span(values: Tensor, bounds: Sequence[float] | None, margin: float) -> tuple[float, float]:
    """The outer edges: those given, or the values' extremes. A mere point gets a margin."""
    if bounds is None:
        bounds = (float(values.min()), float(values.max())) if values.numel() else (0, 1)
    if len(bounds) != 2 or not -math.inf < bounds[0] <= bounds[1] < math.inf:
        raise OutOfRangeError(f"needs a finite range from low to high, got {tuple(bounds)}")
    low, high = bounds
    return (low - margin, high + margin) if low == high else (low, high)


@op(rules.histc, PUBLIC)
def histc(input: Tensor[D], bins: int = 100, min: float = 0, max: float = 0) -> Tensor[D]:
    """How many elements lie in each of some equal bins from `min` to `max`.

    If those are equal, the least and the greatest element take their place.
    """
    infer(rules.histc, input, bins)
    dtype = input.dtype if input.is_floating_point() else dtypes.float64
    values = input.detach().flatten().to(dtype)
    low, high = _span(values, None if min == max and values.numel() else (min, max), 1)
    first, last = values.new_tensor([low, high])
    places = (values[(first <= values) & (values <= last)] - first) * bins / (last - first)
    return bincount(places.long().clamp(max=bins - 1), minlength=bins).to(input.dtype)


def _edges(values: Tensor, bins: int | Tensor, bounds: Sequence[float] | None) -> Tensor:
    if not isinstance(bins, Tensor):
        low, high = _span(values, bounds, 0.5)
        return linspace(low, high, bins + 1, dtype=values.dtype, device=values.device)
    if bounds is not None:
        raise TypeError("expected the edges of the bins or their range, got both")
    return bins.detach()


def _counted(
    points: Tensor, edges: Sequence[Tensor], weight: Tensor | None, density: bool
) -> Tensor:
    """The histogram of the rows of a matrix. Only the last bin of a dim holds its right edge."""
    shape = [len(each) - 1 for each in edges]
    places = points.new_zeros(len(points), dtype=dtypes.int64)
    inside, volumes = places == 0, points.new_ones(())
    for values, own, count in zip(points.unbind(1), edges, shape, strict=True):
        inside = inside & (own[0] <= values) & (values <= own[-1])
        places = places * count + bucketize(values, own, right=True).clamp(max=count) - 1
        volumes = volumes.unsqueeze(-1) * own.diff()
    weights = None if weight is None else weight.detach().flatten()[inside]
    totals = bincount(places[inside], weights, math.prod(shape)).reshape(shape)
    return (totals / totals.sum().double() / volumes if density else totals).to(points.dtype)


@op(rules.histogram, PUBLIC)
def histogram(
    input: Tensor[D],
    bins: int | Tensor[D] = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor[D] | None = None,
    density: bool = False,
) -> Histogram[Tensor[D], Tensor[D]]:
    """The count or total `weight` in each bin, and the bins' edges.

    `bins` is the edges, or a number of equal bins over `range`, which by default holds every
    element. With `density`, the result integrates to one.
    """
    infer(rules.histogram, input, bins, weight)
    points = input.detach().reshape(input.numel(), 1)
    edges = _edges(points, bins, range)
    return Histogram(_counted(points, [edges], weight, density), edges.clone())


@op(rules.histogramdd, FUNCTION)
def histogramdd(
    input: Tensor[D],
    bins: int | Sequence[int] | Sequence[Tensor[D]],
    range: Sequence[float] | None = None,
    weight: Tensor[D] | None = None,
    density: bool = False,
) -> Histogram[Tensor[D], tuple[Tensor[D], ...]]:
    """`histogram` of points whose coordinates are the last dim. `range` has two ends for each."""
    count = infer(rules.histogramdd, input, bins, weight)[0].ndim
    if range is not None and len(range) != 2 * count:
        raise OutOfRangeError(f"needs a range of {2 * count} numbers, got {len(range)}")
    points = input.detach().flatten(0, -2)
    of_each: Sequence[int | Tensor] = bins if isinstance(bins, Sequence) else [bins] * count
    edges = tuple(
        _edges(points[:, dim], each, range and range[2 * dim : 2 * dim + 2])
        for dim, each in enumerate(of_each)
    )
    return Histogram(_counted(points, edges, weight, density), edges)

"""The differences, slopes and integrals of samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typedtensor._ops.shape.joining import cat
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType
from typedtensor._rules.reductions import differences as rules
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused, fused_sum
from typedtensor._tensor.inference import describe, infer
from typedtensor._tensor.registry import COMPOSED, FUNCTION, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import S


def _even_slopes(f: Tensor, step: Tensor | Number, edge_order: int) -> list[Tensor]:
    inner = (f[..., 2:] - f[..., :-2]) / step / 2
    if edge_order == 1:
        return [(f[..., 1:2] - f[..., :1]) / step, inner, (f[..., -1:] - f[..., -2:-1]) / step]
    first = (-1.5 * f[..., :1] + 2 * f[..., 1:2] - 0.5 * f[..., 2:3]) / step
    last = (0.5 * f[..., -3:-2] - 2 * f[..., -2:-1] + 1.5 * f[..., -1:]) / step
    return [first, inner, last]


def _uneven_slopes(f: Tensor, coordinates: Tensor, edge_order: int) -> list[Tensor]:
    """The slopes of the parabola through each sample and its two neighbours."""
    gaps = coordinates[1:] - coordinates[:-1]
    chords = (f[..., 1:] - f[..., :-1]) / gaps
    bends = (chords[..., 1:] - chords[..., :-1]) / (gaps[1:] + gaps[:-1])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * gaps[:1], last + bends[..., -1:] * gaps[-1:]
    return [first, chords[..., :-1] + bends * gaps[:-1], last]


@op(rules.gradient, FUNCTION, layout=as_made)
def gradient(
    input: Tensor[Any, S],
    *,
    spacing: complex | Sequence[Tensor | Number] | None = None,
    dim: int | Sequence[int] | None = None,
    edge_order: int = 1,
) -> tuple[Tensor[Any, S], ...]:
    """The slope of sampled values along each dim, or each in `dim`, by central differences.

    `spacing` is the step between samples: one for all dims, or for each a number or a tensor of
    coordinates. The slopes at the ends come from `edge_order + 1` samples.
    """
    specs = infer(rules.gradient, input, spacing, dim, edge_order)
    steps: Any = spacing
    results = []
    for spec, (axis, step) in zip(specs, rules.spacings(describe(input), steps, dim), strict=True):
        samples = input.to(spec.dtype).movedim(axis, -1)
        gap: Any = step
        uneven = isinstance(gap, Tensor) and gap.ndim
        pieces = (_uneven_slopes if uneven else _even_slopes)(samples, gap, edge_order)
        results.append(cat([each.movedim(-1, axis) for each in pieces], axis))
    return tuple(results)


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Views of all but the first slice along a dim, and of all but the last."""
    before = (slice(None),) * (dim % input.ndim)
    return input[(*before, slice(1, None))], input[(*before, slice(-1))]


@op(rules.diff, PUBLIC | COMPOSED, layout=as_made)
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along a dim, `n` times over. For Bool, where they differ.

    `prepend` and `append` are joined on first.
    """
    infer(rules.diff, input, n, dim, prepend, append)
    if not n:
        return input.clone()
    parts = [each for each in (prepend, input, append) if each is not None]
    result = cat(parts, dim) if len(parts) > 1 else input
    for _ in range(n):
        later, earlier = _neighbours(result, dim)
        result = later ^ earlier if result.dtype is dtypes.bool_ else later - earlier
    return result


def _area(earlier: Tensor, later: Tensor, dx: float | None) -> Tensor:
    return (earlier + later) * ((1 if dx is None else dx) / 2)


def _trapezoids(y: Tensor, x: Tensor | None, dx: float | None, dim: int, dtype: DType) -> Tensor:
    """The area between each two samples."""
    later, earlier = _neighbours(y.to(promotion.accumulator(dtype)), dim)
    if x is None:
        return fused(_area, earlier, later, dx)
    from_end = dim % y.ndim - y.ndim
    if x.ndim == 1:
        x = x[(..., *[None] * (-1 - from_end))]
    x = x[(None,) * (y.ndim - x.ndim)].to(later.dtype)
    return (earlier + later) * diff(x, dim=from_end) / 2


@op(rules.trapezoid, FUNCTION | COMPOSED, names="trapezoid trapz")
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """The integral along a dim, by straight lines between samples at `x`, or `dx` or 1 apart."""
    dtype = infer(rules.trapezoid, y, x, dx, dim).dtype
    if x is None:
        later, earlier = _neighbours(y.to(promotion.accumulator(dtype)), dim)
        return fused_sum(_area, dim, False, earlier, later, dx).to(dtype)
    return _trapezoids(y, x, dx, dim, dtype).sum(dim).to(dtype)


@op(rules.cumulative_trapezoid, FUNCTION | COMPOSED)
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """`trapezoid` from the first sample to each later one."""
    dtype = infer(rules.cumulative_trapezoid, y, x, dx, dim).dtype
    return _trapezoids(y, x, dx, dim, dtype).cumsum(dim).to(dtype)

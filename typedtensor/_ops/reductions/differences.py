"""Slopes estimated from samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typedtensor._ops.shape.joining import cat
from typedtensor._rules.reductions import differences as rules
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import describe, infer
from typedtensor._tensor.registry import FUNCTION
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

"""Convolution, pooling, padding and resizing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Final

from typedtensor._rules import dtypes
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings.arithmetic import isnan
from typedtensor.onnx._lowerings.reductions import extreme, reduced
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import listed
from typedtensor.onnx._sizes import Size
from typedtensor.onnx._values import (
    Value,
    as_value,
    counting,
    dim_of,
    node,
    nodes,
    positions_in,
    reshaped,
    squeezed,
    unsqueezed,
    vector,
    where,
    widened,
)

_RANKS: Final = (1, 2, 3)


def _per_dim(value: Any, rank: int) -> tuple[int, ...]:
    values = tuple(map(int, listed(value)))
    return values * (rank // len(values))


def _in_a_batch(input: Value, rank: int, apply: Callable[[Value], Value]) -> Value:
    """ONNX's windows need the dim for the batch, which ours can do without."""
    x = widened(input)
    return apply(x) if input.ndim == rank + 2 else squeezed(apply(unsqueezed(x, 0)), 0)


@lowers(*(f"conv{rank}d" for rank in _RANKS))
@lowers(*(f"conv_transpose{rank}d" for rank in _RANKS))
def convolution(
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    output_padding: Any = None,
) -> Value:
    rank = weight.ndim - 2
    dilations = _per_dim(dilation, rank)
    options: dict[str, Any] = {"strides": _per_dim(stride, rank), "dilations": dilations}
    if padding == "same":
        totals = [gap * (int(n) - 1) for gap, n in zip(dilations, weight.shape[2:], strict=True)]
        options["pads"] = (*(n // 2 for n in totals), *(n - n // 2 for n in totals))
    elif padding != "valid":
        options["pads"] = _per_dim(padding, rank) * 2
    if output_padding is not None:
        options["output_padding"] = _per_dim(output_padding, rank)
    op = "Conv" if output_padding is None else "ConvTranspose"
    weights = (widened(weight), None if bias is None else widened(bias))
    return _in_a_batch(input, rank, lambda x: node(op, x, *weights, group=int(groups), **options))


def _window(rank: int, kernel: Any, stride: Any, padding: Any, ceil_mode: bool) -> dict[str, Any]:
    return {
        "kernel_shape": _per_dim(kernel, rank),
        "strides": _per_dim(stride or kernel, rank),
        "pads": _per_dim(padding, rank) * 2,
        "ceil_mode": int(ceil_mode),
    }


def _max_pool(rank: int) -> Callable[..., Any]:
    def lowering(
        input: Value,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: bool,
        return_indices: bool,
    ) -> Value | list[Value]:
        if not input.dtype.is_floating_point:
            raise Unsupported("of integers")
        if _covers(input, rank, kernel_size, padding) and not return_indices:
            return _adaptive(input, rank, 1, "Max")
        options = _window(rank, kernel_size, stride, padding, ceil_mode)
        options["dilations"] = _per_dim(dilation, rank)

        def pooled(x: Value) -> Value:
            return node("MaxPool", x, **options)

        def places(x: Value) -> Value:
            return replace(nodes(2, "MaxPool", x, **options)[1], dtype=dtypes.int64)

        # ONNX Runtime passes over NaN, and takes the least finite number for the largest -inf.
        def kinds(x: Value) -> Value:
            return (x > -math.inf).to(x.dtype) + 2 * isnan(x).to(x.dtype)

        def largest(x: Value) -> Value:
            kind = pooled(kinds(x))
            return where(kind > 1, math.nan, where(kind < 1, -math.inf, pooled(x)))

        def place(x: Value) -> Value:
            # Of several NaNs, the last is taken.
            ranks = kinds(x).to(dtypes.float64) + where(isnan(x), positions_in(x), 0)
            return where(pooled(kinds(x)).equals(1), places(x), places(ranks))

        values = _in_a_batch(input, rank, largest)
        if not return_indices:
            return values
        # ONNX counts places through the whole tensor, and we within each channel.
        return [values, _in_a_batch(input, rank, place) % math.prod(input.shape[-rank:])]

    return lowering


def _avg_pool(rank: int) -> Callable[..., Value]:
    def lowering(
        input: Value,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None = None,
    ) -> Value:
        if not input.dtype.is_floating_point:
            raise Unsupported("of integers")
        if divisor_override is not None:
            raise Unsupported("with divisor_override")
        if _covers(input, rank, kernel_size, padding):
            return _adaptive(input, rank, 1, "Mean")
        options = _window(rank, kernel_size, stride, padding, ceil_mode)
        options["count_include_pad"] = int(count_include_pad)
        return _in_a_batch(input, rank, lambda x: node("AveragePool", x, **options))

    return lowering


def _covers(input: Value, rank: int, kernel: Any, padding: Any) -> bool:
    """Whether a kernel follows the input's own sizes, as in `avg_pool2d(x, x.shape[2:])`."""
    sizes = listed(kernel)
    pairs = zip(sizes * (rank // len(sizes)), input.shape[-rank:], strict=True)
    follows = any(isinstance(each, Size) for each in sizes) and all(a == b for a, b in pairs)
    return follows and not any(_per_dim(padding, rank))


def _adaptive(input: Value, rank: int, output_size: Any, op: str) -> Value:
    counts, x = listed(output_size), widened(input)
    axes = range(input.ndim - rank, input.ndim)
    if all(type(count) is int and count == 1 for count in counts):
        return (extreme if op == "Max" else reduced)(op, x, axes, True)
    for axis, count in zip(axes, counts * (rank // len(counts)), strict=True):
        if count is None:
            continue
        size, steps = dim_of(x, axis), unsqueezed(counting(count), 1)
        starts, ends = steps * size / count, ((steps + 1) * size + count - 1) / count
        # Windows differ in width. The narrower ones repeat their last element to fill a row.
        places = starts + counting(reduced("Max", ends - starts, None))
        windows = node("Gather", x, node("Min", places, ends - 1), axis=axis)
        if op == "Mean":
            trailing = range(2, input.ndim - axis + 1)
            widths = unsqueezed(ends - starts, *trailing)
            windows = where(unsqueezed(places < ends, *trailing), windows / widths, 0)
        x = reduced("Sum", windows, axis + 1) if op == "Mean" else extreme(op, windows, axis + 1)
    return x


def _adaptive_pool(rank: int, op: str) -> Callable[..., Value]:
    def lowering(input: Value, output_size: Any, return_indices: bool = False) -> Value:
        if return_indices:
            raise Unsupported("with return_indices")
        return _adaptive(input, rank, output_size, op)

    return lowering


for _rank in _RANKS:
    lowers(f"max_pool{_rank}d")(_max_pool(_rank))
    lowers(f"avg_pool{_rank}d")(_avg_pool(_rank))
    lowers(f"adaptive_avg_pool{_rank}d")(_adaptive_pool(_rank, "Mean"))
    lowers(f"adaptive_max_pool{_rank}d")(_adaptive_pool(_rank, "Max"))


@lowers("pad")
def padded(input: Value, pad: Sequence[int], mode: str, value: float | None) -> Value:
    x, untouched = widened(input), [0] * (input.ndim - len(pad) // 2)
    margins = vector([*untouched, *pad[-2::-2], *untouched, *pad[::-2]])
    if mode == "constant":
        return node("Pad", x, margins, as_value(0 if value is None else value, x.dtype))
    return node("Pad", x, margins, mode={"replicate": "edge", "circular": "wrap"}.get(mode, mode))


@lowers()
def interpolate(
    input: Value,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Value:
    if antialias:
        raise Unsupported("with antialias")
    if not (input.dtype.is_floating_point or mode.startswith("nearest")):
        raise Unsupported(f'of UInt8 in mode "{mode}"')
    rank, given = input.ndim - 2, listed(scale_factor if size is None else size)
    counts = given = given * (rank // len(given))
    if size is None:
        counts = [math.floor(n * by) for n, by in zip(input.shape[2:], given, strict=True)]
    if mode == "area":
        return _adaptive(input, rank, counts, "Mean")
    factors = given if size is None and not recompute_scale_factor and not align_corners else None
    x = widened(input) if input.dtype.is_floating_point else input
    options: dict[str, Any]
    if not mode.startswith("nearest"):
        options = {
            "mode": "cubic" if mode == "bicubic" else "linear",
            "coordinate_transformation_mode": "align_corners" if align_corners else "half_pixel",
        }
    elif factors and all(type(each) in (int, float) and each in (1, 2, 4, 8) for each in factors):
        options = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    else:
        for axis, (count, factor) in enumerate(zip(counts, factors or [None] * rank, strict=True)):
            x = _nearest(x, axis + 2, count, factor, mode)
        return x
    if factors and not all(map(_is_plain_factor, factors)):
        # Pinned to these sizes, at which it is checked: at others, ONNX may round another way.
        x = reshaped(x, [*input.shape[:2], *map(int, input.shape[2:])])
    if factors:
        return node("Resize", x, None, vector([1, 1, *factors], dtypes.float32), **options)
    return node("Resize", x, None, None, vector([*input.shape[:2], *counts]), **options)


def _is_plain_factor(factor: float) -> bool:
    """Whether a factor is exact in float32, and is not so near 1 as to leave some size as it is."""
    return (factor * 64) % 1 == 0 and not 1 < factor < 1.5


def _nearest(x: Value, axis: int, count: int, factor: float | None, mode: str) -> Value:
    """ONNX's Resize rounds its positions in another way, and at some sizes picks a neighbour."""
    real = dtypes.float32
    size, outputs = dim_of(x, axis), counting(count).to(real)
    step = size.to(real) / count
    if factor is not None:
        stated, is_plain = as_value(1 / factor, real), size.equals(count) | (2 * size).equals(count)
        step = where(is_plain, step, stated) if mode == "nearest" else stated
    positions = step * (outputs if mode == "nearest" else outputs + 0.5)
    return node("Gather", x, node("Min", positions.to(dtypes.int64), size - 1), axis=axis)
